"""A design as it was read from a file, before it is matched with the model's space."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.dsl.definitions import answer_columns, overlap
from choicelang.dsl.diagnostics import Diagnostic, error, listed, warning
from choicelang.dsl.labels import is_number, label_order
from choicelang.dsl.model import ALT, CheckedModel
from choicelang.experiments.design.space import (
    DesignSpace,
    alternative_key,
    explaining_columns,
    space_of,
    written_levels,
)
from choicelang.experiments.simulation.design import listed_alternatives

Columns = dict[str, list[str]]  # by header, with each cell as a label
Place = tuple[str, str | None]  # a column, and in long layout the alternative


class Imported(NamedTuple):
    """The block of each task, and each cell's value in each task. `labels` are the alternatives, in long layout."""

    name: str
    blocks: list[str]
    cells: dict[Place, list[str]]
    labels: Sequence[str] = ()
    warnings: Sequence[Diagnostic] = ()

    def space(self, model: CheckedModel) -> DesignSpace:
        """The model's levels, with any further numbers that the design has."""
        written = written_levels(model)
        levels = dict(written)
        for (column, _), values in self.cells.items():
            new = sorted(set(values) - {"", *levels.get(column, ())}, key=label_order)
            if new and column in written and not all(map(is_number, [*new, *written[column]])):
                message = f"{self.name} has `{new[0]}` in `{column}`, whose levels are {listed(written[column])}"
                raise error("bad-design", None, message, "mend the file, or add the level")
            if new:
                levels[column] = [*levels.get(column, ()), *new]
        return space_of(model, levels, self.labels)

    def off_levels(self, model: CheckedModel, space: DesignSpace) -> list[Diagnostic]:
        written, used = written_levels(model), {cell.column for cell in space.cells}
        for (column, _), values in self.cells.items():
            if column in used and (new := sorted(set(values) - {"", *written.get(column, values)}, key=label_order)):
                message = f"{self.name} has {listed(new)} in `{column}`, whose levels are {listed(written[column])}"
                return [warning("design-levels", None, message, "check that the file holds values, not level numbers")]
        return []

    def tasks(self, space: DesignSpace) -> tuple[Integers, list[Integers]]:
        """The tasks, and those of each block. A column with a single level need not be in the file."""
        tasks = np.empty((len(self.blocks), len(space.cells)), np.int64)
        for at, cell in enumerate(space.cells):
            label = space.labels[cell.alternative] if space.key and cell.alternative is not None else None
            values, texts = self.cells.get((cell.column, label)), space.attributes[cell.attribute].texts
            where = f"`{cell.column}`" + (f" of `{label}`" if label else "")
            if values is None and len(cell.levels) > 1:
                raise error(
                    "bad-design", None, f"{self.name} has no {where}", "a design sets every column with `levels`"
                )
            if values and "" in values and len(cell.levels) > 1:
                raise error("bad-design", None, f"{self.name} has no value of {where} in task {values.index('') + 1}")
            positions = {text: level for level, text in enumerate(texts)} | {"": cell.levels[0]}
            tasks[:, at] = [positions[value] for value in values or [""]]
        if "" in self.blocks and any(self.blocks):
            raise error("bad-design", None, f"{self.name} has no block for task {self.blocks.index('') + 1}")
        owners = np.array(self.blocks)
        return tasks, [np.flatnonzero(owners == block) for block in sorted(set(self.blocks), key=label_order)]


def own_columns(model: CheckedModel, columns: Columns) -> Columns:
    """The columns that the model reads as attributes, under the model's spelling of their names."""
    labels = listed_alternatives(model) or [ALT]
    names = [
        *written_levels(model),
        *(name.replace(ALT, one) for name in sorted(explaining_columns(model)) for one in labels),
    ]
    others = {*answer_columns(model), *written_levels(model, each_person=True), alternative_key(model) or ALT}
    spellings = {name.casefold(): name for name in names if not overlap([name], others)}
    return {spellings[header.casefold()]: cells for header, cells in columns.items() if header.casefold() in spellings}


def column_named(columns: Columns, *names: str) -> list[str] | None:
    """The first of these columns that there is, in any letter case."""
    by_folded = {header.casefold(): cells for header, cells in columns.items()}
    return next((by_folded[name.casefold()] for name in names if name.casefold() in by_folded), None)


def from_rows(
    model: CheckedModel, name: str, tasks: Sequence[tuple[str, ...]], labels: Sequence[str], values: Columns
) -> Imported:
    """From a row for each alternative. A task's key begins with its block, and `values` are by the model's names."""
    known = listed_alternatives(model) or sorted(set(labels), key=label_order)
    if unknown := sorted(set(labels) - set(known), key=label_order):
        raise error("bad-design", None, f"{name} has the alternative `{unknown[0]}`, and the model has {listed(known)}")
    order = {task: at for at, task in enumerate(dict.fromkeys(tasks))}
    if len(set(zip(tasks, labels, strict=True))) < len(tasks):
        raise error(
            "bad-design", None, f"{name} has the same alternative twice in a task", "number its blocks and tasks"
        )
    cells: dict[Place, list[str]] = {}
    long = bool(alternative_key(model))
    for template, column in values.items():
        for task, label, value in zip(tasks, labels, column, strict=True):
            place = (template, label) if long else (template.replace(ALT, label), None)
            if value:
                cells.setdefault(place, [""] * len(order))[order[task]] = value
    return Imported(name, [task[0] for task in order], cells, known)
