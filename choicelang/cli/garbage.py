"""Sparing a process that runs one command the work of freeing its objects."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exit_without_teardown() -> Iterator[None]:
    """After a `SystemExit`, end the process before Python takes its modules apart, which is 4% of a small fit.

    Threads are still joined, and the exit handlers that were registered in the block still run, for they come first.
    """
    status: object = None

    def leave() -> None:
        if isinstance(status, int):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    atexit.register(leave)
    try:
        yield
    except SystemExit as end:
        status = end.code
        raise
