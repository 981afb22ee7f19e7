"""Reading a design that exists: one of ours, or one from Ngene, Sawtooth or idefix."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.dsl import syntax
from choicelang.dsl.definitions import answer_columns, names_in, overlap
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, error, listed, warning
from choicelang.dsl.labels import is_number, label_order
from choicelang.dsl.model import ALT, CheckedModel
from choicelang.experiments.design.problem import MOST_TASKS
from choicelang.experiments.design.space import DesignSpace, alternative_key, space_of, texts_of, written_levels
from choicelang.experiments.simulation.design import listed_alternatives
from choicelang.runtime.data.key_columns import written_columns
from choicelang.runtime.data.tables import Wanted, load_table

Columns = dict[str, list[str]]  # by header, with each cell as a label
Place = tuple[str, str | None]  # a column, and in long layout the alternative

MARKERS = ("block", "task", "version", "concept", "design", "choice situation")  # by which the header row is found
IDEFIX_ROW = re.compile(r"set(\d+)\.alt(\d+)")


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
        owners = np.array(self.blocks)
        return tasks, [np.flatnonzero(owners == block) for block in sorted(set(self.blocks), key=label_order)]


def import_design(model: CheckedModel, data: object) -> Imported:
    """Read a file or frame. Its headers tell which program made it."""
    headers = load_table([], Wanted(model.mentioned() | set(MARKERS)), data).names
    table = load_table([], Wanted(frozenset(headers)), data)
    columns = {one.header: texts_of(one.checked().typed_cells()) for one in table.columns}
    folded = [header.casefold().replace(".", " ") for header in columns]
    key = alternative_key(model)
    if "choice situation" in folded:
        found = _ngene(model, table.name, columns, list(columns)[folded.index("choice situation")])
    elif folded[:3] == ["version", "task", "concept"] and not (
        key and key.casefold() == "concept" and _own(model, columns)
    ):
        found = _sawtooth(model, table.name, columns)
    elif columns and IDEFIX_ROW.fullmatch(next(iter(columns.values()))[0]):
        found = _idefix(model, table.name, columns)
    else:
        found = _plain(model, table.name, columns)
    if not found.cells:
        message = f"{table.name} has none of the model's attributes: its columns are {listed(headers)}"
        raise error("bad-design", None, message, "name them as the model does")
    if len(found.blocks) > MOST_TASKS:
        raise error(
            "bad-design", None, f"{table.name} has {len(found.blocks):,} tasks, and the limit is {MOST_TASKS:,}"
        )
    return found


def _own(model: CheckedModel, columns: Columns) -> Columns:
    """The columns that the model reads as attributes, under the model's spelling of their names."""
    block = model.choices[0]
    read = {name.text for name in names_in(model, [block.when, block.rule, *block.body, *model.requires])}
    read |= {node.index.text for one in model.statements for node in syntax.walk(one) if isinstance(node, syntax.Per)}
    labels = listed_alternatives(model)
    names = [*written_levels(model), *(name.replace(ALT, label) for name in sorted(read) for label in labels or [ALT])]
    others = {*answer_columns(model), *written_levels(model, each_person=True), alternative_key(model) or ALT}
    spellings = {name.casefold(): name for name in names if not overlap([name], others)}
    return {spellings[header.casefold()]: cells for header, cells in columns.items() if header.casefold() in spellings}


def _column(columns: Columns, *names: str) -> list[str] | None:
    """The first of these columns that there is, in any letter case."""
    by_folded = {header.casefold(): cells for header, cells in columns.items()}
    return next((by_folded[name.casefold()] for name in names if name.casefold() in by_folded), None)


def _plain(model: CheckedModel, name: str, columns: Columns) -> Imported:
    """The model's own layout, with `block` and `task`."""
    own, key, height = _own(model, columns), alternative_key(model), len(next(iter(columns.values()), ()))
    person = [model.roles["person"].text] if "person" in model.roles else []
    blocks = _column(columns, "block", "version", *person) or ["1"] * height
    if not key:
        return Imported(name, blocks, {(column, None): cells for column, cells in own.items()})
    role = model.roles.get("task")
    keys = [found for one in (written_columns(role) if role else ()) if (found := _column(columns, one.text))]
    if not (keys := keys or list(filter(None, [_column(columns, "task")]))):
        raise error("bad-design", None, f"{name} has no column `task`, to say which rows are one task")
    tasks = list(zip(blocks, *keys, strict=True))
    codes = dict(zip(listed_alternatives(model, codes=True), listed_alternatives(model), strict=True))
    if not (written := _column(columns, key)):
        counters = defaultdict[tuple[str, ...], Iterator[int]](lambda: itertools.count(1))
        places = [next(counters[task]) for task in tasks]
        written = [[*codes, str(place)][min(place - 1, len(codes))] for place in places]
    return _from_rows(model, name, tasks, [codes.get(code, code) for code in written], own)


def _from_rows(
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


def _ngene(model: CheckedModel, name: str, columns: Columns, situation: str) -> Imported:
    """A row for each task, with columns such as `alt1.cost`. The syntax that made the design follows the rows."""
    count = next((at for at, cell in enumerate(columns[situation]) if not is_number(cell)), len(columns[situation]))
    designs, blocks = (_column(columns, header) or ["1"] * count for header in ("design", "block"))
    if len(set(designs[:count])) > 1:
        raise error("bad-design", None, f"{name} holds several designs", "keep the rows of one `Design`")
    parts = {header: header.partition(".")[::2] for header in columns if "." in header and header != situation}
    theirs, ours = list(dict.fromkeys(label for label, _ in parts.values())), listed_alternatives(model)
    by_name = {label.casefold(): label for label in ours}
    if not all(label.casefold() in by_name for label in theirs) and ours:
        if len(theirs) > len(ours) or any(label.casefold() in by_name for label in theirs):
            message = f"{name} has the alternatives {listed(theirs)}, and the model has {listed(ours)}"
            raise error(
                "bad-design", None, message, "give them the same names, or wholly different ones in the same order"
            )
        by_name = {label.casefold(): own for label, own in zip(theirs, ours, strict=False)}
    named: Columns = {}
    cells: dict[Place, list[str]] = {}
    for header, (their_label, attribute) in parts.items():
        label = by_name.get(their_label.casefold(), their_label)
        spellings = [f"{attribute}_{label}", f"{attribute}.{label}", f"{label}.{attribute}", f"{label}_{attribute}"]
        named = _own(model, dict.fromkeys([*spellings, f"{attribute}{label}", attribute], columns[header][:count]))
        for column, values in list(named.items())[:1]:
            levels = written_levels(model).get(column, [])
            if levels and not any(
                map(is_number, levels)
            ):  # Ngene has only numbers, so they stand for the texts in order.
                values = _by_number(
                    name, header, values, levels, _first_number(columns, parts, attribute, count, levels)
                )
            cells[column, label if alternative_key(model) else None] = values
    return Imported(name, blocks[:count], cells, ours or theirs)


def _first_number(
    columns: Columns, parts: Mapping[str, tuple[str, str]], attribute: str, count: int, levels: list[str]
) -> int:
    """Whether an attribute's levels are numbered from 0, as is Ngene's habit, or from 1."""
    seen = {value for header, (_, own) in parts.items() if own == attribute for value in columns[header][:count]}
    return int("0" not in seen and str(len(levels)) in seen)


def _by_number(name: str, header: str, numbers: Sequence[str], levels: Sequence[str], first: int) -> list[str]:
    values = {str(number): level for number, level in enumerate(levels, first)} | {"": ""}
    if wrong := [number for number in numbers if number not in values]:
        message = f"{name} has `{wrong[0]}` in `{header}`, which should number the levels {listed(levels)} from {first}"
        raise error("bad-design", None, message)
    return [values[number] for number in numbers]


def _attributes(model: CheckedModel, name: str, program: str) -> dict[str, tuple[str, list[str]]]:
    """For each attribute of the alternatives, in the order of the `levels` lines: its template and its levels."""
    if not written_levels(model):
        message = (
            f"{name} is from {program}, which numbers the levels, and the model has no `levels` to say what they are"
        )
        raise error("bad-design", None, message, "add a `levels` line for each attribute, in the same order")
    space = space_of(model, written_levels(model), ["1"])
    found = {}
    for at, attribute in enumerate(space.attributes):
        cells = [cell for cell in space.cells if cell.attribute == at and cell.alternative is not None]
        if cells:
            longest = max(cells, key=lambda cell: len(cell.levels))
            found[attribute.name] = attribute.template, [attribute.texts[level] for level in longest.levels]
    return found


def _labels(model: CheckedModel, numbers: Sequence[str]) -> list[str]:
    """The alternatives that are numbered from 1 in a file."""
    ours = {str(number): label for number, label in enumerate(listed_alternatives(model), 1)}
    return [ours.get(number, number) for number in numbers]


def _sawtooth(model: CheckedModel, name: str, columns: Columns) -> Imported:
    """Version, task, concept and then level numbers, with 0 for an attribute that is not shown."""
    versions = next(iter(columns.values()))
    rows = [at for at, version in enumerate(versions) if version != "0"]
    versions, numbers, concepts, *levels = ([cells[at] for at in rows] for cells in columns.values())
    tasks = list(zip(versions, numbers, strict=True))
    attributes, headers = _attributes(model, name, "Sawtooth"), list(columns)[3:]
    by_folded = {attribute.casefold(): attribute for attribute in attributes}
    named = [by_folded.get(re.sub(r"^att\s*\d+\s*-\s*", "", header.casefold())) for header in headers]
    if set(named) != set(attributes):
        if len(headers) != len(attributes) or any(
            one not in (None, own) for one, own in zip(named, attributes, strict=True)
        ):
            raise _other_attributes(name, headers, attributes)
        named = list(attributes)
    values = {}
    for header, attribute, cells in zip(headers, named, levels, strict=True):
        template, texts = attributes[attribute or ""]
        shown = {task for task, cell in zip(tasks, cells, strict=True) if cell not in ("0", "")}
        # An attribute that a partial profile hides is the same for every concept.
        cells = [
            cell if cell not in ("0", "") else "" if task in shown else "1"
            for task, cell in zip(tasks, cells, strict=True)
        ]
        values[template] = _by_number(name, header, cells, texts, 1)
    found = _from_rows(model, name, tasks, _labels(model, concepts), values)
    if len(rows) < len(columns[list(columns)[0]]):
        message = f"the fixed tasks of {name}, which are its version 0, are left out"
        found = found._replace(
            warnings=[warning("design-fixed-tasks", None, message, "to count them, copy them to each version")]
        )
    return found


def _idefix(model: CheckedModel, name: str, columns: Columns) -> Imported:
    """A design matrix, with rows such as `set1.alt2`. Each attribute is continuous, dummy coded or effects coded."""
    names, *_ = columns.values()
    rows = {at: found for at, text in enumerate(names) if (found := IDEFIX_ROW.fullmatch(text))}
    if wrong := [text for at, text in enumerate(names) if at not in rows and not text.startswith("no.choice")]:
        raise error("bad-design", None, f"{name} has a row `{wrong[0]}`, where idefix writes names such as `set1.alt2`")
    headers = [header for header in list(columns)[1:] if not header.endswith(".cte")]
    attributes, values, waiting = _attributes(model, name, "idefix"), {}, list(headers)
    for number, (template, levels) in enumerate(attributes.values(), 1):
        continuous = (
            waiting[:1] == [f"Var{number}"]
            or not (waiting and waiting[0].startswith("Var"))
            and (
                bool(waiting)
                and {columns[waiting[0]][at] for at in rows} <= set(levels)
                and set(levels) - {"-1", "0", "1"}
            )
        )
        own, waiting = (
            (waiting[:1], waiting[1:]) if continuous else (waiting[: len(levels) - 1], waiting[len(levels) - 1 :])
        )
        if not own or not continuous and len(own) < len(levels) - 1:
            raise _other_attributes(name, headers, attributes)
        codes = [tuple(columns[header][at] for header in own) for at in rows]
        values[template] = [code[0] for code in codes] if continuous else _decoded(name, own, codes, levels)
    if waiting:
        raise _other_attributes(name, headers, attributes)
    tasks = [("1", found[1]) for found in rows.values()]
    return _from_rows(model, name, tasks, _labels(model, [found[2] for found in rows.values()]), values)


def _decoded(name: str, headers: Sequence[str], codes: Sequence[tuple[str, ...]], levels: Sequence[str]) -> list[str]:
    """R's treatment contrasts have zeros for the first level, and its sum contrasts -1 for the last."""
    units = [tuple(str(int(at == one)) for at in range(len(headers))) for one in range(len(headers))]
    effects = any("-1" in code for code in codes)
    patterns = [*units, ("-1",) * len(headers)] if effects else [("0",) * len(headers), *units]
    if not set(codes) <= set(patterns):
        message = f"in {name}, {listed(headers)} are no dummy or effects coding of the levels {listed(levels)}"
        raise error("bad-design", None, message, "write the `levels` lines in the order of idefix's attributes")
    return [levels[patterns.index(code)] for code in codes]


def _other_attributes(name: str, headers: Sequence[str], attributes: Mapping[str, object]) -> ChoiceError:
    message = f"the columns {listed(headers)} of {name} do not match the model's attributes {listed(attributes)}"
    return error("bad-design", None, message, "write a `levels` line for each attribute of the file, in the same order")
