"""The plain numbers of a large delimited file, read by a compiled loop straight into the arrays that a model uses.

Polars takes several times as long over them. It still reads text, and any file in which this finds something else.
"""

from collections.abc import Callable, Mapping
from mmap import mmap
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from choicelang.runtime.execution.threads import Outcome, in_parts

ROUTINE = Path(__file__).with_name("number_routine.py")
SKIPPED, WHOLE, FRACTION = range(3)  # the kinds of column
LARGEST_POWER = 22  # of ten that a double holds exactly
BATCH = 1 << 21  # bytes that a thread takes at a time
LINE_FEED = ord("\n")


class _NotPlain(Exception):
    pass


def plain_numbers(
    data: bytes | mmap, body: slice, separator: str, width: int, dtypes: Mapping[int, type[pl.DataType]]
) -> dict[int, pl.Series] | None:
    """The columns at some positions, as whole numbers in as few bytes as they need, or as floats.

    It is None unless each line has `width` cells, with quotes only around whole cells of the other columns.
    """
    from choicelang.runtime.execution.routines import Routine

    kinds = np.full(width, SKIPPED)
    kinds[list(dtypes)] = [WHOLE if dtype == pl.Int64 else FRACTION for dtype in dtypes.values()]
    places = np.array([np.count_nonzero(kinds[:at] == kind) for at, kind in enumerate(kinds)])
    batches = _batches(data, body)

    def for_each(work: Callable[[int], Outcome], count: int) -> list[Outcome]:
        return in_parts(lambda part: work(part.start), count, 1, pl.thread_pool_size())

    heights = np.array(for_each(lambda at: np.count_nonzero(batches[at] == LINE_FEED), len(batches)))
    tops = np.cumsum(heights) - heights
    fractions = np.empty((np.count_nonzero(kinds == FRACTION), heights.sum()))
    blanks = np.zeros((len(batches), width), np.int64)
    tens = np.array([[float(sign * 10**power) for power in range(LARGEST_POWER + 1)] for sign in (1, -1)])
    shared: dict[str, Any] = {
        "separator": ord(separator),
        "width": width,
        "kinds": kinds,
        "places": places,
        "tens": tens,
    }

    def parse(at: int) -> list[np.ndarray]:
        wholes, lines_read = np.empty((np.count_nonzero(kinds == WHOLE), heights[at])), np.zeros(1, np.int64)
        given = {"lines": batches[at], "height": heights[at], "top": tops[at], "blanks": blanks[at]}
        found = {"fractions": fractions, "wholes": wholes, "lines_read": lines_read}
        Routine(ROUTINE, "parse", shared | given | found)()
        if lines_read[0] < heights[at]:
            raise _NotPlain
        return [_narrowed(column) for column in wholes]

    try:
        whole_parts = list(zip(*for_each(parse, len(batches)), strict=True))
    except _NotPlain:
        return None
    joined = for_each(lambda place: np.concatenate(whole_parts[place]), len(whole_parts))

    def column(position: int) -> pl.Series:
        place, has_blanks = places[position], bool(blanks[:, position].any())
        if kinds[position] == FRACTION:
            return pl.Series(fractions[place], nan_to_null=has_blanks)
        numbers = joined[place]
        return pl.Series(numbers, nan_to_null=True).cast(pl.Int64).shrink_dtype() if has_blanks else pl.Series(numbers)

    return {position: column(position) for position in dtypes}


def _batches(data: bytes | mmap, body: slice) -> list[np.ndarray]:
    """Runs of whole lines, each with its line feed."""
    batches, start = [], body.start
    while stop := data.find(b"\n", start + BATCH, body.stop) + 1:
        batches.append(np.frombuffer(data, np.uint8)[start:stop])
        start = stop
    return [*batches, np.frombuffer(data[start : body.stop] + b"\n", np.uint8)]


def _narrowed(wholes: np.ndarray) -> np.ndarray:
    """In the smallest signed type that holds them, unless some are blank."""
    largest = np.maximum(-wholes.min(), wholes.max())
    return wholes if np.isnan(largest) else wholes.astype(np.min_scalar_type(-1 - int(largest)))
