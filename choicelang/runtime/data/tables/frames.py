"""Data frames of any library, and dictionaries of arrays."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.tables.cells import unmistakable
from choicelang.runtime.data.tables.grid import headers_of, skipped
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.subtotals import subtotals_of_frame
from choicelang.runtime.data.tables.table import Table, table_of
from choicelang.runtime.data.tables.wanted import Wanted

NAME = "the data frame"
R_INTEGER_NA = -(2**31)  # reticulate hands R's NA over as this number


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
    rows = range(first_row, first_row + height)
    if isinstance(frame, pl.DataFrame) or _is_pandas(frame):  # which may have been read from a spreadsheet
        return without_subtotals(name, headers, rows, cells, partial(_every_column, frame), options)
    return table_of(name, headers, rows, cells, options.notation())


def without_subtotals(
    name: str,
    headers: Sequence[str],
    rows: range,
    cells: Mapping[int, pl.Series],
    every_column: Callable[[slice], Sequence[pl.Series]],
    options: Options,
) -> Table:
    """The table of these `cells`, with a note of any subtotals that `every_column`, used or not, shows."""
    notation = options.notation()
    if not (found := subtotals_of_frame(every_column, rows, name, options.span)):
        return table_of(name, headers, rows, cells, notation)
    kept = ~np.isin(rows, found)
    cells = {at: column.filter(kept) for at, column in cells.items()}
    table = table_of(name, headers, np.array(rows)[kept].tolist(), cells, notation)
    return replace(table, notes=skipped(name, "subtotals", found))


def _every_column(frame: Any, rows: slice) -> list[pl.Series]:
    """Some rows of a polars or pandas frame."""
    if isinstance(frame, pl.DataFrame):
        return frame[rows].get_columns()
    part = frame.iloc[rows]
    levels = [part.index.get_level_values(at).to_series() for at, name in enumerate(part.index.names) if name]
    return [_series("", column) for column in (*levels, *(column for _, column in part.items()))]


def _columns(frame: Any, wanted: Wanted) -> tuple[list[Any], dict[int, Any]]:
    """All the names, and the wanted columns by position."""

    def positions(names: list[Any]) -> list[int]:
        return [at for at, header in enumerate(headers_of([str(name) for name in names])) if wanted.matches(header)]

    if isinstance(frame, pl.DataFrame):
        frame = frame.to_dict()
    if isinstance(frame, Mapping):
        names = list(frame)
        return names, {at: frame[names[at]] for at in positions(names)}
    if _is_pandas(frame):
        # Narwhals refuses repeated names, even unused ones, and does not see the index.
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        names = [*frame.columns, *levels]
        return names, {
            at: frame.iloc[:, at] if at < frame.shape[1] else frame.index.get_level_values(names[at]).to_series()
            for at in positions(names)
        }
    import narwhals as nw

    try:
        lazy = nw.from_native(frame).lazy()
    except TypeError:
        fix = "pass a file's path, a data frame or a dictionary of arrays"
        raise error("bad-data", None, f"a `{type(frame).__name__}` cannot be used as data", fix) from None
    names = lazy.collect_schema().names()
    used = positions(names)
    eager = lazy.select([names[at] for at in used]).collect().to_polars() if used else pl.DataFrame()
    return names, {at: eager[names[at]] for at in used}


def _is_pandas(frame: Any) -> bool:
    return isinstance(frame, getattr(sys.modules.get("pandas"), "DataFrame", ()))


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
    if values.dtype == np.int32:
        return pl.Series(values).replace(R_INTEGER_NA, None)
    if values.dtype.kind in "biuf":
        return pl.Series(values)
    # Text keeps what a mixed column holds, such as a word among numbers.
    items = values.tolist()
    texts = pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)
    return texts.zip_with(pl.Series([isinstance(item, str) for item in items], dtype=pl.Boolean), unmistakable(texts))
