"""Progress on standard error, for work that turns out to be long."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

QUIET_SECONDS = 1.0  # before the first line on a terminal
LIVE_SECONDS = 0.2  # between its refreshes
LOG_SECONDS = 4.0  # between lines, when standard error is a file


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Show the latest message with the time. A thread does it, so that it goes on during one long evaluation."""
    live = sys.stderr.isatty()
    began = monotonic()
    done = threading.Event()
    latest = "starting"

    def tell(message: str) -> None:
        nonlocal latest
        latest = message

    def keep_showing() -> None:
        wait, width = QUIET_SECONDS if live else LOG_SECONDS, 0
        while not done.wait(wait):
            line = f"{monotonic() - began:.0f} s: {latest}"
            # The cursor goes back to the start of a live line, so that a warning is written over it.
            _write(f"{line:{width}}\r" if live else f"{line}\n")
            wait, width = LIVE_SECONDS if live else LOG_SECONDS, len(line)
        if live and width:
            _write(f"{'':{width}}\r")

    thread = threading.Thread(target=keep_showing, daemon=True)
    thread.start()
    try:
        yield tell
    finally:
        done.set()
        thread.join()


def _write(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()
