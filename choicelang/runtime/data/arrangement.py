"""Sorting a table's rows into people, their tasks, and the alternatives of each task."""

from dataclasses import dataclass

import numpy as np

from choicelang.compiler.graph.interpreter import Integers, Panel
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.runtime.data.tables import Labels, Table

MOST_CELLS = 500_000_000  # tasks times the largest choice set


@dataclass(frozen=True)
class Arrangement:
    """`rows[task, slot]` is a row of the table. A slot that is not `present` repeats its task's first row."""

    panel: Panel
    rows: Integers
    present: np.ndarray | None = None
    in_order: bool = False  # whether `rows` simply counts up


def one_task_each(height: int) -> Arrangement:
    return Arrangement(Panel(np.arange(height + 1)), np.arange(height)[:, None], in_order=True)


def arrange(table: Table, roles: dict[str, syntax.Name]) -> Arrangement:
    """Labels decide the order, so that the order of the rows does not."""
    present = [role for role in ("person", "task", "alternative") if role in roles]
    if not present:
        return one_task_each(table.height)
    codes = {role: complete_labels(table, roles[role]).codes for role in present}
    order = None if _is_sorted(list(codes.values())) else _sorting(list(codes.values()))
    changes = {role: _changes(column if order is None else column[order]) for role, column in codes.items()}
    rows = np.arange(table.height) if order is None else order
    new_task = changes.get("task", np.ones(table.height, bool)) | changes.get("person", False)
    if (repeated := ~(new_task | changes.get("alternative", False))).any():
        raise _repeated(table, roles, rows[repeated.argmax() - 1], rows[repeated.argmax()])
    firsts = np.flatnonzero(new_task)
    owners = np.flatnonzero(changes["person"][firsts]) if "person" in changes else np.arange(len(firsts))
    panel, sizes = Panel(np.append(owners, len(firsts))), np.diff(firsts, append=table.height)
    if sizes.min() == sizes.max():
        return Arrangement(panel, rows.reshape(len(firsts), -1), in_order=order is None)
    if len(firsts) * int(sizes.max()) > MOST_CELLS:
        message = f"{len(firsts):,} tasks with up to {sizes.max():,} alternatives are past the limit of {MOST_CELLS:,}"
        raise error("too-many-cells", roles["task"].span, message, "sample the alternatives of the largest tasks")
    slots = np.arange(sizes.max())
    filled = slots < sizes[:, None]
    return Arrangement(panel, rows[firsts[:, None] + slots * filled], filled)


def complete_labels(table: Table, name: syntax.Name) -> Labels:
    labels = table.labels(name.text, name.span)
    if labels.codes.min() < 0:
        message = f"a value is missing at {table.place(int(labels.codes.argmin()), name.text)}"
        raise error("missing-value", name.span, message, f"fill it in, or add `keep not missing({name.text})`")
    return labels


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


def _repeated(table: Table, roles: dict[str, syntax.Name], first: int, second: int) -> ChoiceError:
    name = roles.get("alternative", roles["task"])
    labels = table.labels(name.text)
    label, places = labels.texts[labels.codes[second]], f"{table.place(first)} and {table.place(second)}"
    if "alternative" not in roles:
        fix = "if the rows of a task are its alternatives, add `alternative COLUMN`"
        return error("repeated-task", name.span, f"the task `{label}` has more than one row: see {places}", fix)
    fix = (
        "remove the extra row" if "person" in roles else "if task numbers restart for each person, add `person COLUMN`"
    )
    return error(
        "repeated-alternative", name.span, f"the alternative `{label}` is in one task twice: see {places}", fix
    )
