"""Saying how far a run has come."""

from collections.abc import Callable
from time import perf_counter

PROGRESS_SECONDS = 0.2


class SweepProgress:
    """Called after each sweep, it says from time to time how far the run is, and when it will next be judged."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._note = show, ""
        self._left = self._done = 0
        self._began = self._shown = perf_counter()

    def expect(self, sweeps: int, note: str) -> None:
        self._left, self._note = sweeps, note

    def __call__(self) -> None:
        self._done += 1
        self._left -= 1
        if (now := perf_counter()) - self._shown > PROGRESS_SECONDS:
            self._shown = now
            seconds = self._left * (now - self._began) / self._done
            stage = f"sampling{self._note}, about {seconds:.0f} s to go" if self._left >= 0 else "warming up"
            self._show(f"sweep {self._done:,}: {stage}")
