"""A column's cells, with the way back to where each was written."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, fields, replace
from functools import cached_property

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import ChoiceError, Span, error
from choicelang.dsl.labels import TRUTHS, is_number
from choicelang.dsl.quoting import quoted_name
from choicelang.frozen import frozen
from choicelang.runtime.data.tables.cells import (
    AMBIGUOUS,
    CURRENCY,
    SPREADSHEET_ERROR,
    UNCALCULATED,
    WHOLE,
    typed,
    units_in,
)
from choicelang.runtime.data.tables.labels import Labels, labels_of, two_spellings
from choicelang.runtime.data.tables.places import Locator, Moved

FEW_ROWS = 50_000


@frozen(eq=False)
class Fault:
    """Rows that are an error if they are still there when their column is used."""

    rows: np.ndarray
    explain: Callable[[int], ChoiceError]

    def take(self, rows: np.ndarray) -> "Fault":
        return Fault(self.rows[rows], Moved(self.explain, rows))


@frozen(eq=False)
class Column:
    """One column's clean cells.

    `doubtful` says that `1.234` may be a thousand here, and `case_matters` that `Air` and `air` are meant to differ.
    """

    header: str
    cells: pl.Series
    place: Locator
    doubtful: bool = False
    value_labels: Mapping[float, str] = field(default_factory=dict)
    fault: Fault | None = None
    case_matters: bool = False

    def __getstate__(self) -> dict[str, object]:
        return {item.name: getattr(self, item.name) for item in fields(self)}  # without what is cached

    def take(self, rows: np.ndarray) -> "Column":
        return taken([self], rows)[0]

    def blanked(self, mask: np.ndarray) -> "Column":
        return replace(self, cells=self.cells.clone().scatter(np.flatnonzero(mask), None)) if mask.any() else self

    def without(self, codes: Sequence[str]) -> "Column":
        """The column with these labels made missing."""
        if self.cells.dtype == pl.String:
            return self.blanked(self.labels.positions_in(codes) >= 0)
        numbers = [float(code) for code in codes if is_number(code)]
        numbers += [number for number, name in self.value_labels.items() if name in codes]
        return self.blanked(np.isin(self.cells.to_numpy(), numbers))

    def typed_cells(self) -> pl.Series:
        """The cells as numbers if all are, as they may be once rows and missing codes have gone."""
        if self.cells.dtype in WHOLE:
            return self.cells.cast(pl.Int64)
        return typed(self.cells) if self.cells.dtype == pl.String and not self.doubtful else self.cells

    def checked(self) -> "Column":
        if self.fault and self.fault.rows.any():
            raise self.fault.explain(int(self.fault.rows.argmax()))
        return self

    @cached_property
    def labels(self) -> Labels:
        return labels_of(self.cells, self.value_labels)

    def checked_labels(self, span: Span | None) -> Labels:
        """The labels, unless one is a spreadsheet's error or two look like spellings of the same."""
        if self._failed_row is not None:
            raise self._failed_formula(self._failed_row, span)
        if self._two_spellings:
            raise self._spelled_twice(self._two_spellings, span)
        return self.labels

    def failed_formulas(self) -> np.ndarray:
        """Which cells hold a spreadsheet's error, such as `#DIV/0!`."""
        if self.cells.dtype != pl.String:
            return np.zeros(len(self.cells), dtype=bool)
        return self.cells.str.contains(SPREADSHEET_ERROR).fill_null(False).to_numpy()

    @cached_property
    def _failed_row(self) -> int | None:
        if self.cells.dtype != pl.String:
            return None
        distinct = pl.Series(self.labels.texts, dtype=pl.String)  # far fewer than the cells
        return int(self.failed_formulas().argmax()) if distinct.str.contains(SPREADSHEET_ERROR).any() else None

    @cached_property
    def _two_spellings(self) -> tuple[int, int] | None:
        return None if self.case_matters or self.cells.dtype != pl.String else two_spellings(self.labels.texts)

    def numbers(self, span: Span | None) -> np.ndarray:
        """The cells as floats, NaN where missing."""
        if self.cells.dtype == pl.Float64 and self.cells.n_chunks() == 1:
            return self.cells.to_numpy()
        if self.cells.dtype in (pl.Float64, *WHOLE):
            # One copy, where a cast and then a join of the chunks would be two.
            return np.concatenate([chunk.to_numpy() for chunk in self.cells.get_chunks()], dtype=float)
        numbers = self.cells.cast(pl.Float64, strict=False)
        if self.cells.dtype == pl.String:
            if numbers.null_count() > self.cells.null_count():
                truths = self.cells.str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=pl.Float64)
                numbers = numbers.fill_null(truths)
            unread = numbers.is_null() & self.cells.is_not_null()
            if self.doubtful:
                unread |= self.cells.str.contains(AMBIGUOUS).fill_null(False)
            if unread.any():
                raise self._not_a_number(int(unread.arg_true()[0]), span)
        return numbers.to_numpy()

    def _failed_formula(self, row: int, span: Span | None) -> ChoiceError:
        text = self.cells[row]
        if text == UNCALCULATED:
            message = f"{self.place(row)} holds a formula that was saved without its value"
            return error("failed-formula", span, message, "open the workbook in a spreadsheet, recalculate and save it")
        fix = f'correct the formula, or if this means no answer add `missing "{text}" in {quoted_name(self.header)}`'
        return error("failed-formula", span, f"{self.place(row)} holds the spreadsheet error `{text}`", fix)

    def _spelled_twice(self, codes: tuple[int, int], span: Span | None) -> ChoiceError:
        rows = [np.flatnonzero(self.labels.codes == code) for code in codes]
        rare, usual = (int(found[0]) for found in sorted(rows, key=len))
        message = f"{self.place(rare)} holds `{self.cells[rare]}`, but other rows hold `{self.cells[usual]}`"
        fix = "if they are one label, correct the cells"
        if self.cells[rare].lower() == self.cells[usual].lower():
            fix += ' or write `(case = "lower")` after the file\'s name'
        return error("two-spellings", span, message, fix + '; if they are two, write `(case = "keep")`')

    def _not_a_number(self, row: int, span: Span | None) -> ChoiceError:
        text = self.cells[row]
        if re.match(SPREADSHEET_ERROR, text):
            return self._failed_formula(row, span)
        found = f"{self.place(row)} holds `{text[:60]}`"
        bare = pl.Series([text]).str.replace(CURRENCY, "")[0].strip()
        if re.match(AMBIGUOUS, bare):
            readings = f"{re.sub('[.,]', '', bare)} or {bare.replace(',', '.')}"
            fix = 'state the decimal mark after the file\'s name: `(decimal = ".")` or `(decimal = ",")`'
            return error("ambiguous-number", span, f"{found}, which could be {readings}", fix)
        name = quoted_name(self.header)
        units, n_numbers = units_in(self.cells).drop_nulls(), self.cells.cast(pl.Float64, strict=False).count()
        if re.fullmatch(r"[+-]?[0-9.]*,[0-9]+", bare):
            fix = 'if the comma is a decimal mark, write `(decimal = ",")` after the file\'s name'
        elif row == 0 and not re.search("[0-9]", text) and n_numbers:
            fix = (
                "correct the cell, or if its row holds units or descriptions, write `(skip = 1)` after the file's name"
            )
        elif (unit := units_in(pl.Series([text]))[0]) and units.n_unique() == 1:
            fix = f'if `{unit}` is the unit of the whole column, write `(units = "{unit}")` after the file\'s name'
            fix = "correct the cell, or " * (len(units) < n_numbers) + fix
        elif bare != text or unit:
            fix = "save the column as plain numbers, in one unit"
        elif not n_numbers and not len(units):
            fix = f"if it is a category, give each level a coefficient: `param NAME per {name} base LABEL`"
        else:
            fix = f'correct the cell, or if it means no answer add `missing "{text[:60]}" in {name}`'
        return error("not-a-number", span, f"{found}, which is not a number", fix)


def taken(columns: Sequence[Column], rows: np.ndarray) -> list[Column]:
    """These rows of each column. Polars gathers them in one step, on all its threads."""
    frame = pl.DataFrame({str(at): column.cells for at, column in enumerate(columns)})
    # For an array, polars first imports `numpy.ma`, which takes longer than a small fit's whole table.
    gathered = frame.select(pl.all().gather(pl.Series(rows.tolist() if len(rows) < FEW_ROWS else rows, dtype=pl.Int64)))
    return [
        replace(
            column,
            cells=cells.alias(column.cells.name),
            place=Moved(column.place, rows),
            fault=column.fault and column.fault.take(rows),
        )
        for column, cells in zip(columns, gathered, strict=True)
    ]
