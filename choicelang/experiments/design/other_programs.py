"""Designs in the layouts of Ngene, Sawtooth and idefix."""

import re
import string
from collections.abc import Mapping, Sequence

from choicelang.dsl.diagnostics import ChoiceError, error, listed, warning
from choicelang.dsl.labels import is_number
from choicelang.dsl.model import CheckedModel
from choicelang.experiments.design.imported import Columns, Imported, Place, column_named, from_rows, own_columns
from choicelang.experiments.design.space import (
    alternative_key,
    space_of,
    written_levels,
)
from choicelang.experiments.simulation.design import listed_alternatives

IDEFIX_ROW = re.compile(r"set(\d+)\.alt(\d+)")


def from_ngene(model: CheckedModel, name: str, columns: Columns, situation: str) -> Imported:
    """A row for each task, with columns such as `alt1.cost`. The syntax that made the design follows the rows."""
    rows = _ngene_rows(name, columns, situation)
    columns = {header: [cells[at] for at in rows] for header, cells in columns.items() if header != situation}
    designs, blocks = (column_named(columns, header) or ["1"] * len(rows) for header in ("design", "block"))
    if len(set(designs)) > 1:
        raise error("bad-design", None, f"{name} holds several designs", "keep the rows of one `Design`")
    parts = {header: header.partition(".")[::2] for header in columns if "." in header}
    labels = _ngene_labels(model, name, list(dict.fromkeys(label for label, _ in parts.values())))
    levels = written_levels(model)
    cells: dict[Place, list[str]] = {}
    for header, (theirs, attribute) in parts.items():
        label = labels[theirs]
        spellings = [mark.join(pair) for mark in ("_", ".", "") for pair in ((attribute, label), (label, attribute))]
        column = next(iter(own_columns(model, dict.fromkeys([*spellings, attribute], columns[header]))), None)
        if column is None:
            continue
        values = columns[header]
        if column in levels and not any(map(is_number, levels[column])):  # Ngene has only numbers, to stand for texts.
            numbers = {number for other, (_, own) in parts.items() if own == attribute for number in columns[other]}
            values = _by_number(name, header, values, levels[column], first=int("0" not in numbers))
        cells[column, label if alternative_key(model) else None] = values
    return Imported(name, blocks, cells, listed_alternatives(model) or list(labels.values()))


def _ngene_rows(name: str, columns: Columns, situation: str) -> list[int]:
    """The rows that are tasks. Any other row, such as a line of syntax, has no number under an attribute."""
    attributes = [cells for header, cells in columns.items() if "." in header and header != situation]
    rows = [at for at, row in enumerate(zip(*attributes, strict=True)) if any(map(is_number, row))]
    for task, at in enumerate(rows, 1):
        if not is_number(columns[situation][at]):
            message = f"{name} has no number under `{situation}` in task {task}"
            raise error("bad-design", None, message, "number the row, or remove it if it is no task")
    return [at for at, number in enumerate(columns[situation]) if is_number(number)]


def _ngene_labels(model: CheckedModel, name: str, theirs: list[str]) -> dict[str, str]:
    """The model's label for each of a file's alternatives: the same one, or else the one in its place."""
    ours = listed_alternatives(model) or theirs
    by_name = {label.casefold(): label for label in ours}
    shared = [label for label in theirs if label.casefold() in by_name]
    if shared == theirs:
        return {label: by_name[label.casefold()] for label in theirs}
    if shared or len(theirs) > len(ours):
        message = f"{name} has the alternatives {listed(theirs)}, and the model has {listed(ours)}"
        raise error("bad-design", None, message, "give them the same names, or wholly different ones in the same order")
    if len({label.rstrip(string.digits) for label in theirs}) == 1:  # `alt2` is second wherever its columns stand.
        theirs = sorted(theirs, key=lambda label: (len(label), label))
    return dict(zip(theirs, ours, strict=False))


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


def from_sawtooth(model: CheckedModel, name: str, columns: Columns) -> Imported:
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
    found = from_rows(model, name, tasks, _labels(model, concepts), values)
    if len(rows) < len(columns[list(columns)[0]]):
        message = f"the fixed tasks of {name}, which are its version 0, are left out"
        found = found._replace(
            warnings=[warning("design-fixed-tasks", None, message, "to count them, copy them to each version")]
        )
    return found


def from_idefix(model: CheckedModel, name: str, columns: Columns) -> Imported:
    """A design matrix, with rows such as `set1.alt2`. Each attribute is continuous, dummy coded or effects coded."""
    names, *_ = columns.values()
    rows = {at: found for at, text in enumerate(names) if (found := IDEFIX_ROW.fullmatch(text))}
    if wrong := [text for at, text in enumerate(names) if at not in rows and not text.startswith("no.choice")]:
        raise error("bad-design", None, f"{name} has a row `{wrong[0]}`, where idefix writes names such as `set1.alt2`")
    headers = [header for header in list(columns)[1:] if not header.endswith(".cte")]
    attributes, values, waiting = _attributes(model, name, "idefix"), {}, headers
    for number, (template, levels) in enumerate(attributes.values(), 1):
        continuous = waiting[:1] == [f"Var{number}"]  # A coded one has a further digit in each of its columns.
        width = 1 if continuous else len(levels) - 1
        own, waiting = waiting[:width], waiting[width:]
        if len(own) < width:
            raise _other_attributes(name, headers, attributes)
        codes = [tuple(columns[header][at] for header in own) for at in rows]
        values[template] = [code[0] for code in codes] if continuous else _decoded(name, own, codes, levels)
    if waiting:
        raise _other_attributes(name, headers, attributes)
    tasks = [("1", found[1]) for found in rows.values()]
    return from_rows(model, name, tasks, _labels(model, [found[2] for found in rows.values()]), values)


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
