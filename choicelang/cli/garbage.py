"""Settings of the garbage collector for a process that runs one command."""

import gc
import sys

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
