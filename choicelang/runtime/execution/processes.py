"""Workers in processes on this machine."""

import multiprocessing
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from importlib import import_module
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from choicelang.dsl.diagnostics import error
from choicelang.runtime.execution.memory import collect_less_garbage, keep_freed_memory
from choicelang.runtime.execution.threads import CONTROL_GROUPS
from choicelang.runtime.execution.workers import Workers

IDLE_SECONDS = 10  # after which a worker leaves, as it must if its parent was killed
MEMORY_MARGIN = 2  # a worker at its peak may take this many times what this process holds between jobs
MEMORY_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")  # of a container, in control groups 2 and 1
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


@contextmanager
def in_processes(workers: int, modules: Sequence[str] = ()) -> Iterator[Workers]:
    """Start processes, which import `modules` while they wait for their first job.

    Unlike the standard library's, they neither fork threads nor run the caller's script again.
    """
    import cloudpickle
    from loky import BrokenProcessPool, ProcessPoolExecutor

    numbers = count()

    @cache
    def shared(function: Callable) -> Callable:
        """A function holds the data, so each worker reads it from a file, and only once."""
        path = Path(folder, str(next(numbers)))
        path.write_bytes(cloudpickle.dumps(function))
        return partial(_call_saved, path)

    with TemporaryDirectory(prefix="choicelang-") as folder:
        set_up = partial(_set_up, modules)
        executor = ProcessPoolExecutor(workers, timeout=IDLE_SECONDS, initializer=set_up, env=_ONE_THREAD)
        try:
            executor.submit(int)  # no process starts before some job is submitted
            yield Workers(executor, lambda: workers, shared)
        except BrokenProcessPool:
            fix = "if memory ran out, use fewer workers or threads"
            raise error("worker-lost", None, "a worker process was killed", fix) from None
        finally:
            executor.shutdown(kill_workers=True)


def room_for_processes() -> int:
    """How many copies of this process memory holds. A process that is itself a worker has room for none."""
    import psutil

    if multiprocessing.parent_process():
        return 0
    held = psutil.Process().memory_info().rss
    free = psutil.virtual_memory().available
    for name in MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # No limit is written as `max`.
            free = min(free, int((CONTROL_GROUPS / name).read_text()) - held)
    return free // (MEMORY_MARGIN * held)


def _call_saved(path: Path, item: object) -> object:
    return _saved(path)(item)


@lru_cache(maxsize=1)
def _saved(path: Path) -> Callable:
    return pickle.loads(path.read_bytes())


def _set_up(modules: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all of a terminal's processes, and the parent answers
    collect_less_garbage()
    keep_freed_memory()
    for name in modules:
        import_module(name)
