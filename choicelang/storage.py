"""The files of the cache. One that is damaged or cannot be written only costs time."""

import gc
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from choicelang import files

CHECKSUM_BYTES = hashlib.sha256().digest_size


def read_intact(path: Path) -> bytes | None:
    """What `write_with_checksum` wrote, or None if the file is absent, unreadable or changed."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[CHECKSUM_BYTES:]
    return content if stored[:CHECKSUM_BYTES] == _checksum(path, content) else None


def write_with_checksum(path: Path, content: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(path) as draft:
            draft.write_bytes(_checksum(path, content) + content)


def _checksum(path: Path, content: bytes) -> bytes:
    """Hash a file's content. It covers the name too, so one file cannot pass for another."""
    return hashlib.sha256(path.name.encode() + content).digest()


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause garbage collection while an entry is made.

    SymPy and numba make many objects and little garbage, and searching them would take a fifth of the time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
