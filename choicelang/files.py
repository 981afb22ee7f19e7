"""Writing a file so that it is whole or absent, remembering which files were read, and where caches live."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import field
from itertools import islice
from pathlib import Path

from choicelang.dsl.diagnostics import error
from choicelang.frozen import frozen

StrPath = str | os.PathLike[str]
RESULT = "a saved result"
PACKAGE_FOLDERS = ("site-packages", "node_modules")


@contextmanager
def replacing(path: Path, suffix: str = "") -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place, and its permissions, once the block has finished."""
    draft = path.with_name(f".{os.urandom(6).hex()}{suffix}")
    old = path.stat() if path.exists() else None
    try:
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        yield draft
        if old:
            _take_permissions(draft, old)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _take_permissions(draft: Path, old: os.stat_result) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # Each is open only to some users.
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    with suppress(OSError):  # Some file systems have none.
        draft.chmod(stat.S_IMODE(old.st_mode))


def models_under(top: Path, most_folders: int | None = None) -> Iterator[Path]:
    """The `.choice` files in a folder and below it, in order. Hidden folders and installed packages are passed over."""
    for folder, inner, names in islice(os.walk(top), most_folders):
        inner[:] = sorted(name for name in inner if not name.startswith(".") and name not in PACKAGE_FOLDERS)
        paths = (Path(folder, name) for name in sorted(names) if name.endswith(".choice") and name[0] != ".")
        yield from filter(os.path.isfile, paths)


def cache_folder() -> Path:
    """`CHOICELANG_CACHE`, or the user's cache folder. It may not exist yet, and may not be writable."""
    if chosen := os.environ.get("CHOICELANG_CACHE"):
        return Path(chosen)
    from platformdirs import user_cache_path

    return user_cache_path("choicelang", appauthor=False)


@frozen
class Use:
    """A file, by its real path, and what it is read or written as."""

    path: str
    role: str


class FileSet:
    """Files that are found again under any name: through a link, or in another letter case."""

    def __init__(self) -> None:
        self._uses: dict[object, Use] = {}

    def add(self, path: StrPath, role: str) -> None:
        self._uses |= dict.fromkeys(_identities(path), Use(os.path.realpath(path), role))

    def find(self, path: StrPath) -> Use | None:
        for identity in _identities(path):
            # A file's number is given to another once it has been deleted.
            if (use := self._uses.get(identity)) and identity in _identities(use.path):
                return use
        return None


def _identities(path: StrPath) -> list[object]:
    """A file's real path, and its number if it exists. A pipe or device has neither, since writing destroys nothing."""
    try:
        status = Path(path).stat()
    except OSError:
        return [os.path.normcase(os.path.realpath(path))]
    except ValueError:  # not a possible name
        return []
    if not stat.S_ISREG(status.st_mode):
        return []
    return [os.path.normcase(os.path.realpath(path)), *[(status.st_dev, status.st_ino)] * bool(status.st_ino)]


@frozen
class Ledger:
    """The files that a command reads, and those that it will write. No file may be both."""

    inputs: FileSet = field(default_factory=FileSet)
    outputs: FileSet = field(default_factory=FileSet)


_program_ledger = Ledger()  # A Python program has one for its whole run, which holds only inputs.
_ledger = ContextVar("ledger", default=_program_ledger)


@contextmanager
def own_ledger() -> Iterator[None]:
    """Start afresh for one command or study."""
    token = _ledger.set(Ledger())
    try:
        yield
    finally:
        _ledger.reset(token)


def note_input(path: StrPath, role: str) -> None:
    """Call this before reading a user's file. `role` is what it is read as, such as "data"."""
    if not os.path.isfile(path):  # noqa: PTH113, since `Path.is_file` may raise
        return
    _ledger.get().inputs.add(path, role)
    if output := _ledger.get().outputs.find(path):
        raise _overwrites(output.role, path, role)


def note_output(path: StrPath, role: str) -> None:
    """Inside `own_ledger`, announce a file that will be written. `role` is its option, such as "`--json`"."""
    refuse_input(path, role)
    if other := _ledger.get().outputs.find(path):
        message = f"{other.role} and {role} would both be written to `{path}`"
        raise error("overwrites-file", None, message, "give each its own file")
    _ledger.get().outputs.add(path, role)


def refuse_input(path: StrPath, role: str = "this", unless: str = "") -> None:
    """Raise an error if the file was read, `unless` it was read in that role."""
    if (use := _ledger.get().inputs.find(path)) and use.role != unless and os.path.exists(path):  # noqa: PTH110
        raise _overwrites(role, path, use.role)


def _overwrites(output: str, path: StrPath, role: str) -> Exception:
    message = f"{output} would overwrite `{path}`, which is read as {role}"
    return error("overwrites-file", None, message, "write to another file")
