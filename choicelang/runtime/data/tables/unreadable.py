"""The error for a file that its library cannot read."""

from collections.abc import Iterator
from contextlib import contextmanager

from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.tables.options import Options


@contextmanager
def reading(name: str, options: Options, *problems: type[BaseException]) -> Iterator[None]:
    """Turn these exceptions into an error that names the file."""
    try:
        yield
    except problems as problem:
        reason = getattr(problem, "strerror", None) or str(problem).partition("\n")[0] or "its reader failed"
        fix = "check that it is a whole file of the kind that its name says"
        raise error("unreadable-file", options.span, f"cannot read {name}: {reason}", fix) from None
