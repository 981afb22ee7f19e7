"""What a design can vary: the attributes, the cells of a task that hold them, and the levels of each.

Tasks are arrays of integers [task, cell], each the position of a value among those of the cell's attribute.
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from choicelang.compiler.graph.interpreter import Integers
from choicelang.dsl import syntax
from choicelang.dsl.definitions import answer_columns, names_in, overlap
from choicelang.dsl.diagnostics import error
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT, CheckedModel, without_alt
from choicelang.experiments.simulation.design import level_columns, listed_alternatives, values_of
from choicelang.frozen import frozen
from choicelang.runtime.data.tables.cells import typed

MOST_ALTERNATIVES = 32
MOST_CELLS = 1_000
MOST_VALUES = 200  # of one attribute


@frozen(eq=False)
class DesignAttribute:
    """`template` is how the model names it, such as `cost_{alt}`. `values` are those of all its cells."""

    name: str
    template: str
    values: pl.Series

    @cached_property
    def texts(self) -> list[str]:
        return texts_of(self.values)


@frozen
class Cell:
    """One attribute of one alternative or, with no `alternative`, of the whole task."""

    column: str
    attribute: int
    alternative: int | None
    levels: tuple[int, ...]


@frozen(eq=False)
class DesignSpace:
    """`codes` are how the data write each of the `labels`. In long layout, `key` is the column that holds them."""

    labels: tuple[str, ...]
    codes: tuple[str, ...]
    outside: int | None
    key: str | None
    attributes: tuple[DesignAttribute, ...]
    cells: tuple[Cell, ...]

    @cached_property
    def allowed(self) -> np.ndarray:
        """Whether each cell may take each value."""
        allowed = np.zeros((len(self.cells), max(len(one.values) for one in self.attributes)), bool)
        for at, cell in enumerate(self.cells):
            allowed[at, cell.levels] = True
        return allowed

    @cached_property
    def sizes(self) -> Integers:
        """How many values the attribute of each cell has."""
        return np.array([len(self.attributes[cell.attribute].values) for cell in self.cells])

    @property
    def first_task(self) -> Integers:
        return np.array([cell.levels[0] for cell in self.cells])

    def profile(self, alternative: int) -> dict[int, int]:
        """The cell of each attribute that an alternative has."""
        return {cell.attribute: at for at, cell in enumerate(self.cells) if cell.alternative == alternative}

    def is_fixed(self, alternative: int) -> bool:
        """Whether an alternative is the same in every task, as an opt-out or a status quo is."""
        return all(len(self.cells[at].levels) == 1 for at in self.profile(alternative).values())

    @cached_property
    def compared(self) -> dict[int, list[int]]:
        """For each attribute that several alternatives have, its cells. Fixed alternatives are left out."""
        found: dict[int, list[int]] = {}
        for alternative in range(len(self.labels)):
            for attribute, at in () if self.is_fixed(alternative) else self.profile(alternative).items():
                found.setdefault(attribute, []).append(at)
        return {attribute: cells for attribute, cells in sorted(found.items()) if len(cells) > 1}

    def varying(self, tasks: Integers) -> np.ndarray:
        """Whether each of the `compared` attributes differs between the alternatives, as [task, attribute]."""
        differs = [(tasks[:, cells] != tasks[:, cells[:1]]).any(axis=1) for cells in self.compared.values()]
        return np.array(differs, bool).reshape(-1, len(tasks)).T

    def random_tasks(self, count: int, random: np.random.Generator) -> Integers:
        """Tasks in which each cell takes its levels equally often, as far as the count allows."""
        columns = [random.permutation(np.resize(random.permutation(cell.levels), count)) for cell in self.cells]
        return np.stack(columns, axis=1)

    def combinations(self, cells: Sequence[int]) -> Integers:
        """A task for each combination of some cells' levels. The other cells are at their first."""
        grids = np.meshgrid(*(self.cells[at].levels for at in cells), indexing="ij")
        tasks = np.tile(self.first_task, (math.prod(len(self.cells[at].levels) for at in cells), 1))
        for at, grid in zip(cells, grids, strict=True):
            tasks[:, at] = grid.ravel()
        return tasks

    def counts(self, tasks: Integers) -> Integers:
        """How often each cell takes each value."""
        places = np.arange(len(self.cells)) * self.allowed.shape[1] + tasks
        return np.bincount(places.ravel(), minlength=self.allowed.size).reshape(self.allowed.shape)

    def imbalance(self, tasks: Integers) -> int:
        """How many cells would have to change for each column to show its levels equally often, to within one."""
        counts, shares = self.counts(tasks), len(tasks) / self.allowed.sum(axis=1, keepdims=True)
        too_many = (counts - np.ceil(shares)).clip(min=0).sum(axis=1)
        too_few = ((np.floor(shares) - counts).clip(min=0) * self.allowed).sum(axis=1)
        return int(np.maximum(too_many, too_few).sum())

    def frame(self, tasks: Integers, each: Mapping[str, pl.Series]) -> pl.DataFrame:
        """The tasks in the model's layout, after some columns that have a value for `each` task."""
        if not self.key:
            cells = {
                cell.column: self.attributes[cell.attribute].values.gather(tasks[:, at])
                for at, cell in enumerate(self.cells)
            }
            return pl.DataFrame({**each, **cells})
        inside = [at for at in range(len(self.labels)) if at != self.outside]
        task, row = np.divmod(np.arange(len(tasks) * len(inside)), len(inside))
        columns = {name: values.gather(task) for name, values in each.items()}
        columns[self.key] = typed(pl.Series([self.codes[at] for at in inside])).gather(row)
        profiles = [self.profile(at) for at in inside]
        for number, attribute in enumerate(self.attributes):
            places = np.array([profile.get(number, -1) for profile in profiles])[row]
            blank = len(attribute.values)  # for an alternative that lacks the attribute
            values = attribute.values.extend_constant(None, 1)
            columns[attribute.name] = values.gather(np.where(places < 0, blank, tasks[task, places]))
        return pl.DataFrame(columns)

    def keeping(self, cells: Collection[int]) -> "DesignSpace":
        """The space with only some of its cells, and only the values that those take."""
        kept = [self.cells[at] for at in sorted(cells)]
        attributes: list[DesignAttribute] = []
        new_cells: list[Cell] = []
        for number, attribute in enumerate(self.attributes):
            own = [cell for cell in kept if cell.attribute == number]
            used = sorted({level for cell in own for level in cell.levels})
            for cell in own:
                new_cells.append(replace(cell, attribute=len(attributes), levels=tuple(map(used.index, cell.levels))))
            attributes += [replace(attribute, values=attribute.values.gather(used))] * bool(own)
        return replace(self, attributes=tuple(attributes), cells=tuple(new_cells))


def texts_of(values: pl.Series) -> list[str]:
    """Values as labels, so that `1.0` and `1` are the same. A missing one is blank."""
    return [label_text(text or "") for text in values.cast(pl.String)]


def written_levels(model: CheckedModel, each_person: bool = False) -> dict[str, list[str]]:
    """The values that `levels` lines give each column of a task or, with `each_person`, of a person."""
    answers = answer_columns(model)
    lines = {name: line for name, line in level_columns(model).items() if not overlap([name], answers)}
    values = {line: texts_of(values_of(model, line)) for line in dict.fromkeys(lines.values())}
    return {name: list(dict.fromkeys(values[line])) for name, line in lines.items() if line.each_person == each_person}


def explaining_columns(model: CheckedModel) -> set[str]:
    """The names that the choice probabilities and the `require` lines read. They may hold `{alt}`."""
    block = model.choices[0]
    parts = [block.when, block.rule, *block.body, model.formulas.get("membership"), *model.requires]
    indexes = {node.index.text for one in model.statements for node in syntax.walk(one) if isinstance(node, syntax.Per)}
    parts += [model.lets[name].value for name in indexes if name in model.lets]
    return {name.text for name in names_in(model, parts)} | indexes


def alternative_key(model: CheckedModel) -> str | None:
    """The column of alternatives, if a design for this model has a row for each."""
    if role := model.roles.get("alternative"):
        return "alternative" if isinstance(role, syntax.RowInTask) else role.text
    pairs = (pair for join in model.alternative_joins for pair in zip(join.keys, join.its_keys, strict=True))
    return next((its.text for key, its in pairs if key.text == ALT), None)


def space_of(model: CheckedModel, levels: Mapping[str, Sequence[str]], labels: Sequence[str] = ()) -> DesignSpace:
    """The space in which each column takes its `levels`. `labels` serve if the model lists no alternatives."""
    block, key = model.choices[0], alternative_key(model)
    codes = listed_alternatives(model, codes=True) or list(labels)
    labels = listed_alternatives(model) or list(labels)
    if not labels:
        fix = "list them in the block, as in `alternatives 1..3`"
        raise error("cannot-design", block.span, "a design needs to know the alternatives", fix)
    outside = label_text(block.outside.text) if block.outside else None
    if outside and outside not in labels:
        labels, codes = [*labels, outside], [*codes, outside]
    inside = {label: at for at, label in enumerate(labels) if label != outside}
    if not levels:
        fix = "give each attribute its values, as in `levels cost_{alt} = [2, 4, 6]`"
        raise error("cannot-design", block.span, "the model has no `levels` for a design to choose from", fix)

    templates = sorted(name for name in model.mentioned() if ALT in name)
    members: dict[str, list[tuple[str, int | None]]] = {}
    for column in levels:
        template, label = (column, None) if key else _attribute_of(column, labels, templates)
        if key:
            members[column] = [(column, at) for at in inside.values()]
        elif label != outside or label is None:
            members.setdefault(template, []).append((column, inside[label] if label else None))
    attributes: list[DesignAttribute] = []
    cells: list[Cell] = []
    for template, own in members.items():
        texts = list(dict.fromkeys(text for column, _ in own for text in levels[column]))
        for column, alternative in sorted(own, key=lambda member: member[1] or 0):
            cells.append(Cell(column, len(attributes), alternative, tuple(map(texts.index, levels[column]))))
        name = without_alt(template)
        taken = name in levels and name != template or any(name == one.name for one in attributes)
        attributes.append(DesignAttribute(template if taken else name, template, typed(pl.Series(texts))))
        _limit(len(texts), MOST_VALUES, f"values of `{name}`")
    _limit(len(labels), MOST_ALTERNATIVES, "alternatives")
    _limit(len(cells), MOST_CELLS, "cells in a task")
    place = labels.index(outside) if outside else None
    return DesignSpace(tuple(labels), tuple(codes), place, key, tuple(attributes), tuple(cells))


def _attribute_of(column: str, labels: Sequence[str], templates: Sequence[str]) -> tuple[str, str | None]:
    """A wide column's name with `{alt}` in place of a label, and that label: `cost_{alt}` and `bus` for `cost_bus`."""
    for template in templates:
        for label in labels:
            if template.replace(ALT, label) == column:
                return template, label
    for label in sorted(labels, key=len, reverse=True):
        template = re.sub(rf"(?<=[._]){re.escape(label)}$|^{re.escape(label)}(?=[._])", ALT, column, count=1)
        if template != column:
            return template, label
    return column, None


def _limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise error("cannot-design", None, f"a design can have at most {most:,} {what}, and this has {count:,}")
