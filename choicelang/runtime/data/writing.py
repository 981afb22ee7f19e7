"""Writing the files that users ask for."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from choicelang.dsl.diagnostics import error
from choicelang.files import note_output, refuse_input, replacing

OPEN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd", "/proc")  # names for files that the process has open


@contextmanager
def writing(path: Path, may_replace: str = "") -> Iterator[Path]:
    """Yield a draft that goes to `path` once it is whole: through a link, into a pipe or device, or else by rename.

    A file that was read is refused, unless it was read as `may_replace`. Failure is an error that names the file.
    """
    refuse_input(path, unless=may_replace)
    with _naming(path):
        _check_permission(path)
        with _copied_into(path) if is_stream(path) else replacing(_real(path), path.suffix) as draft:
            yield draft


def announce(path: Path, role: str) -> None:
    """Refuse before any work what `writing` would refuse after it, and keep the file from being read or used twice."""
    with _naming(path):
        _check_permission(path)
        if is_stream(path):
            refuse_input(path, role)
            return
        note_output(path, role)
        trial = _real(path).with_name(f".{os.getpid()}.trial")
        trial.touch()
        trial.unlink()


def is_stream(path: Path) -> bool:
    """Whether a path names a pipe, a device or an open file, which a rename would replace and not fill."""
    if any(path.absolute().is_relative_to(folder) for folder in OPEN_FILES):
        return True
    try:
        return not stat.S_ISREG(path.stat().st_mode)
    except OSError:
        return False


def home_folder(path: Path) -> Path:
    """The folder to which the paths inside a file are relative: its own, or for a stream the working one."""
    return Path() if is_stream(path) else _real(path).parent if path.is_symlink() else path.parent


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _check_permission(path: Path) -> None:
    """A rename would replace even a read-only file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return
    if stat.S_ISDIR(status.st_mode):
        raise OSError(errno.EISDIR, "it is a folder")
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, "it is read-only")


@contextmanager
def _copied_into(path: Path) -> Iterator[Path]:
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, f"draft{path.suffix}")
        yield draft
        # Opened anew, redirected output would have a position of its own, and what is printed would overwrite this.
        printed = path.absolute() in (Path("/dev/stdout"), Path("/dev/fd/1"))
        with draft.open("rb") as source, os.fdopen(os.dup(1), "wb") if printed else path.open("ab") as stream:
            sys.stdout.flush()
            shutil.copyfileobj(source, stream)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as failure:
        reason = "there is no such folder" if isinstance(failure, FileNotFoundError) else failure.strerror or failure
        raise error("unwritable-file", None, f"cannot write `{path}`: {reason}") from None
