"""Sparing a process that runs one command the work of freeing its objects."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 50_000
MANY_MODULES = 100


def collect_less_garbage() -> None:
    """Collect rarely, and never search what a burst of imports has made.

    Those objects live to the end, and searching them for cycles would cost a quarter of a small fit. Any garbage among
    them is kept too, but a process has only a few such bursts.
    """
    modules = len(sys.modules)

    def freeze_after_imports(phase: str, _: object) -> None:
        nonlocal modules
        if phase == "start":
            if len(sys.modules) > modules + MANY_MODULES:
                gc.freeze()
            modules = len(sys.modules)

    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    gc.callbacks.append(freeze_after_imports)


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
