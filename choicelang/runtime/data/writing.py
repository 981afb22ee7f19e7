"""Writing the files that users ask for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from choicelang.dsl.diagnostics import error
from choicelang.files import replacing


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a draft that takes the place of `path` once it is whole. Failure is an error that names the file."""
    try:
        with replacing(path) as draft:
            yield draft
    except OSError as failure:
        reason = failure.strerror or failure if path.parent.is_dir() else "there is no such folder"
        raise error("unwritable-file", None, f"cannot write `{path}`: {reason}") from None
