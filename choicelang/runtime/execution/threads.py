"""Threads that share out ranges of people. A kernel releases the GIL, so they run side by side."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from pathlib import Path

MOST_THREADS = 1024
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
