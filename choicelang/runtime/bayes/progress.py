"""Saying how far a run has come."""

from collections.abc import Callable
from time import perf_counter

PROGRESS_SECONDS = 0.2
LONG_SECONDS = 150  # beyond which the time is told in minutes


class SweepProgress:
    """Called after each sweep, it says from time to time how far the run is, and how long it may still take."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._stage = ""
        self._left = self._done = 0
        self._began = self._shown = perf_counter()

    def expect(self, sweeps: int, stage: str) -> None:
        """`stage` ends in the words that go before the time, such as "at least"."""
        self._left = sweeps
        self._stage = stage

    def __call__(self) -> None:
        self._done += 1
        self._left = max(self._left - 1, 0)
        if (now := perf_counter()) - self._shown > PROGRESS_SECONDS:
            self._shown = now
            seconds = self._left * (now - self._began) / self._done
            time = f"{seconds / 60:.0f} min" if seconds > LONG_SECONDS else f"{seconds:.0f} s"
            self._show(f"sweep {self._done:,}: {self._stage} {time} to go")
