"""From a model's `data`, `join`, `stack` and `missing` statements to one table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from choicelang.dsl.diagnostics import did_you_mean, error
from choicelang.dsl.labels import label_text
from choicelang.dsl.syntax import Data, Join, Missing, Stack, Word
from choicelang.runtime.tables.column import Column
from choicelang.runtime.tables.formats import read_file
from choicelang.runtime.tables.frames import read_frame
from choicelang.runtime.tables.join import joined
from choicelang.runtime.tables.options import Options, options_of
from choicelang.runtime.tables.stack import stacked
from choicelang.runtime.tables.table import Table
from choicelang.runtime.tables.wanted import PLACEHOLDER, Wanted


def load_table(
    statements: Sequence[Data | Join | Stack | Missing], wanted: Wanted, folder: Path, replacement: object = None
) -> Table:
    """Read the wanted columns. A `replacement`, which is a path or a data frame, takes the place of `data`."""
    steps = [statement for statement in statements if isinstance(statement, Join | Stack)]
    codes = [statement for statement in statements if isinstance(statement, Missing)]
    mentioned = [*(word for step in steps for word in _needs(step)), *(word for s in codes for word in s.columns)]
    made = [word for step in steps if isinstance(step, Stack) for word in (step.key, step.value)]
    wanted = Wanted(wanted.names | {word.text for word in [*mentioned, *made]})
    table = _without_codes(_main(statements, wanted, folder, replacement), codes)
    if replacement is not None:
        steps = [step for step in steps if not _is_stacked(table, step)]
    given = {column.header for column in table.columns} if replacement is not None else set()
    stack_keys: set[str] = set()
    while steps:
        # When no step has its columns, the first one says what it lacks.
        ready = (step for step in steps if all(table.find(word.text, word.span) for word in _needs(step)))
        steps.remove(step := next(ready, steps[0]))
        if isinstance(step, Stack):
            table = _without_codes(stacked(table, step, step.key.text in stack_keys), codes)
            stack_keys.add(step.key.text)
            continue
        options = options_of(step.options, step.path.span)
        other = _without_codes(_with_rows(read_file(folder / step.path.text, wanted, options), options), codes)
        if other.columns and given.issuperset(column.header for column in other.columns):
            table = replace(table, notes=[*table.notes, f"{other.name}: not joined, as {table.name} has its columns"])
        else:
            table = joined(table, other, step)
    for word in (word for statement in codes for word in statement.columns):
        if not _named(table, word):
            message = f"{table.name} has no column `{word.text}`"
            raise error("unknown-column", word.span, message, did_you_mean(word.text, table.names))
    return table


def _main(statements: Sequence[object], wanted: Wanted, folder: Path, replacement: object) -> Table:
    data = next((statement for statement in statements if isinstance(statement, Data)), None)
    options = options_of(data.options, data.path.span if replacement is None else None) if data else Options()
    if isinstance(replacement, str | os.PathLike):
        return _with_rows(read_file(Path(replacement), wanted, options), options)
    if replacement is not None:
        return _with_rows(read_frame(replacement, wanted, options), options)
    if data is None:
        fix = 'add a line such as `data "survey.csv"`, or pass `--data FILE` or a data frame'
        raise error("no-data", None, "the model has no data", fix)
    return _with_rows(read_file(folder / data.path.text, wanted, options), options)


def _with_rows(table: Table, options: Options) -> Table:
    if not table.height:
        raise error("no-rows", options.span, f"{table.name} has no rows of data")
    return table


def _needs(step: Join | Stack) -> Sequence[Word]:
    return step.keys if isinstance(step, Join) else [item.label for item in step.columns]


def _is_stacked(table: Table, step: Join | Stack) -> bool:
    """Whether the table already has what a stack would make, as simulated data do."""
    return isinstance(step, Stack) and all(table.find(word.text) for word in (step.key, step.value))


def _named(table: Table, word: Word) -> list[Column]:
    if PLACEHOLDER.search(word.text):
        template = Wanted(frozenset([word.text]))
        return [column for column in table.columns if template.matches(column.header)]
    return [table.column(word.text)] if table.find(word.text, word.span) else []


def _without_codes(table: Table, statements: Sequence[Missing]) -> Table:
    """Blank the missing codes in those of their columns that the table has so far."""
    for statement in statements:
        codes = [label_text(code.text) for code in statement.codes]
        named = {column for word in statement.columns for column in _named(table, word)}
        columns = [c.blanked(c.labels.positions_in(codes) >= 0) if c in named else c for c in table.columns]
        table = replace(table, columns=columns)
    return table
