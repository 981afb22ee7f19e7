"""Threads that share out ranges of people. A kernel releases the GIL, so they run side by side."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import TypeVar

Outcome = TypeVar("Outcome")
Work = Callable[[int, int, int], None]  # takes the thread's number, and the first and last of a range

MOST_THREADS = 1024
WAKING_SECONDS = 2e-4  # what each further thread adds to a run, as it wakes and takes its turns with the GIL
CONTROL_GROUPS = Path("/sys/fs/cgroup")
OWN_GROUPS = Path("/proc/self/cgroup")


def available_cores() -> int:
    """The cores that this process may run on, or as many as its container's quota pays for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_quotas(CONTROL_GROUPS, OWN_GROUPS)])


@cache
def _quotas(root: Path, own_groups: Path) -> list[int]:
    """The CPU quotas, in whole cores, of this process's control group on Linux and of the groups around it."""
    folders = {root, root / "cpu"}
    with suppress(OSError):
        for line in own_groups.read_text(errors="replace").splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):  # version 2, or version 1
                group = Path(name.lstrip("/"))
                folders |= {root / controllers / outer for outer in (group, *group.parents)}
    quotas = []
    for folder in folders:
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # No quota is written as `max` or -1.
                quota, period = map(int, " ".join((folder / file).read_text() for file in files).split())
                quotas += [math.ceil(quota / period)] if quota > 0 else []
    return quotas


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(MOST_THREADS, "choicelang")


def share_out(work: Work, ranges: Sequence[tuple[int, int]], threads: int) -> None:
    """Call `work(thread, first, last)` for each range, on no more threads than there are cores."""
    waiting = iter(ranges)

    def take(thread: int) -> None:
        for first, last in waiting:
            work(thread, first, last)

    threads = min(threads, len(ranges))
    if threads <= 1:
        take(0)
        return
    others = [_pool(os.getpid()).submit(take, thread) for thread in range(1, min(threads, available_cores()))]
    try:
        take(0)
    finally:
        # After Ctrl-C, let the others finish their range, for they write into arrays that the caller owns.
        list(waiting)
        started = [other for other in others if not other.cancel()]
        wait(started)
    for other in started:
        other.result()  # raises what its thread raised


def in_parts(work: Callable[[slice], Outcome], length: int, step: int, threads: int) -> list[Outcome]:
    """What `work` makes of each run of `step` positions, in their order."""
    outcomes: dict[int, Outcome] = {}

    def do_part(thread: int, first: int, last: int) -> None:
        outcomes[first] = work(slice(first, last))

    share_out(do_part, [(first, min(first + step, length)) for first in range(0, length, step)], threads)
    return [outcomes[first] for first in sorted(outcomes)]


class Pace:
    """How long a job that is done again and again takes, and so how many threads it is worth.

    Waiting, for a core or for the GIL, must not count as work, or threads would call for ever more threads. So this
    goes by the middle range of the fastest run so far.
    """

    def __init__(self, guess: float = 0.0) -> None:
        """`guess` is the seconds for each unit of the job's size, until a run has been timed."""
        self._guess = guess
        self._fastest = math.inf

    def seconds(self, size: int) -> float:
        """How long a job of this size would take one thread."""
        return size * (self._guess if self._fastest == math.inf else self._fastest)

    def threads(self, size: int, most: int) -> int:
        """The count n with the least `seconds / n + n * WAKING_SECONDS`, rounded down."""
        return max(1, min(most, int(math.sqrt(self.seconds(size) / WAKING_SECONDS))))

    def share_out(self, work: Work, ranges: Sequence[tuple[int, int]], threads: int, size: int) -> None:
        """Do and time a job, whose ranges are about equally long."""
        times: list[float] = []

        def timed(thread: int, first: int, last: int) -> None:
            began = perf_counter()
            work(thread, first, last)
            times.append(perf_counter() - began)

        share_out(timed, ranges, threads)
        if size and times:
            self._fastest = min(self._fastest, sorted(times)[len(times) // 2] * len(times) / size)
