"""Joining the batches of a large file into columns that take little memory."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl


def joined_compactly(frames: Iterator[pl.DataFrame], height: int) -> pl.DataFrame | None:
    """The frames as one, or None unless they have `height` rows in all.

    Floats go straight into the array that the model will read, and whole numbers take no more bytes than they need.
    Each batch's own memory then serves for the next.
    """
    first = next(frames)
    if first.height == height:
        return first if next(frames, None) is None else None
    floats = {name: np.empty(height) for name, kind in first.schema.items() if kind == pl.Float64}
    others: dict[str, list[pl.DataFrame]] = {name: [] for name in first.columns if name not in floats}
    start = 0
    for frame in chain([first], frames):
        if start + frame.height > height:
            return None
        for name, numbers in floats.items():
            np.concatenate([part.to_numpy() for part in frame[name].get_chunks()], out=numbers[start:][: frame.height])
        for name, parts in others.items():
            parts.append(frame[name].shrink_dtype().to_frame())
        start += frame.height
    if start < height:
        return None
    columns = {name: pl.Series(numbers, nan_to_null=True) for name, numbers in floats.items()}
    columns |= {name: pl.concat(parts, how="vertical_relaxed").to_series() for name, parts in others.items()}
    return pl.DataFrame({name: columns[name] for name in first.columns})
