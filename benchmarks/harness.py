"""Timing whole processes, and printing Markdown tables."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CHOICE = str(Path(sys.executable).with_name("choice"))

# A child's peak memory starts at its parent's, so a small process stands between us and what is measured.
LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.spawnvp(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(time.perf_counter() - began, usage.ru_maxrss, usage.ru_utime + usage.ru_stime, file=sys.stderr)
sys.exit(bool(status))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str
    processor: float  # seconds, over all threads

    @property
    def json(self) -> dict[str, Any]:
        return json.loads(self.output)


def run(*command: object, cache: Path | None = None, repeats: int = 1) -> Run:
    """The median of some runs. Without `cache`, each starts from an empty kernel cache."""
    return median_run([_once(command, cache) for _ in range(repeats)])


def median_run(runs: Sequence[Run]) -> Run:
    return sorted(runs, key=lambda found: found.seconds)[len(runs) // 2]


def environment(cache: Path) -> dict[str, str]:
    return os.environ | {"CHOICELANG_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": ""}


def _once(command: Sequence[object], cache: Path | None) -> Run:
    with tempfile.TemporaryDirectory() as empty:
        words = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
        done = subprocess.run(words, capture_output=True, text=True, env=environment(cache or Path(empty)))
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    seconds, peak, processor = map(float, done.stderr.split()[-3:])
    return Run(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), done.stdout, processor)


def median_seconds(action: Any, repeats: int = 5) -> float:
    def once() -> float:
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(repeats))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows appear as they are measured."""

    def shown(cell: object) -> str:
        if isinstance(cell, float):
            return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
        return "" if cell is None else str(cell)

    print(f"| {' | '.join(headers)} |\n|{'---|' * len(headers)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(shown, row))} |", flush=True)
    print()
