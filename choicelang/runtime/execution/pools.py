"""Running many jobs: in this process while that is quickest, else in others, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import ExitStack, contextmanager
from functools import partial
from numbers import Integral
from time import perf_counter, process_time
from typing import NamedTuple

from choicelang.dsl.diagnostics import error
from choicelang.runtime.execution.threads import MOST_THREADS, available_cores
from choicelang.runtime.execution.workers import Item, Outcome, Workers

LEAST_SAVING = 1.5  # seconds, for which processes are started: about three times what that takes
RECENT_JOBS = 20  # from which the time of those to come is judged
LONG_JOB = 5  # seconds: a first job that takes less may have been mostly compiling


class Duration(NamedTuple):
    """In seconds. The `processor` time is over all threads."""

    wall: float
    processor: float


class Pool:
    """Gives jobs to its `workers`. Without any, it does them here, and starts processes once those would save time.

    That is when much work is left, and threads leave some of the `cores` idle, as those of a small model do.
    """

    def __init__(self, stack: ExitStack, cores: int, workers: Workers | None = None) -> None:
        self._stack = stack
        self._cores = cores
        self._workers = workers
        self._durations: list[Duration] = []

    def finished(
        self, function: Callable[[Item], Outcome], items: Iterable[Item], here: Callable[[Item], Outcome] | None = None
    ) -> Iterator[tuple[int, Outcome]]:
        """Each item's position and outcome, as soon as it is ready.

        `function` is sent to workers. `here` does the same in this process, with whatever it has at hand.
        """
        here = here or function
        jobs = enumerate(items)
        if self._workers:
            yield from self._workers.finished(function, jobs)
            return
        for at, item in jobs:
            yield at, self._timed(here, item)
            if isinstance(items, Sized) and (workers := self._started(len(items) - at - 1)):
                yield from workers.finished(function, jobs, meanwhile=here)

    def map(
        self, function: Callable[[Item], Outcome], items: Iterable[Item], here: Callable[[Item], Outcome] | None = None
    ) -> Iterator[Outcome]:
        """The outcomes in the order of their items."""
        early: dict[int, Outcome] = {}
        due = 0
        for at, outcome in self.finished(function, items, here):
            early[at] = outcome
            while due in early:
                yield early.pop(due)
                due += 1

    def start_early(self, jobs: int, modules: Sequence[str]) -> None:
        """Start processes now, for jobs that are known to need them. They import `modules` while this one prepares."""
        if not self._workers and min(self._cores, jobs) > 1 and self._limit_to_memory() > 1:
            self._start(jobs, modules)

    def _timed(self, function: Callable[[Item], Outcome], item: Item) -> Outcome:
        wall, processor = perf_counter(), process_time()
        outcome = function(item)
        self._durations.append(Duration(perf_counter() - wall, process_time() - processor))
        del self._durations[1:-RECENT_JOBS]
        return outcome

    def _started(self, jobs_left: int) -> Workers | None:
        """Start processes, if the jobs that are left would end sooner in them."""
        pays = partial(is_worth_sharing, self._durations, jobs_left)
        if pays(self._cores) and pays(self._limit_to_memory()):
            self._start(jobs_left)
        return self._workers

    def _limit_to_memory(self) -> int:
        """Count no more cores than there is memory for processes, and return that count."""
        from choicelang.runtime.execution.processes import room_for_processes

        self._cores = min(self._cores, room_for_processes())
        return self._cores

    def _start(self, jobs: int, modules: Sequence[str] = ()) -> None:
        from choicelang.runtime.execution.processes import in_processes

        try:
            self._workers = self._stack.enter_context(in_processes(min(self._cores, jobs), modules))
        except (OSError, NotImplementedError):  # Some sandboxes have no semaphores, or no temporary folder.
            self._cores = 1


def is_worth_sharing(durations: list[Duration], jobs_left: int, cores: int) -> bool:
    """Whether a process on each core would save time, given how long the jobs so far took here."""
    typical = durations[1:] or [first for first in durations if first.wall > LONG_JOB]
    if min(cores, jobs_left) < 2 or not typical:
        return False
    wall, processor = (sum(seconds) / len(typical) for seconds in zip(*typical, strict=True))
    rounds = -(-jobs_left // cores)
    here = jobs_left * min(wall, processor)  # without waiting for a busy machine, as the workers would have to too
    return here - rounds * processor > LEAST_SAVING


@contextmanager
def pool(scheduler: object = None, workers: int | None = None, cores: int | None = None) -> Iterator[Pool]:
    """Open a pool: on a Dask `scheduler`, which is an address or a client, or else of so many local `workers`.

    With neither, it uses as many of the `cores` as pays, by default of all that there are.
    """
    if workers is not None and not (isinstance(workers, Integral) and 1 <= workers <= MOST_THREADS):
        raise error("setting-range", None, f"`workers` must be a whole number from 1 to {MOST_THREADS:,}")
    with ExitStack() as stack:
        started = None
        if scheduler is not None:
            from choicelang.runtime.execution.cluster import on_cluster

            started = stack.enter_context(on_cluster(scheduler))
        elif workers and workers > 1:
            from choicelang.runtime.execution.processes import in_processes

            started = stack.enter_context(in_processes(workers))
        yield Pool(stack, workers or cores or available_cores(), started)
