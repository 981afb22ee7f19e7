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
class Lookup:
    """A joined `table` with a row for each group and alternative. A group is one value of the other keys.

    Its size is that of the two tables, never that of tasks times alternatives.
    """

    table: "Table"  # without its keys
    span: Span  # of the `join`
    alternatives: Labels  # the `{alt}` key in each row of the `table`
    keys: np.ndarray  # in rising order: a group times the number of alternatives, plus an alternative
    rows: np.ndarray  # of the `table`, for each of the `keys`
    groups: np.ndarray  # for each row of the main table, or -1 where it is `unmatched`
    unmatched: Fault

    def find(self, main_rows: np.ndarray, alternatives: np.ndarray) -> np.ndarray:
        """The row for each main row and each position in `alternatives.texts`, broadcast together. -1 is none."""
        groups = self.groups[main_rows]
        wanted = groups * len(self.alternatives.texts) + alternatives
        at = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        return np.where((self.keys[at] == wanted) & (groups >= 0) & (alternatives >= 0), self.rows[at], -1)

    def take(self, main_rows: np.ndarray) -> "Lookup":
        """The same lookup, from these rows of the main table."""
        return replace(self, groups=self.groups[main_rows], unmatched=self.unmatched.take(main_rows))
