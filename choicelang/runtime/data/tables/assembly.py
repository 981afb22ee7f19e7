"""From a model's `data`, `join`, `stack` and `missing` statements to one table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from choicelang.dsl.diagnostics import did_you_mean, error
from choicelang.dsl.labels import label_text
from choicelang.dsl.model import ALT
from choicelang.dsl.syntax import ColumnRun, Data, Join, Missing, Stack, Word
from choicelang.runtime.data.tables.column import Column
from choicelang.runtime.data.tables.delimited import SEPARATORS
from choicelang.runtime.data.tables.formats import read_file
from choicelang.runtime.data.tables.frames import read_frame
from choicelang.runtime.data.tables.join import joined, with_lookup
from choicelang.runtime.data.tables.lookup import Lookup
from choicelang.runtime.data.tables.omx import with_keys
from choicelang.runtime.data.tables.options import Options, options_of
from choicelang.runtime.data.tables.stack import named_columns, stacked, written_out
from choicelang.runtime.data.tables.table import Table
from choicelang.runtime.data.tables.wanted import PLACEHOLDER, Wanted
from choicelang.runtime.execution.forks import SPAWN, polars_is_stuck


def load_table(
    statements: Sequence[Data | Join | Stack | Missing],
    wanted: Wanted,
    replacement: object = None,
    with_answers: bool = True,
) -> Table:
    """Read the wanted columns. A `replacement`, which is a path or a data frame, takes the place of `data`.

    A `Table`, as sent to a worker, has been through the statements already, and is returned as it is.
    Without answers, as for prediction, a column that `missing` names need not be there.
    """
    if polars_is_stuck():
        raise error("forked-process", None, "this process was forked after its parent used polars", SPAWN)
    if isinstance(replacement, Table):
        return replacement
    steps = [statement for statement in statements if isinstance(statement, Join | Stack)]
    codes = [statement for statement in statements if isinstance(statement, Missing)]
    mentioned = [*(word for step in steps for word in _needs(step)), *(word for s in codes for word in s.columns)]
    mentioned += [word for step in steps if isinstance(step, Join) for word in step.its_keys]
    made = [word for step in steps if isinstance(step, Stack) for word in (*step.keys, step.value)]
    wanted = replace(wanted, names=wanted.names | {word.text for word in [*mentioned, *made]})
    table = without_codes(with_keys(_main(statements, wanted, replacement)), codes)
    # A replacement may be stacked and joined already, as simulated data are.
    given = {column.header for column in table.columns} if replacement is not None else set()
    done = [step for step in steps if isinstance(step, Stack) and _made_by(step) <= given]
    files = {step: read_joined(step, wanted, codes) for step in steps if isinstance(step, Join)}
    pending = {
        step: written_out(step, [table, *files.values()]) if isinstance(step, Stack) else step
        for step in steps
        if step not in done
    }
    if unread := {word.text for step in pending.values() for word in _needs(step) if not wanted.matches(word.text)}:
        # Only the headers could tell which columns a run has.
        return load_table(statements, Wanted(wanted.names | unread), replacement, with_answers)
    table = reshaped(table, list(pending.values()), files, codes, given)
    gone = {word.text for step in done for word in _needs(step)}
    # Data that are stacked already cannot tell which columns stood between the ends of a run.
    untold = any(isinstance(item, ColumnRun) and not item.numbered for step in done for item in step.items)
    for word in (word for statement in codes for word in statement.columns):
        if with_answers and not (untold or word.text in gone or _named(table.holder(word.text), word)):
            message = f"{table.name} has no column `{word.text}`"
            raise error("unknown-column", word.span, message, did_you_mean(word.text, table.names))
    return table


def read_joined(step: Join, wanted: Wanted, codes: Sequence[Missing]) -> Table:
    """The wanted columns of a join's file."""
    return without_codes(_read(_path(step), wanted, options_of(step.options, step.path.span)), codes)


def reshaped(
    table: Table, steps: list[Join | Stack], files: Mapping[Join, Table], codes: Sequence[Missing], given: set[str]
) -> Table:
    """Take each step once its columns exist. A file that would add only `given` columns is not joined."""

    def adds(step: Join | Stack) -> set[str]:
        if isinstance(step, Stack):
            return _made_by(step)
        keys = {files[step].find(key.text, key.span) for key in step.its_keys}
        return {column.header for column in files[step].columns if column.header not in keys}

    def has(word: Word) -> bool:
        return bool(table.holder(word.text, word.span).find(word.text, word.span))

    def delay(step: Join | Stack) -> int:
        """0 if the step is ready, 1 if it lacks a column that no other will add (and so must say so), else 2."""
        lacking = {word.text.casefold() for word in _needs(step) if not has(word)}
        coming = {name.casefold() for other in steps if other is not step for name in adds(other)}
        return 0 if not lacking else 1 if lacking - coming else 2

    stack_keys: set[str] = set()
    while steps:
        steps.remove(step := min(steps, key=delay))
        if isinstance(step, Stack):
            table = without_codes(stacked(table, step, {key.text for key in step.keys} <= stack_keys), codes)
            stack_keys.update(key.text for key in step.keys)
        elif step.by_alternative:
            table = with_lookup(table, files[step], step)
        elif lookup := _lookup_with_keys(table, step):
            wider = replace(lookup, table=joined(lookup.table, files[step], step))
            table = replace(table, lookups=[wider if one is lookup else one for one in table.lookups])
        elif adds(step) and adds(step) <= given:
            note = f"{files[step].name}: not joined, as {table.name} has its columns"
            table = replace(table, notes=[*table.notes, note])
        else:
            table = joined(table, files[step], step)
    return table


def _lookup_with_keys(table: Table, step: Join) -> Lookup | None:
    """The table of alternatives that holds all the keys of a join, as a design holds the numbers of its products."""
    first, *others = (table.lookup_of(key.text, key.span) for key in step.keys)
    return first if all(other is first for other in others) else None


def _main(statements: Sequence[object], wanted: Wanted, replacement: object) -> Table:
    data = next((statement for statement in statements if isinstance(statement, Data)), None)
    options = options_of(data.options, data.path.span if replacement is None else None) if data else Options()
    if isinstance(replacement, str | os.PathLike):
        if options.separator in SEPARATORS:  # It will be found again, and the replacement may use another.
            options = replace(options, separator=None)
        return _read(Path(replacement), wanted, options)
    if replacement is not None:
        return _read(replacement, wanted, options)
    if data is None:
        fix = 'add a line such as `data "survey.csv"`, or pass `--data FILE` or a data frame'
        raise error("no-data", None, "the model has no data", fix)
    return _read(_path(data), wanted, options)


def _path(statement: Data | Join) -> Path:
    """A path is relative to the file in which it is written."""
    return statement.span.source.data_folder / statement.path.text


def _read(source: object, wanted: Wanted, options: Options) -> Table:
    table = read_file(source, wanted, options) if isinstance(source, Path) else read_frame(source, wanted, options)
    if not table.height:
        raise error("no-rows", options.span, f"{table.name} has no rows of data")
    return replace(table, columns=[_in_case(column, options.case) for column in table.columns])


def _in_case(column: Column, case: str | None) -> Column:
    """The column as the option `case` asks for it."""
    if case == "lower" and column.cells.dtype == pl.String:
        failed = pl.Series(column.failed_formulas())
        return replace(column, cells=column.cells.zip_with(failed, column.cells.str.to_lowercase()))
    return replace(column, case_matters=case == "keep")


def _made_by(step: Stack) -> set[str]:
    return {word.text for word in (*step.keys, step.value)}


def _needs(step: Join | Stack) -> Sequence[Word]:
    return [key for key in step.keys if key.text != ALT] if isinstance(step, Join) else named_columns(step)


def _named(table: Table, word: Word) -> list[Column]:
    if PLACEHOLDER.search(word.text):
        template = Wanted(frozenset([word.text]))
        return [column for column in table.columns if template.matches(column.header)]
    return [table.column(word.text)] if table.find(word.text, word.span) else []


def without_codes(table: Table, statements: Sequence[Missing]) -> Table:
    """Blank the missing codes in those of their columns that the table has so far."""
    for statement in statements:
        codes = [label_text(code.text) for code in statement.codes]
        named = {column for word in statement.columns for column in _named(table, word)}
        columns = [column.without(codes) if column in named else column for column in table.columns]
        table = replace(table, columns=columns)
    return table
