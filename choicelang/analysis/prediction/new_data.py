"""The table that a prediction is for: with other files in place of joined ones, and without the keys of a survey."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike, fspath
from os.path import realpath
from pathlib import Path

import numpy as np

from choicelang.analysis.prediction.market import as_market
from choicelang.dsl import syntax
from choicelang.dsl.definitions import answer_columns, names_in
from choicelang.dsl.diagnostics import ChoiceError, did_you_mean, error, listed
from choicelang.dsl.model import ALT, CheckedModel
from choicelang.runtime.data.key_columns import written_columns
from choicelang.runtime.data.saved_fits import joined_file, joins_behind, with_files
from choicelang.runtime.data.selection import read_table
from choicelang.runtime.data.tables import Table
from choicelang.runtime.data.tables.rejoining import headers_of


def replaced_files(model: CheckedModel, tables: Mapping[str, str | PathLike[str]]) -> dict[str, str]:
    """The new path for each joined file, by its real one. A file is named as the model writes it, or by any path."""
    joins, found = joins_behind(model), {}
    for old, new in tables.items():
        old = fspath(old)
        named = [join for join in joins if old == join.path.text or realpath(old) == joined_file(join)]
        named = named or [join for join in joins if old == Path(join.path.text).name]
        files = sorted(set(map(joined_file, named)))
        if not files:
            written = sorted({join.path.text for join in joins})
            fix = f"it joins {listed(written)}" if written else "to replace its main table, give new data"
            raise error("unknown-table", None, f"the model joins no file `{old}`", did_you_mean(old, written, fix))
        if len(files) > 1:
            message = f"`{old}` could be any of the joined files {listed(files)}"
            raise error("unknown-table", named[0].path.span, message, "give its whole path")
        found[files[0]] = str(Path(new).absolute())
    return found


def table_to_forecast(model: CheckedModel, data: object, files: Mapping[str, str]) -> Table:
    """Read data that need no answers, with other `files` in place of joined ones."""
    model = replace(model, tables=with_files(model.tables, files))
    try:
        table = read_table(model, data, with_answers=False)
    except ChoiceError as refusal:
        if data is None or refusal.diagnostics[0].code != "unknown-column" or not (market := as_market(model, data)):
            raise
        return market
    if data is not None and any(set() < headers_of(one.table) <= headers_of(table) for one in table.lookups):
        table = as_market(model, data) or table
    for new in files.values():
        if any(f"{Path(new).name}: not joined" in note for note in table.notes):
            message = f"{table.name} has all the columns of {new} already, so that file would change nothing"
            raise error("change-unused", None, message, "remove those columns from the data")
    return table


def without_survey(model: CheckedModel, table: Table) -> tuple[CheckedModel, Table, list[str]]:
    """The model and table for data that may lack `person` or `task`, and notes of what was assumed.

    Such data are no survey, so a `keep` that reads a column which they lack is not about them.
    """
    completed, assumed = _with_roles(model, table)
    notes = [*table.notes, *assumed]
    if completed is table:
        return model, table, notes
    keeps = []
    for keep in model.keeps:
        names = {name.text for name in names_in(model, [keep.value])} - model.declared.keys() - answer_columns(model)
        if absent := sorted(name for name in names if ALT not in name and not table.holder(name).find(name)):
            notes.append(f"`keep {keep.value.span.text}` is not applied, since {table.name} lacks {listed(absent)}.")
        keeps.append(replace(keep, value=syntax.Number(keep.span, 1)) if absent else keep)
    return replace(model, keeps=keeps), completed, notes


def _with_roles(model: CheckedModel, table: Table) -> tuple[Table, list[str]]:
    """Without `person`, each task is another person's. Without `task`, each row is a task in wide layout, and in long
    layout each person has one, so that a list of products with neither is one market.
    """
    tasks = written_columns(model.roles["task"]) if "task" in model.roles else ()
    person = model.roles.get("person")
    lacks_person = bool(person and not table.find(person.text))
    absent = [name.text for name in tasks if not table.find(name.text)]
    numbers = np.ones(table.height, np.int64) if model.long else np.arange(1, table.height + 1)
    notes = []
    if absent:
        table = table.with_columns(dict.fromkeys(absent, numbers))
    if absent and model.long and len(absent) == len(tasks):
        rows = "each person's rows are one task" if person and not lacks_person else "its rows are one market"
        notes.append(f"{table.name} has no column {listed(absent)}, so {rows}.")
    if person and not table.find(person.text):
        if tasks and model.long:
            codes = [table.labels(name.text, name.span).codes for name in tasks]
            numbers = np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel() + 1
        table = table.with_columns({person.text: numbers})
        if numbers.max() > 1:
            notes.append(f"{table.name} has no column `{person.text}`, so each task is another person's.")
    return table, notes


def lacks_weights(model: CheckedModel, table: Table) -> bool:
    """Whether a column that `weight` or `frequency` reads is absent."""
    formulas: list[syntax.Syntax | None] = [model.formulas.get(keyword) for keyword in ("weight", "frequency")]
    return any(not table.find(name.text) for name in names_in(model, formulas) if name.text not in model.declared)
