"""Threads that share out ranges of people. A kernel releases the GIL, so they run side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

MOST_THREADS = 1024


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(MOST_THREADS, "choicelang")


def share_out(work: Callable[[int, int, int], None], ranges: Sequence[tuple[int, int]], threads: int) -> None:
    """Call `work(thread, first, last)` for each range."""
    waiting = iter(ranges)

    def take(thread: int) -> None:
        for first, last in waiting:
            work(thread, first, last)

    others = [_pool(os.getpid()).submit(take, thread) for thread in range(1, min(threads, len(ranges)))]
    try:
        take(0)
    finally:
        # After Ctrl-C, let the others finish their range, for they write into arrays that the caller owns.
        list(waiting)
        wait([other for other in others if not other.cancel()])
