"""Handing jobs to workers, and collecting what they find."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from itertools import islice
from operator import call
from typing import Any, TypeVar

from choicelang.frozen import frozen

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

WATCH_SECONDS = 3  # without a finished job, after which a cluster is asked whether it has workers
AHEAD = 4  # jobs sent for each worker, so that none waits and few are held in memory


@frozen
class Workers:
    """Local processes, or a cluster. A function and its items are pickled, so they should be plain data."""

    executor: Executor
    size: Callable[[], int]
    shared: Callable[[Callable], Any]  # sends a function once for all its items
    watch: Callable[[], None] = lambda: None  # is called now and then while no job finishes

    def finished(
        self,
        function: Callable[[Item], Outcome],
        jobs: Iterator[tuple[int, Item]],
        meanwhile: Callable[[Item], Outcome] | None = None,
    ) -> Iterator[tuple[int, Outcome]]:
        """Each job's number and outcome, as soon as it is ready.

        Until the first is, further jobs are done in this process by `meanwhile`, since workers take a while to start.
        """
        sent = self.shared(function)
        running: dict[Future, int] = {}
        while True:
            room = max(0, AHEAD * self.size() - len(running))
            running |= {self.executor.submit(call, sent, item): at for at, item in islice(jobs, room)}
            if not running:
                return
            while meanwhile and not any(future.done() for future in running) and (job := next(jobs, None)):
                yield job[0], meanwhile(job[1])
            meanwhile = None
            while not (done := wait(running, WATCH_SECONDS, FIRST_COMPLETED).done):
                self.watch()
            for future in done:
                yield running.pop(future), future.result()
