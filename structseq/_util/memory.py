"""How much memory this process may have."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_ASSUMED_MEMORY = 16 * 2**30  # where the system does not say
_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_OWN_PAGES = Path("/proc/self/statm")


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """A batch is many lists without cycles, which the garbage collector would search in vain."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if usual[0] != _OBJECTS_BETWEEN_COLLECTIONS:  # or another thread set it, and will reset it
            gc.set_threshold(*usual)


def memory_limit() -> int:
    """In bytes: the machine's memory, or less if a container or `ulimit` says so."""
    if sys.platform == "win32":
        return _ASSUMED_MEMORY
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *_left_by_ulimit(), *_limits_of_groups()])


def _left_by_ulimit() -> Iterator[int]:
    """These limits count address space, much of which libraries have taken without using it."""
    import resource

    pages = _read(_OWN_PAGES).split()
    for kind, place in (resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5):
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            taken = int(pages[place]) * resource.getpagesize() if pages else 0
            yield max(limit - taken, 0)


def _limits_of_groups() -> Iterator[int]:
    """Those of this process's Linux control group and of each above it, in version 1 or 2."""
    for line in _read(_OWN_GROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, name = _GROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _GROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        path = Path(group.lstrip("/"))
        for folder in path, *path.parents:
            limit = _read(root / folder / name).strip()
            if limit.isdigit():  # and not "max"
                yield int(limit)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
