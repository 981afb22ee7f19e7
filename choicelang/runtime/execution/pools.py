"""Running many jobs side by side: in local processes, or on a Dask cluster."""

import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import contextmanager
from importlib.metadata import version
from itertools import islice
from numbers import Integral
from operator import call
from typing import Any, TypeVar

from choicelang.dsl.diagnostics import ChoiceWarning, error, warning
from choicelang.frozen import frozen
from choicelang.runtime.execution.threads import MOST_THREADS, available_cores

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CONNECT_SECONDS = 10
IDLE_SECONDS = 10  # after which a local worker leaves, as it must if its parent was killed
WATCH_SECONDS = 3  # without a finished job, after which the cluster is asked whether it has workers
AHEAD = 4  # jobs sent for each worker, so that none waits and few are held in memory
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


@frozen
class Pool:
    """A function and its items are pickled, so they should be plain data. Without an `executor`, jobs run here."""

    executor: Executor | None = None
    size: Callable[[], int] = lambda: 1
    shared: Callable[[Callable], Any] = lambda function: function  # sends a function once for all its items
    watch: Callable[[], None] = lambda: None  # is called now and then while no job finishes

    def finished(self, function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[tuple[int, Outcome]]:
        """Each item's position and outcome, as soon as it is ready."""
        if not self.executor:
            yield from enumerate(map(function, items))
            return
        waiting, sent = enumerate(items), self.shared(function)
        running: dict[Future, int] = {}
        while True:
            room = max(0, AHEAD * self.size() - len(running))
            running |= {self.executor.submit(call, sent, item): at for at, item in islice(waiting, room)}
            if not running:
                return
            while not (done := wait(running, WATCH_SECONDS, FIRST_COMPLETED).done):
                self.watch()
            for future in done:
                yield running.pop(future), future.result()

    def map(self, function: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
        """The outcomes in the order of their items."""
        early: dict[int, Outcome] = {}
        due = 0
        for at, outcome in self.finished(function, items):
            early[at] = outcome
            while due in early:
                yield early.pop(due)
                due += 1


@contextmanager
def pool(scheduler: object = None, workers: int | None = None) -> Iterator[Pool]:
    """Open a pool of workers.

    `scheduler` is a Dask scheduler's address, or a client. Without it, there is a process for each worker.
    """
    if workers is not None and not (isinstance(workers, Integral) and 1 <= workers <= MOST_THREADS):
        raise error("setting-range", None, f"`workers` must be a whole number from 1 to {MOST_THREADS:,}")
    with _local(workers or available_cores()) if scheduler is None else _cluster(scheduler) as found:
        yield found


@contextmanager
def _local(workers: int) -> Iterator[Pool]:
    if workers == 1:
        yield Pool()
        return
    # Unlike the standard library's, these processes neither fork threads nor run the caller's script again.
    from loky import BrokenProcessPool, ProcessPoolExecutor

    executor = ProcessPoolExecutor(workers, timeout=IDLE_SECONDS, initializer=_ignore_interrupts, env=_ONE_THREAD)
    try:
        yield Pool(executor, lambda: workers)
    except BrokenProcessPool:
        raise error(
            "worker-lost", None, "a worker process was killed", "if memory ran out, use fewer workers"
        ) from None
    finally:
        executor.shutdown(kill_workers=True)


def _ignore_interrupts() -> None:
    """Ctrl-C reaches every process of a terminal, and the parent alone should answer it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _cluster(scheduler: object) -> Iterator[Pool]:
    try:
        import distributed
    except ImportError:
        raise error(
            "no-dask", None, "a cluster needs Dask", 'install it with `pip install "dask[distributed]"`'
        ) from None
    try:
        own = not isinstance(scheduler, distributed.Client)
        client: Any = (
            distributed.Client(str(scheduler), timeout=CONNECT_SECONDS, set_as_default=False) if own else scheduler
        )
    except (OSError, ValueError) as failure:
        fix = "give the address that `dask scheduler` prints"
        raise error("no-scheduler", None, f"cannot reach a scheduler at `{scheduler}`: {failure}", fix) from None
    executor = client.get_executor(pure=False)
    try:
        for worker, found in client.run(version, "choicelang", on_error="return").items():
            if found != version("choicelang") and not isinstance(found, OSError):  # a lost worker gets no jobs
                message = f"the worker {worker} does not have choicelang {version('choicelang')}"
                raise error("worker-version", None, message, "install the same version on every worker")
        # A submitted value, unlike a scattered one, is made again if the worker that holds it is lost.
        yield Pool(
            executor,
            lambda: max(1, sum(client.nthreads().values())),
            lambda function: client.submit(_same, function, pure=False),
            _watch_for_workers(client),
        )
    except distributed.KilledWorker:
        message = "one job ended several workers in turn"
        raise error("worker-lost", None, message, "give the workers more memory") from None
    except (distributed.comm.CommClosedError, CancelledError):
        raise error("no-scheduler", None, "the connection to the scheduler was lost") from None
    finally:
        executor.shutdown(wait=False)
        if own:
            client.close()


def _watch_for_workers(client: Any) -> Callable[[], None]:
    """Warn once each time the cluster is found empty. That is no error, since workers may be queueing for a machine."""
    was_empty = False

    def watch() -> None:
        nonlocal was_empty
        is_empty = not client.nthreads()
        if is_empty and not was_empty:
            message = f"the scheduler at {client.scheduler.address} has no workers; waiting for one"
            fix = f"start one with `dask worker {client.scheduler.address}`, or stop with Ctrl-C"
            warnings.warn(ChoiceWarning(warning("no-workers", None, message, fix)), stacklevel=1)
        was_empty = is_empty

    return watch


def _same(value: Item) -> Item:
    return value
