"""The program that called the interface: where its model's text stands, and where to pin a warning."""

import inspect
import linecache
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from types import FrameType

from choicelang.dsl.diagnostics import ChoiceWarning, Diagnostic, Source

PACKAGE = Path(__file__).parent.parent
MOST_CALLERS = 4  # the text may be handed down through helpers


def embedded(text: str) -> Source:
    """Text that no caller's file holds line for line, such as a filled template, is numbered on its own."""
    wanted = [line.strip() for line in text.split("\n")]
    for _, frame in islice(_callers(), MOST_CALLERS):
        lines = linecache.getlines(frame.f_code.co_filename, frame.f_globals)
        starts = [at + 1 for at in range(len(lines) - len(wanted) + 1) if _holds(lines, at, wanted)]
        if starts and any(wanted):
            nearest = min(starts, key=lambda start: (start > frame.f_lineno + 1, abs(start - frame.f_lineno)))
            return Source(text, frame.f_code.co_filename, nearest, folder=".")
    return Source(text)


def _holds(lines: list[str], start: int, wanted: list[str]) -> bool:
    """The first and last lines share theirs with the quotes."""
    last = len(wanted) - 1
    return all(
        line == lines[start + at].strip() if 0 < at < last else line in lines[start + at]
        for at, line in enumerate(wanted)
    )


def warn(diagnostic: Diagnostic) -> None:
    depth = next((depth for depth, _ in _callers()), 1)
    warnings.warn(ChoiceWarning(diagnostic), stacklevel=depth)


def _callers() -> Iterator[tuple[int, FrameType]]:
    """The frames outside this package, innermost first, each with its depth below this generator's."""
    frame, depth = inspect.currentframe(), 0
    while frame:
        if not Path(frame.f_code.co_filename).is_relative_to(PACKAGE):
            yield depth - 1, frame
        frame, depth = frame.f_back, depth + 1
