"""The rows that a model sees."""

from collections.abc import Mapping, Sequence
from dataclasses import field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import Span, did_you_mean, error, listed
from choicelang.frozen import frozen
from choicelang.runtime.data.tables.cells import PLAIN, Notation, clean
from choicelang.runtime.data.tables.column import Column, taken
from choicelang.runtime.data.tables.labels import Labels
from choicelang.runtime.data.tables.lookup import Lookup
from choicelang.runtime.data.tables.places import InFile, InRow, Locator, Moved
from choicelang.runtime.data.tables.value_labels import label_columns, with_labels_attached


@frozen(eq=False)
class Table:
    """Rows of data. `names` are all the headers, and `columns` those that were read.

    Arrays that it returns are not to be changed. It pickles whole, and can then be given as a model's data.
    """

    name: str
    height: int
    names: list[str]
    columns: list[Column]
    locate: Locator
    notes: list[str] = field(default_factory=list)
    taken: np.ndarray | None = None  # where each row was in the data as read, if any have moved
    lookups: Sequence[Lookup] = ()  # the tables that are joined by `{alt}`
    margins: tuple[Column, Column] | None = None  # of a matrix: the rows run through every pair of these keys
    _numbers: dict[Column, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple:
        return Table, tuple(getattr(self, item.name) for item in fields(self) if item.init)

    def find(self, name: str, span: Span | None = None) -> str | None:
        """The header that `name` means: itself, or else the only one that differs from it in case alone."""
        similar = self._by_folded.get(name.strip().casefold(), [])
        found = [column for column in similar if column.header == name] or similar
        if len(headers := sorted({column.header for column in found})) > 1:
            message = f"`{name}` could be any of the columns {listed(headers)} of {self.name}"
            raise error("ambiguous-column", span, message, "write the name in the same letter case as the data")
        if len(found) > 1:
            places = " and ".join(column.place(0) for column in found[:2]) if self.height else self.name
            message = f"more than one column is called `{name}`: see {places}"
            raise error("repeated-column", span, message, "rename or remove one of them")
        return found[0].header if found else None

    def column(self, name: str, span: Span | None = None) -> Column:
        header = self.find(name, span)
        if header is None and self.lookup_of(name, span):
            message = f"`{name}` comes from a join by `{{alt}}`, so it has a value only for an alternative"
            raise error("no-alternative", span, message, "use it in a `choice` block, as in `utility` or `available`")
        if header is None:
            fix = did_you_mean(name, self.names, f"its columns are {listed(self.names)}")
            raise error("unknown-column", span, f"{self.name} has no column `{name}`", fix)
        return next(column for column in self._by_folded[header.casefold()] if column.header == header)

    def lookup_of(self, name: str, span: Span | None = None) -> Lookup | None:
        """The table of alternatives that has this column, if one has."""
        found = [lookup for lookup in self.lookups if lookup.table.find(name, span)]
        holders = [lookup.table for lookup in found] + [self] * bool(found and self.find(name, span))
        if len(holders) > 1:
            message = f"both {holders[0].name} and {holders[1].name} have a column `{name}`"
            raise error("repeated-column", span or found[0].span, message, "rename or remove one of them")
        return found[0] if found else None

    def holder(self, name: str, span: Span | None = None) -> "Table":
        """The table in which to look for a column: a table of alternatives, or else this one."""
        return lookup.table if (lookup := self.lookup_of(name, span)) else self

    def values(self, name: str, span: Span | None, as_label: bool) -> np.ndarray:
        """A column as floats: its numbers, or the numbers that stand for its labels."""
        if not as_label:
            return self.numbers(name, span)
        labels = self.labels(name, span)
        return labels.values_of(labels.codes)

    def numbers(self, name: str, span: Span | None = None) -> np.ndarray:
        """A column as floats, NaN where missing."""
        column = self.column(name, span)
        if column not in self._numbers:
            self._numbers[column] = column.checked().numbers(span)
        return self._numbers[column]

    def narrow_numbers(self, name: str, span: Span | None = None) -> np.ndarray:
        """The same, unless the column holds each in one byte, as a large file's marks and dummies do."""
        cells = self.column(name, span).checked().cells
        return cells.to_numpy() if cells.dtype == pl.Int8 and not cells.has_nulls() else self.numbers(name, span)

    def labels(self, name: str, span: Span | None = None) -> Labels:
        return self.column(name, span).checked().checked_labels(span)

    def place(self, row: int, name: str | None = None) -> str:
        """Where a row, or its cell in a column, was written."""
        return self.column(name).place(int(row)) if name and self.find(name) else self.locate(int(row))

    def filter(self, mask: np.ndarray) -> "Table":
        return self if np.all(mask) else self.take(np.flatnonzero(mask))

    def take(self, rows: np.ndarray) -> "Table":
        """These rows, in this order. A row may be repeated."""
        columns = taken(self.columns, rows)
        locate = Moved(self.locate, rows)
        lookups = [lookup.take(rows) for lookup in self.lookups]
        return replace(
            self, height=len(rows), columns=columns, locate=locate, taken=self.sources[rows], lookups=lookups
        )

    @property
    def sources(self) -> np.ndarray:
        """Each row's position in the data as they were read."""
        return np.arange(self.height) if self.taken is None else self.taken

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        """Replace or add columns, each an array of numbers or a sequence of text."""
        new = [self._made(self.find(name) or name, cells) for name, cells in columns.items()]
        replaced = {column.header for column in new}
        return replace(self, columns=[column for column in self.columns if column.header not in replaced]).beside(new)

    def beside(self, columns: Sequence[Column]) -> "Table":
        names = list(dict.fromkeys([*self.names, *(column.header for column in columns)]))
        return replace(self, names=names, columns=[*self.columns, *columns])

    def frame(self) -> pl.DataFrame:
        """The columns that were read, cleaned, in the order of their headers. Value labels follow their column."""
        read = {column.header for column in self.columns}
        cells = [self.column(name).checked().typed_cells().alias(name) for name in self.names if name in read]
        return pl.DataFrame([part for series in cells for part in self.with_value_labels(series)])

    def with_value_labels(self, cells: pl.Series) -> list[pl.Series]:
        """Cells that stand for one of the columns in a frame, then the value labels of their codes if it has any."""
        value_labels = self.column(cells.name).value_labels if self.find(cells.name) else {}
        return [cells, *label_columns(cells, value_labels)]

    def _made(self, header: str, values: Any) -> Column:
        if isinstance(values, np.ndarray) and values.dtype == object:
            values = values.tolist()
        cells, _ = clean(pl.Series(values, strict=False))
        if len(cells) != self.height:
            raise ValueError(f"`{header}` has {len(cells)} values for {self.height} rows")
        place = InRow(self.locate, f"new value of `{header}`")
        if not self.find(header):
            return Column(header, cells, place)
        return replace(self.column(header), cells=cells, place=place, doubtful=False, fault=None)

    @cached_property
    def _by_folded(self) -> dict[str, list[Column]]:
        groups: dict[str, list[Column]] = {}
        for column in self.columns:
            groups.setdefault(column.header.casefold(), []).append(column)
        return groups


def table_of(
    name: str,
    headers: Sequence[str],
    rows: Sequence[int],
    cells: Mapping[int, pl.Series],
    notation: Notation = PLAIN,
    numbers_are_clean: bool = False,
) -> Table:
    """A table straight from one source. `cells` go by position, and `rows` are the numbers shown beside the rows.

    A reader whose `numbers_are_clean` gives no NaN, which spares a search through them.
    """
    locate = InFile(name, rows)

    def column(header: str, raw: pl.Series) -> Column:
        tidy, doubtful = (raw, False) if numbers_are_clean and raw.dtype == pl.Float64 else clean(raw, notation)
        return Column(header, tidy, InRow(locate, f"column `{header}`"), doubtful)

    columns = with_labels_attached([column(headers[position], raw) for position, raw in cells.items()])
    return Table(name, len(rows), [header for header in headers if header], columns, locate)
