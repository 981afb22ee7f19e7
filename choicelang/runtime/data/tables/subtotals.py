"""Rows of subtotals, as spreadsheets and pivot tables put them among the data.

`Total` is also a brand and `Average` an answer, so the word alone proves nothing. The work is done on whole columns,
since a large file may hold such a word by chance.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import ChoiceError, Span, error
from choicelang.runtime.data.tables.totals import SUM_TOLERANCE, TOTAL_WORD

SUBTOTAL = rf"(?i)^(?:(?:.+ )?(?:{TOTAL_WORD})|(?:{TOTAL_WORD}):? .+):?$"  # such as `12 Total` and `Total North`
_NEVER_DATA = re.compile(r"(?i)\b(?:grand |sub-? ?)total|zwischensumme")
_NUMBER_AND_WORD = re.compile(rf"(?i)^(?:[0-9]+ )?(?:{TOTAL_WORD}):?(?: [0-9]+)?$")
ROUNDING = 1e-13  # of a running sum, as a share of the sum of its terms' sizes
TOP_ROWS = 500  # of a frame, which with its last row tell whether all of it needs a look

Mask = np.ndarray


class _SheetColumn:
    """One column's cells in each of the forms that the rules need, worked out when first asked for."""

    def __init__(self, cells: pl.Series) -> None:
        self.is_text = cells.dtype in (pl.String, pl.Categorical, pl.Enum)
        self._cells = cells

    @cached_property
    def texts(self) -> pl.Series:
        return self._cells.cast(pl.String).str.strip_chars().fill_null("")

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN where a cell holds none."""
        if not (self.is_text or self._cells.dtype.is_numeric()):
            return np.full(len(self._cells), np.nan)
        cells = self.texts.str.replace(",", ".", literal=True) if self.is_text else self._cells
        numbers = cells.cast(pl.Float64, strict=False).to_numpy()
        return np.where(np.isfinite(numbers), numbers, np.nan)

    @cached_property
    def blank(self) -> Mask:
        if self.is_text:
            return (self.texts == "").to_numpy()
        return np.isnan(self.numbers) if self._cells.dtype.is_float() else self._cells.is_null().to_numpy()

    @cached_property
    def distinct(self) -> pl.Series:
        return self._cells.unique().cast(pl.String).str.strip_chars() if self.is_text else pl.Series(dtype=pl.String)


def subtotals(cells: Sequence[pl.Series], numbers: Sequence[int], name: str, span: Span | None) -> list[int]:
    """The `numbers` of the rows that sum up the rows above them. `cells` are all the columns, used or not."""
    if not (cells and numbers):
        return []
    columns = [_SheetColumn(column) for column in cells]
    named = np.zeros(len(numbers), bool)
    words = _words(columns)
    for column in columns if words else ():
        if column.distinct.is_in(words).any():
            rows = column.texts.is_in(words).to_numpy()
            if _are_subtotals(columns, column, rows, f"{name}, row {numbers[int(rows.argmax())]}", span):
                named |= rows
    indented = next((column.blank for column in columns if not column.blank.all()), named) & ~named
    found = named | indented if indented.any() and _add_up(columns, indented, named) else named
    return [numbers[at] for at in np.flatnonzero(found).tolist()]


def may_hold_subtotals(cells: Sequence[pl.Series]) -> bool:
    """Whether these columns have rows that are subtotals, or that may be."""
    try:
        return bool(subtotals(cells, range(len(cells[0])), "", None))
    except ChoiceError:
        return True


def subtotals_of_frame(
    part: Callable[[slice], Sequence[pl.Series]], numbers: range, name: str, span: Span | None
) -> list[int]:
    """The same for a frame, whose unused columns are costly to read. `part` gives every column in some of the rows."""
    height = len(numbers)
    if height > TOP_ROWS:
        ends_in_total = _words([_SheetColumn(column) for column in part(slice(height - 1, height))])
        if not (ends_in_total or may_hold_subtotals(part(slice(0, TOP_ROWS)))):
            return []
    return subtotals(part(slice(0, height)), numbers, name, span)


def _words(columns: Sequence[_SheetColumn]) -> list[str]:
    """The texts in these columns that could name a subtotal."""
    texts = [column.distinct for column in columns if column.is_text]
    if not texts:
        return []
    every = pl.concat(texts)
    return every.filter(every.str.contains(SUBTOTAL)).to_list()


def _are_subtotals(
    columns: Sequence[_SheetColumn], naming: _SheetColumn, rows: Mask, place: str, span: Span | None
) -> bool:
    """Whether these rows, whose cell in `naming` has a word like `Total`, are subtotals. Doubt is an error."""
    if rows.all():
        return False
    words = naming.texts.filter(rows).unique(maintain_order=True).to_list()
    if all(map(_NEVER_DATA.search, words)) or _add_up(columns, rows, np.zeros_like(rows)):
        return True
    among_numbers = not np.isnan(naming.numbers[~rows]).any()
    lacks_cells = any(np.array_equal(column.blank, rows) for column in columns)
    if lacks_cells:
        labels = set(naming.texts.filter(~rows).unique())
        names_groups = all(word.rpartition(" ")[0] in labels or word.partition(" ")[2] in labels for word in words)
        if names_groups or among_numbers:
            return True
    if lacks_cells or (among_numbers and naming is columns[0] and all(map(_NUMBER_AND_WORD.match, words))):
        message = f"{place} looks like a subtotal (`{words[0]}`), but does not sum the rows above"
        fix = "remove such rows, or if they are data write `NA` in their empty cells"
        raise error("doubtful-subtotal", span, message, fix if lacks_cells else "remove such rows")
    return False


def _add_up(columns: Sequence[_SheetColumn], rows: Mask, known: Mask) -> bool:
    """Whether each of `rows` sums up its group, or else everything above it. `known` rows are subtotals too.

    Each number in such a row is the group's sum or repeats the group's key, and at least one is no key.
    """
    is_data = ~(rows | known)
    data_above = np.cumsum(is_data)
    ends = data_above[rows]
    starts = np.append(0, data_above[~is_data])[:-1][rows[~is_data]]
    starts[starts == ends] = 0
    if ends[0] == 0 or is_data.sum() <= len(ends):
        return False
    has_number, has_sum, has_blank = np.zeros((3, len(ends)), bool)
    for column in columns:
        cells = column.numbers[rows]
        data = column.numbers[is_data]
        changes = np.append(0, np.cumsum(data[1:] != data[:-1]))
        is_key = (changes[starts] == changes[ends - 1]) & (data[starts] == cells)
        running = np.append(0, np.nancumsum(data))
        slack = ROUNDING * np.nansum(np.abs(data))
        is_sum = np.isclose(cells, running[ends] - running[starts], SUM_TOLERANCE, slack) & ~is_key
        if not (np.isnan(cells) | is_key | is_sum).all():
            return False
        has_number |= ~np.isnan(cells)
        has_sum |= is_sum
        has_blank |= column.blank[rows]
    # The sums of a single row repeat it.
    return bool(np.where(ends - starts == 1, has_number & has_blank & ~has_sum, has_sum).all())
