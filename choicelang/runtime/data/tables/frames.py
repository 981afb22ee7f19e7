"""Data frames of any library, and dictionaries of arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.tables.cells import Notation, unmistakable
from choicelang.runtime.data.tables.grid import headers_of
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.table import Table, table_of
from choicelang.runtime.data.tables.wanted import Wanted

NAME = "the data frame"


def read_frame(frame: Any, wanted: Wanted, options: Options, name: str = NAME, first_row: int = 0) -> Table:
    """The wanted columns. Messages number the rows from `first_row`: 0 as in Python, or 1 as in R."""
    names, arrays = _columns(frame, wanted)
    headers = headers_of([str(name) for name in names])
    cells = {at: _series(headers[at], _top(array, wanted.first_rows)) for at, array in arrays.items()}
    heights = {headers[at]: len(series) for at, series in cells.items()}
    if len(set(heights.values())) > 1:
        lengths = ", ".join(f"`{header}` has {height}" for header, height in heights.items())
        raise error("ragged-row", None, f"the columns of {name} differ in length: {lengths}")
    height = max(heights.values(), default=None)
    if height is None:
        height = len(_series(headers[0], _columns(frame, Wanted(frozenset(headers[:1])))[1][0])) if any(headers) else 0
    return table_of(name, headers, range(first_row, first_row + height), cells, Notation(options.decimal))


def _columns(frame: Any, wanted: Wanted) -> tuple[list[Any], dict[int, Any]]:
    """All the names, and the wanted columns by position."""

    def positions(names: list[Any]) -> list[int]:
        return [at for at, header in enumerate(headers_of([str(name) for name in names])) if wanted.matches(header)]

    if isinstance(frame, pl.DataFrame):
        frame = frame.to_dict()
    if isinstance(frame, Mapping):
        names = list(frame)
        return names, {at: frame[names[at]] for at in positions(names)}
    import narwhals as nw

    if nw.dependencies.is_pandas_dataframe(frame):
        # Narwhals refuses repeated names, even unused ones, and does not see the index.
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        names = [*frame.columns, *levels]
        return names, {
            at: frame.iloc[:, at] if at < frame.shape[1] else frame.index.get_level_values(names[at]).to_series()
            for at in positions(names)
        }
    try:
        lazy = nw.from_native(frame).lazy()
    except TypeError:
        fix = "pass a file's path, a data frame or a dictionary of arrays"
        raise error("bad-data", None, f"a `{type(frame).__name__}` cannot be used as data", fix) from None
    names = lazy.collect_schema().names()
    used = positions(names)
    eager = lazy.select([names[at] for at in used]).collect().to_polars() if used else pl.DataFrame()
    return names, {at: eager[names[at]] for at in used}


def _top(array: Any, rows: int | None) -> Any:
    return array if rows is None else getattr(array, "iloc", array)[:rows]


def _series(header: str, array: Any) -> pl.Series:
    if isinstance(array, pl.Series):
        return array
    if isinstance(array, np.ma.MaskedArray):
        array = array.tolist()  # with None where it is masked
    if hasattr(array, "isna") and not (isinstance(array.dtype, np.dtype) and array.dtype.kind in "biuf"):
        array = np.where(array.isna(), None, array.astype(object))
    values = np.asarray(array, dtype=None if hasattr(array, "dtype") else object)
    if values.ndim != 1:
        raise error("bad-data", None, f"column `{header}` of {NAME} is not a sequence with one value for each row")
    if values.dtype.kind in "biuf":
        return pl.Series(values)
    # Text keeps what a mixed column holds, such as a word among numbers.
    items = values.tolist()
    texts = pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)
    return texts.zip_with(pl.Series([isinstance(item, str) for item in items], dtype=pl.Boolean), unmistakable(texts))
