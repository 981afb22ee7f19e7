"""Sorting a table's rows into people, their tasks, and the alternatives of each task."""

import math
from functools import cached_property

import numpy as np

from choicelang.compiler.graph.interpreter import Integers, Panel
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.dsl.model import CheckedModel
from choicelang.frozen import frozen
from choicelang.runtime.data.key_columns import complete_labels, with_key_columns
from choicelang.runtime.data.tables import Table

MOST_CELLS = 500_000_000  # tasks times the largest choice set
MOST_COMPARED = 1000  # repeated rows, to see whether they are copies
NEARLY_ALL = 0.9  # of the rows: when so many repeat, the columns named do not tell tasks apart


@frozen
class Arrangement:
    """`rows[task, slot]` is a row of the table. A slot that is not `present` repeats its task's first row."""

    panel: Panel
    n_slots: int
    moved: Integers | None = None  # the `rows`, unless they simply count up
    present: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.panel.n_tasks, self.n_slots

    @cached_property
    def rows(self) -> Integers:
        return (np.arange(math.prod(self.shape)) if self.moved is None else self.moved).reshape(self.shape)

    def arranged(self, column: np.ndarray) -> np.ndarray:
        """A value for each row of the table, as [task, slot]."""
        return column.reshape(self.shape) if self.moved is None else column[self.rows]

    def with_empty_slot(self) -> "Arrangement":
        """The same with one more slot in every task, for an outside alternative."""
        present = np.ones(self.shape, bool) if self.present is None else self.present
        rows = np.hstack([self.rows, self.rows[:, :1]])
        return Arrangement(self.panel, self.n_slots + 1, rows, np.pad(present, ((0, 0), (0, 1))))


def arrange_for(model: CheckedModel, table: Table) -> Arrangement:
    """Arrange a table by a model's roles, with room for any outside alternative."""
    arrangement = arrange(table, model.roles)
    return arrangement.with_empty_slot() if model.long and model.has_outside else arrangement


def one_task_each(height: int) -> Arrangement:
    return Arrangement(Panel(np.arange(height + 1)), 1)


def arrange(table: Table, roles: dict[str, syntax.Name]) -> Arrangement:
    """Sort the rows into people, tasks and alternatives. Labels decide the order, so that of the rows does not."""
    present = [role for role in ("person", "task", "alternative") if role in roles]
    if not present:
        return one_task_each(table.height)
    table = with_key_columns(table, roles)
    codes = {role: complete_labels(table, roles[role]).codes for role in present}
    order = None if _is_sorted(list(codes.values())) else _sorting(list(codes.values()))
    changes = {role: _changes(column if order is None else column[order]) for role, column in codes.items()}
    new_task = changes.get("task", np.ones(table.height, bool)) | changes.get("person", False)
    if (repeated := ~(new_task | changes.get("alternative", False))).any():
        raise _repeated(table, roles, np.arange(table.height) if order is None else order, repeated)
    n_tasks = np.count_nonzero(new_task)
    size, spare = divmod(table.height, n_tasks)
    are_alike = not spare and new_task[::size].all()
    first_rows = slice(None, None, size) if are_alike else new_task
    owners = np.flatnonzero(changes["person"][first_rows]) if "person" in changes else np.arange(n_tasks)
    panel = Panel(np.append(owners, n_tasks))
    if are_alike:
        return Arrangement(panel, int(size), order)
    firsts = np.flatnonzero(new_task)
    sizes = np.diff(firsts, append=table.height)
    if len(firsts) * int(sizes.max()) > MOST_CELLS:
        message = f"{len(firsts):,} tasks with up to {sizes.max():,} alternatives are past the limit of {MOST_CELLS:,}"
        raise error("too-many-cells", roles["task"].span, message, "sample the alternatives of the largest tasks")
    slots = np.arange(sizes.max())
    filled = slots < sizes[:, None]
    places = firsts[:, None] + slots * filled
    return Arrangement(panel, len(slots), places if order is None else order[places], filled)


def _changes(codes: Integers) -> np.ndarray:
    return np.concatenate([[True], codes[1:] != codes[:-1]])


def _is_sorted(keys: list[Integers]) -> bool:
    tied = np.ones(len(keys[0]) - 1, bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return False
        tied &= key[1:] == key[:-1]
    return True


def _sorting(keys: list[Integers]) -> Integers:
    """A stable order. With the row in the lowest bits of one number, a plain sort of values finds it, and is fast."""
    sizes, bits = [int(key.max()) + 1 for key in keys], len(keys[0]).bit_length()
    if np.prod(sizes, dtype=float) * 2**bits >= 2**62:
        return np.lexsort(keys[::-1])
    packed = np.ravel_multi_index(keys, sizes) << bits
    packed |= np.arange(len(packed))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def _repeated(table: Table, roles: dict[str, syntax.Name], rows: Integers, repeats: np.ndarray) -> ChoiceError:
    """The error for rows that nothing tells apart. In the order of `rows`, each of `repeats` is like the one before."""
    name = roles.get("alternative", roles["task"])
    first, second = rows[repeats.argmax() - 1], rows[repeats.argmax()]
    labels = table.labels(name.text)
    label = labels.texts[labels.codes[second]]
    places = f"{table.place(first)} and {table.place(second)}"
    fix = _fix_for_repeats(table, roles, rows, repeats)
    if "alternative" not in roles:
        return error("repeated-task", name.span, f"the task `{label}` has more than one row: see {places}", fix)
    message = f"the alternative `{label}` is in one task twice: see {places}"
    return error("repeated-alternative", name.span, message, fix)


def _fix_for_repeats(table: Table, roles: dict[str, syntax.Name], rows: Integers, repeats: np.ndarray) -> str:
    """The cause shows in how many rows repeat, and in whether they are copies."""
    later = np.flatnonzero(repeats)
    pairs = rows[later[:MOST_COMPARED] - 1], rows[later[:MOST_COMPARED]]
    if all(column.cells.gather(pairs[0]).equals(column.cells.gather(pairs[1])) for column in table.columns):
        return f"remove the extra row{'s' * (len(later) > 1)}: {len(later):,} repeat all that the model reads"
    share = (repeats | np.append(repeats[1:], False)).mean()
    if share >= NEARLY_ALL:
        if "person" in roles:
            fix = "name with `task` a column that differs between all of a person's tasks"
        else:
            fix = "if task numbers restart for each person, add `person COLUMN`"
        long = "if the rows of a task are its alternatives, add `alternative COLUMN`; "
        return fix if "alternative" in roles else long + fix
    if "alternative" not in roles:
        return "correct one of the rows, or remove the `task` line, which wide data do not need"
    fix = "name with `alternative` a column that numbers the rows of a task"
    return f"correct one of the rows; or if a task may offer it twice, {fix}, and use this one with `per`"
