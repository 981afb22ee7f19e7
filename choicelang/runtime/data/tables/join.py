"""`join`: adding the columns of another table, row by matching row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from choicelang.dsl.diagnostics import ChoiceError, Span, error
from choicelang.dsl.model import ALT
from choicelang.dsl.syntax import Join
from choicelang.frozen import frozen
from choicelang.runtime.data.tables.column import Column, Fault
from choicelang.runtime.data.tables.labels import NumberTexts
from choicelang.runtime.data.tables.lookup import ListedRows, Lookup, MatrixRows
from choicelang.runtime.data.tables.omx import with_keys
from choicelang.runtime.data.tables.places import Locator
from choicelang.runtime.data.tables.table import Table

SPARSEST = 4  # possible keys for each row, up to which they are counted off in place of being sorted


@frozen(eq=False)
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
    ours = [table.column(key.text, key.span) for key in statement.keys]
    if margins := _margins(other, statement):
        theirs = [margin for margin, _ in margins]
        parts = [_matrix_part(our, *margin) for our, margin in zip(ours, margins, strict=True)]
        rows = np.where(np.minimum(*parts) < 0, -1, np.add(*parts))
    else:
        other = with_keys(other)
        theirs = [other.column(key.text, key.span) for key in statement.its_keys]
        our_groups, their_groups = _groups(ours, theirs, table.height, other.height)
        rows = np.append(_unique_keys(their_groups, theirs, statement)[1], -1)[our_groups]
    unmatched = Unmatched(ours, table.locate, other.name, other.notes, statement.span)
    fault = Fault(rows < 0, unmatched) if (rows < 0).any() else None
    added = [replace(column.take(rows.clip(0)), fault=fault) for column in other.columns if column not in theirs]
    new = [column for column in added if not any(_agree(column, old) for old in table.columns)]
    names = list(dict.fromkeys([*table.names, *_other_names(other, theirs)]))
    if fault and not new:
        raise unmatched(int(fault.rows.argmax()))
    return replace(table, names=names, notes=[*table.notes, *other.notes]).beside(new)


def with_lookup(table: Table, other: Table, statement: Join) -> Table:
    """Join a table by `{alt}`. It is kept apart, with an index into it."""
    at = [key.text for key in statement.keys].index(ALT)
    ours = [table.column(key.text, key.span) for key in statement.keys if key.text != ALT]
    rows: ListedRows | MatrixRows
    if margins := _margins(other, statement):
        theirs = [margin for margin, _ in margins]
        (zones, step), (alternatives, alternative_step) = margins[1 - at], margins[at]
        labels = alternatives.checked_labels(statement.its_keys[at].span)
        our_groups, count = _matrix_part(ours[0], zones, 1), len(zones.cells)
        rows = MatrixRows(np.arange(count) * step, np.argsort(labels.codes) * alternative_step)
    else:
        other = with_keys(other)
        theirs = [other.column(key.text, key.span) for key in statement.its_keys]
        labels = theirs[at].checked_labels(statement.its_keys[at].span)
        our_groups, their_groups = _groups(ours, theirs[:at] + theirs[at + 1 :], table.height, other.height)
        rows, count = _listed_rows(their_groups, theirs, at, other.name, statement), int(their_groups.max()) + 1
    unmatched = Fault(our_groups < 0, Unmatched(ours, table.locate, other.name, other.notes, statement.span))
    columns = [column for column in other.columns if column not in theirs]
    apart = replace(other, names=_other_names(other, theirs), columns=columns)
    lookup = Lookup(
        apart, statement.span, replace(labels, codes=labels.codes[:0].copy()), rows, count, our_groups, unmatched
    )
    return replace(table, notes=[*table.notes, *other.notes], lookups=[*table.lookups, lookup])


def _listed_rows(groups: np.ndarray, keys: Sequence[Column], at: int, file: str, statement: Join) -> ListedRows:
    """The index of a table whose rows have these `groups`, and whose key number `at` is the alternative."""
    labels, keyed = keys[at].labels, groups >= 0
    if (blank := keyed & (labels.codes < 0)).any():
        message = f"{keys[at].place(int(blank.argmax()))} is missing, so the row belongs to no alternative"
        raise error("missing-value", statement.its_keys[at].span, message, "fill it in, or remove the row")
    if not keyed.any():
        raise error("no-rows", statement.span, f"no row of {file} has all of its keys")
    width = len(labels.texts)
    return ListedRows(*_unique_keys(np.where(keyed, groups * width + labels.codes, -1), keys, statement), width)


def _margins(matrices: Table, statement: Join) -> list[tuple[Column, int]]:
    """If a join is by both sides of a matrix: each key's zones, and the number of rows from one zone to the next."""
    if not matrices.margins:
        return []
    origins, destinations = matrices.margins
    sides = {origins.header: (origins, len(destinations.cells)), destinations.header: (destinations, 1)}
    names = [key.text.casefold() for key in statement.its_keys]
    return [sides[name] for name in names] if sorted(names) == sorted(sides) else []


def _matrix_part(our: Column, zones: Column, step: int) -> np.ndarray:
    """For each of our rows, the position of its zone times `step`. It is -1 if the matrix lacks the zone."""
    our_codes, their_codes = _shared_codes(our.checked(), zones)
    return np.append(np.argsort(their_codes) * step, -1)[our_codes]


def _other_names(table: Table, keys: Sequence[Column]) -> list[str]:
    headers = {key.header for key in keys}
    return [name for name in table.names if name not in headers]


def _groups(
    ours: Sequence[Column], theirs: Sequence[Column], our_height: int, their_height: int
) -> tuple[np.ndarray, np.ndarray]:
    """Number their distinct keys from 0, and give each row of either side its number, or -1."""
    left, right = np.zeros(our_height, np.int64), np.zeros(their_height, np.int64)
    for our, their in zip(ours, theirs, strict=True):
        our_codes, their_codes = _shared_codes(our.checked(), their.blanked(their.failed_formulas()))
        size = int(max(our_codes.max(), their_codes.max())) + 1
        left, right = _renumbered(_combined(left, our_codes, size), _combined(right, their_codes, size))
    return left, right


def _combined(groups: np.ndarray, codes: np.ndarray, size: int) -> np.ndarray:
    if not groups.any():
        return codes
    keys = groups * size
    keys += codes
    return np.where((groups < 0) | (codes < 0), -1, keys) if min(groups.min(), codes.min()) < 0 else keys


def _renumbered(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both sides with the keys of `right` numbered from 0, which keeps the next product small."""
    count = int(max(left.max(), right.max())) + 1
    if count > SPARSEST * (len(left) + len(right)):
        keys = np.unique(right[right >= 0])
        left, right = (np.where(np.isin(side, keys), np.searchsorted(keys, side), -1) for side in (left, right))
        return left, right
    seen = np.zeros(count + 1, bool)
    seen[right] = True
    seen[-1] = False  # the place of -1
    if seen[:-1].all():
        return left, right
    numbers = np.where(seen, np.cumsum(seen) - 1, -1)
    return numbers[left], numbers[right]


def _unique_keys(keys: np.ndarray, columns: Sequence[Column], statement: Join) -> tuple[np.ndarray, np.ndarray]:
    """The keys other than -1 in rising order, and the row of each. It is an error if two rows have the same."""
    if (count := int(keys.max()) + 1) <= SPARSEST * len(keys):
        rows = np.full(count + 1, -1)
        rows[keys] = np.arange(len(keys))
        found = np.flatnonzero(rows[:-1] >= 0)
        if len(found) == np.count_nonzero(keys >= 0):
            return found, rows[:-1] if len(found) == count else rows[found]
    rows = np.flatnonzero(keys >= 0)
    rows = rows[np.argsort(keys[rows], kind="stable")]
    if len(repeats := np.flatnonzero(np.diff(keys[rows]) == 0)):
        at = repeats[rows[repeats + 1].argmin()]
        first, second = int(rows[at]), int(rows[at + 1])
        places = f"{columns[0].place(first)} and {columns[0].place(second)}"
        fix = "remove one of the rows, or add the column that tells them apart after `by`"
        if not statement.by_alternative:
            fix += "; if the rows are alternatives, add `{alt} = COLUMN` there"
        raise error("repeated-key", statement.span, f"two rows have {_key(columns, second)}: see {places}", fix)
    return keys[rows], rows


def _shared_codes(our: Column, their: Column) -> tuple[np.ndarray, np.ndarray]:
    """Both sides' labels in one numbering. Two columns of numbers match by number, whatever their value labels."""
    if our.cells.dtype.is_numeric() and their.cells.dtype.is_numeric():
        our, their = (replace(side, value_labels={}) if side.value_labels else side for side in (our, their))
    mine, theirs = our.labels.texts, their.labels.texts
    if isinstance(mine, NumberTexts) and isinstance(theirs, NumberTexts) and mine.numbers.dtype == theirs.numbers.dtype:
        places = np.where(np.isin(mine.numbers, theirs.numbers), np.searchsorted(theirs.numbers, mine.numbers), -1)
        return np.append(places, -1)[our.labels.codes], their.labels.codes.astype(np.int64)
    if their.value_labels:
        return our.labels.codes.astype(np.int64), their.labels.positions_in(our.labels.texts)
    return our.labels.positions_in(their.labels.texts), their.labels.codes.astype(np.int64)


def _key(columns: Sequence[Column], row: int) -> str:
    return " and ".join(f"`{key.header}` = {key.labels.texts[key.labels.codes[row]]}" for key in columns)


def _agree(new: Column, old: Column) -> bool:
    """Whether both files hold the same column, so that it does not matter which is meant."""
    return new.header == old.header and not new.fault and new.typed_cells().equals(old.typed_cells())
