"""Compiled kernels, kept in memory and on disk. Finding one imports neither numba nor SymPy."""

import hashlib
import json
import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import llvmlite

from choicelang import files
from choicelang.compiler.targets import native
from choicelang.frozen import frozen
from choicelang.storage import collector_paused, read_intact, write_with_checksum

KEPT_IN_MEMORY = 64
FOLDER_BYTES = 100_000_000


class KernelSource(NamedTuple):
    """`scratch` has the axes of each buffer that the caller must supply, as positions among the signature's axes.

    The lanes count as one more axis, after those. `text` is what is shown, and is compiled unless it has an `unrolled`
    form.
    """

    text: str
    scratch: list[list[int]]
    unrolled: str = ""


@frozen
class Compiled:
    source: str
    scratch: list[list[int]]
    compile_s: float
    run: native.Loaded  # takes the address of the arguments, `first` and `last`


_recent: OrderedDict[tuple[str, str, native.Processor], Compiled] = OrderedDict()
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not inherit half a compilation and the locks that it holds
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def cached_kernel(structure: str, generate: Callable[[], KernelSource]) -> Compiled:
    """The kernel for a structure. Only if it is new is `generate` asked for its source."""
    with _lock:
        processor = native.host_processor()
        if not (compiled := _recent.pop(key := (structure, _toolchain(), processor), None)):
            name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:40]
            path = files.cache_folder() / "kernels" / f"{name}.kernel"
            compiled = _read(path) or _compile(path, generate, processor)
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


def _compile(path: Path, generate: Callable[[], KernelSource], processor: native.Processor) -> Compiled:
    started = time.perf_counter()
    with collector_paused():
        source = generate()
        code = native.object_code(source.unrolled or source.text, processor)
        content = json.dumps([source.text, source.scratch]).encode() + b"\n" + code
    write_with_checksum(path, content)
    with suppress(OSError):  # another process may be trimming too
        _trim(path.parent)
    return _load(content, time.perf_counter() - started)


def _read(path: Path) -> Compiled | None:
    content = read_intact(path)
    if content is None:
        return None
    with suppress(OSError):
        os.utime(path)  # for `_trim`
    return _load(content, 0.0)


def _load(content: bytes, compile_s: float) -> Compiled:
    description, _, code = content.partition(b"\n")
    source, scratch = json.loads(description)
    return Compiled(source, scratch, compile_s, native.Loaded(code))


def _trim(folder: Path) -> None:
    """Keep the most recently used files that fit. Drafts left by killed processes age out like the rest."""
    statuses = {path: path.stat() for path in folder.glob("*.kernel")}
    total = 0
    for path in sorted(statuses, key=lambda path: statuses[path].st_mtime, reverse=True):
        total += statuses[path].st_size
        if total > FOLDER_BYTES:
            path.unlink(missing_ok=True)
