"""`join ... by {alt}`: a table of alternatives, which stays apart from the main table and is looked up from it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from choicelang.dsl.diagnostics import Span
from choicelang.frozen import frozen
from choicelang.runtime.data.tables.column import Fault
from choicelang.runtime.data.tables.labels import Labels

if TYPE_CHECKING:
    from choicelang.runtime.data.tables.table import Table


@frozen(eq=False)
class ListedRows:
    """Finds the rows of a table that may lack some. A key is a group times `width`, plus an alternative."""

    keys: np.ndarray  # in rising order
    rows: np.ndarray  # for each key
    width: int

    def __call__(self, groups: np.ndarray, alternatives: np.ndarray) -> np.ndarray:
        wanted = groups * self.width + alternatives
        if self.keys[-1] == len(self.keys) - 1:  # none is skipped
            at = wanted.clip(0, len(self.keys) - 1)
        else:
            at = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == wanted, self.rows[at], -1)


@frozen(eq=False)
class MatrixRows:
    """Finds the rows of a matrix's table, each the sum of a group's part and an alternative's."""

    by_group: np.ndarray
    by_alternative: np.ndarray

    def __call__(self, groups: np.ndarray, alternatives: np.ndarray) -> np.ndarray:
        return self.by_group[groups] + self.by_alternative[alternatives]


@frozen(eq=False)
class Lookup:
    """A joined `table` with a row for each group and alternative. A group is one value of the other keys.

    Its size is that of the two tables, never that of tasks times alternatives.
    """

    table: "Table"  # without its keys
    span: Span  # of the `join`
    alternatives: Labels  # the values of the `{alt}` key
    rows: ListedRows | MatrixRows
    n_groups: int
    groups: np.ndarray  # for each row of the main table, or -1 where it is `unmatched`
    unmatched: Fault

    @property
    def is_complete(self) -> bool:
        """Whether every group has a row for every alternative."""
        return isinstance(self.rows, MatrixRows) or len(self.rows.keys) == self.n_groups * self.rows.width

    def find(self, groups: np.ndarray, alternatives: np.ndarray) -> np.ndarray:
        """The row for each group and each position in `alternatives.texts`, broadcast together. -1 is none."""
        return np.where((groups >= 0) & (alternatives >= 0), self.rows(groups, alternatives), -1)

    def take(self, main_rows: np.ndarray) -> "Lookup":
        """The same lookup, from these rows of the main table."""
        return replace(self, groups=self.groups[main_rows], unmatched=self.unmatched.take(main_rows))
