"""Compiled kernels, kept in memory and on disk. Finding one imports neither numba nor SymPy."""

import gc
import hashlib
import json
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite

from choicelang import files
from choicelang.compiler.targets import native

KEPT_IN_MEMORY = 64
FOLDER_BYTES = 100_000_000
CHECKSUM_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Compiled:
    source: str
    manifest: dict[str, Any]
    compile_s: float
    run: native.Loaded  # takes the address of the arguments, `first` and `last`


_recent: OrderedDict[str, Compiled] = OrderedDict()
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit half a compilation and the locks that it holds
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def cached_kernel(structure: str, generate: Callable[[], tuple[str, dict[str, Any]]]) -> Compiled:
    """The kernel for a structure. Only if it is new is `generate` asked for its source and manifest."""
    with _lock:
        processor = native.host_processor()
        key = hashlib.sha256(json.dumps([structure, _toolchain(), processor]).encode()).hexdigest()[:40]
        path = files.cache_folder() / "kernels" / f"{key}.kernel"
        compiled = _recent.pop(key, None) or _read(path) or _compile(path, generate, processor)
        _recent[key] = replace(compiled, compile_s=0.0)
        if len(_recent) > KEPT_IN_MEMORY:
            _recent.popitem(last=False)
        return compiled


@cache
def _toolchain() -> str:
    """A digest of all the code that shapes a kernel. numba's version is read from its file, to spare the import."""
    numba = find_spec("numba")
    assert numba and numba.origin
    digest = hashlib.sha256(llvmlite.__version__.encode())
    for path in [Path(numba.origin).with_name("_version.py"), *sorted(Path(__file__).parents[1].rglob("[!.]*.py"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _compile(path: Path, generate: Callable[[], tuple[str, dict[str, Any]]], processor: native.Processor) -> Compiled:
    started = time.perf_counter()
    with _collector_paused():
        source, manifest = generate()
        content = json.dumps([source, manifest]).encode() + b"\n" + native.object_code(source, processor)
    with suppress(OSError):  # a cache that cannot be written only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(path) as draft:
            draft.write_bytes(_checksum(path, content) + content)
        _trim(path.parent)
    return _load(content, time.perf_counter() - started)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes many objects and little garbage, and searching them would take a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(path: Path) -> Compiled | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[CHECKSUM_BYTES:]
    if stored[:CHECKSUM_BYTES] != _checksum(path, content):
        return None
    with suppress(OSError):
        os.utime(path)
    return _load(content, 0.0)


def _load(content: bytes, compile_s: float) -> Compiled:
    description, _, code = content.partition(b"\n")
    source, manifest = json.loads(description)
    return Compiled(source, manifest, compile_s, native.Loaded(code))


def _checksum(path: Path, content: bytes) -> bytes:
    """It covers the name too, so one kernel cannot pass for another."""
    return hashlib.sha256(path.name.encode() + content).digest()


def _trim(folder: Path) -> None:
    """Keep the most recently used files that fit. Drafts left by killed processes age out like the rest."""
    statuses = {path: path.stat() for path in folder.glob("*.kernel")}
    total = 0
    for path in sorted(statuses, key=lambda path: statuses[path].st_mtime, reverse=True):
        total += statuses[path].st_size
        if total > FOLDER_BYTES:
            path.unlink(missing_ok=True)
