"""`join`: adding the columns of another table, row by matching row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from choicelang.dsl.diagnostics import ChoiceError, Span, error
from choicelang.dsl.syntax import Join
from choicelang.runtime.data.tables.column import Column, Fault
from choicelang.runtime.data.tables.places import Locator
from choicelang.runtime.data.tables.table import Table


@dataclass(frozen=True, eq=False)
class Unmatched:
    """Gives the error for a row whose `keys` are not in the joined `file`."""

    keys: Sequence[Column]
    locate: Locator
    file: str
    notes: Sequence[str]
    span: Span

    def __call__(self, row: int) -> ChoiceError:
        if blank := next((key for key in self.keys if key.labels.codes[row] < 0), None):
            message = f"{blank.place(row)} is missing, so the row has no match in {self.file}"
            fix = f"fill it in, or drop such rows with `keep not missing({blank.header})`"
            return error("unmatched-key", self.span, message, fix)
        message = f"{self.locate(row)} has {_key(self.keys, row)}, but no row of {self.file} does"
        fix = "; ".join([f"add it to {self.file}, or drop such rows with `keep`", *self.notes])
        return error("unmatched-key", self.span, message, fix)


def joined(table: Table, other: Table, statement: Join) -> Table:
    """A row without a match is an error when an added column is used, so that `keep` can drop it first."""
    ours, theirs = ([side.column(key.text, key.span) for key in statement.keys] for side in (table, other))
    rows = _matches(ours, theirs, statement)
    unmatched = Unmatched(ours, table.locate, other.name, other.notes, statement.span)
    fault = Fault(rows < 0, unmatched) if (rows < 0).any() else None
    added = [replace(column.take(rows.clip(0)), fault=fault) for column in other.columns if column not in theirs]
    new = [column for column in added if not any(_agree(column, old) for old in table.columns)]
    names = list(dict.fromkeys([*table.names, *other.names]))
    if fault and not new:
        raise unmatched(int(fault.rows.argmax()))
    return replace(table, names=names, notes=[*table.notes, *other.notes]).beside(new)


def _matches(ours: Sequence[Column], theirs: Sequence[Column], statement: Join) -> np.ndarray:
    """For each of our rows, the row of theirs with the same key, or -1."""
    left, right = np.zeros(len(ours[0].cells), dtype=np.int64), np.zeros(len(theirs[0].cells), dtype=np.int64)
    for our, their in zip(ours, theirs, strict=True):
        our_codes, their_codes = _shared_codes(our.checked(), their.blanked(their.failed_formulas()))
        size = max(our_codes.max(), their_codes.max()) + 1
        left = np.where((left < 0) | (our_codes < 0), -1, left * size + our_codes)
        right = np.where((right < 0) | (their_codes < 0), -1, right * size + their_codes)
        # Numbering the keys afresh keeps the next product small.
        keys = np.unique(right[right >= 0])
        left, right = (np.where(np.isin(side, keys), np.searchsorted(keys, side), -1) for side in (left, right))
    keyed = np.flatnonzero(right >= 0)
    row_of = np.full(len(keys) + 1, -1)
    row_of[right[keyed[::-1]]] = keyed[::-1]
    if len(repeats := keyed[row_of[right[keyed]] != keyed]):
        row = int(repeats[0])
        places = f"{theirs[0].place(int(row_of[right[row]]))} and {theirs[0].place(row)}"
        fix = "remove one of the rows, or add the column that tells them apart after `by`"
        raise error("repeated-key", statement.span, f"two rows have {_key(theirs, row)}: see {places}", fix)
    return row_of[left]


def _shared_codes(our: Column, their: Column) -> tuple[np.ndarray, np.ndarray]:
    """Both sides' labels in one numbering. Two columns of numbers match by number, whatever their value labels."""
    if our.cells.dtype.is_numeric() and their.cells.dtype.is_numeric():
        our, their = replace(our, value_labels={}), replace(their, value_labels={})
    if their.value_labels:
        return our.labels.codes, their.labels.positions_in(our.labels.texts)
    return our.labels.positions_in(their.labels.texts), their.labels.codes


def _key(columns: Sequence[Column], row: int) -> str:
    return " and ".join(f"`{key.header}` = {key.labels.texts[key.labels.codes[row]]}" for key in columns)


def _agree(new: Column, old: Column) -> bool:
    """Whether both files hold the same column, so that it does not matter which is meant."""
    return new.header == old.header and not new.fault and new.typed_cells().equals(old.typed_cells())
