"""The columns that are made for `task A, B`, and for a `task` whose alternatives have no labels."""

from collections.abc import Mapping, Sequence

import numpy as np

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.tables import Labels, Table


def with_key_columns(table: Table, roles: Mapping[str, syntax.Name]) -> Table:
    """The table with a column for each role that names none of its own. One that it has already is left alone."""
    task, alternative = roles.get("task"), roles.get("alternative")
    if isinstance(task, syntax.JointKey) and not table.find(task.text):
        table = table.with_columns({task.text: _combinations(table, task.columns) + 1})
    if isinstance(alternative, syntax.RowInTask) and not table.find(alternative.text):
        tasks = _combinations(table, [roles[role] for role in ("person", "task") if role in roles])
        order = np.argsort(tasks, kind="stable")
        sizes = np.bincount(tasks)
        places = np.empty(table.height, np.int64)
        places[order] = np.arange(table.height) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        table = table.with_columns({alternative.text: places + 1})
    return table


def made_columns(roles: Mapping[str, syntax.Name]) -> list[str]:
    """The names of the columns that `with_key_columns` adds."""
    return [name.text for name in roles.values() if isinstance(name, syntax.JointKey | syntax.RowInTask)]


def written_columns(role: syntax.Name) -> tuple[syntax.Name, ...]:
    """The columns that the model names for a role: several for `task A, B`, and else one."""
    return role.columns if isinstance(role, syntax.JointKey) else (role,)


def complete_labels(table: Table, name: syntax.Name) -> Labels:
    """A column's labels, or an error if a row has none."""
    labels = table.labels(name.text, name.span)
    if labels.codes.min() < 0:
        message = f"a value is missing at {table.place(int(labels.codes.argmin()), name.text)}"
        raise error("missing-value", name.span, message, f"fill it in, or add `keep not missing({name.text})`")
    return labels


def _combinations(table: Table, columns: Sequence[syntax.Name]) -> np.ndarray:
    """Number the combinations of labels from 0, in the order of the first column, then of the second, and so on."""
    numbers = np.zeros(table.height, np.int64)
    for column in columns:
        codes = complete_labels(table, column).codes
        numbers = np.unique(numbers * (int(codes.max()) + 1) + codes, return_inverse=True)[1]
    return numbers
