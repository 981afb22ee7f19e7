"""Progress on standard error, for work that turns out to be long."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

QUIET_SECONDS = 1.0
LOG_SECONDS = 5.0  # between lines, when standard error is a file


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    live, began = sys.stderr.isatty(), monotonic()
    due, width = began + (QUIET_SECONDS if live else LOG_SECONDS), 0

    def show(message: str) -> None:
        nonlocal due, width
        if (now := monotonic()) >= due:
            line = f"{now - began:.0f} s: {message}"
            print(f"\r{line:{width}}" if live else line, end="" if live else "\n", file=sys.stderr, flush=True)
            due, width = now + (0.1 if live else LOG_SECONDS), len(line)

    try:
        yield show
    finally:
        if live and width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
