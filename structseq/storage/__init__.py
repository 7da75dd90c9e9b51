"""Model files. This layer turns nodes into bytes and back, and knows no class by name."""

from structseq.storage.archive import FORMAT_VERSION, read, reporting_damage, write
from structseq.storage.nodes import NewerFormatError, Node, Stored, build

__all__ = [
    "FORMAT_VERSION",
    "NewerFormatError",
    "Node",
    "Stored",
    "build",
    "read",
    "reporting_damage",
    "write",
]
