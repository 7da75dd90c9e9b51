"""Model files. This layer turns records into bytes and back, and knows no class by name."""

from structseq.storage.archive import FORMAT_VERSION, read, reporting_damage, write
from structseq.storage.records import NewerFormatError, Record, Stored, build

__all__ = [
    "FORMAT_VERSION",
    "NewerFormatError",
    "Record",
    "Stored",
    "build",
    "read",
    "reporting_damage",
    "write",
]
