"""`stack`: turning a row with several answers into a row for each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.labels import label_text
from choicelang.dsl.syntax import Coded, ColumnRun, Stack, Word
from choicelang.runtime.data.tables.cells import clean
from choicelang.runtime.data.tables.column import Column
from choicelang.runtime.data.tables.places import Stacked
from choicelang.runtime.data.tables.table import Table


def named_columns(statement: Stack) -> list[Word]:
    """The columns that a statement names, as far as they can be told without the data."""
    return [
        word
        for item in statement.items
        for word in ([item.label] if isinstance(item, Coded) else [item.first, item.last, *item.numbered])
    ]


def written_out(statement: Stack, tables: Sequence[Table]) -> Stack:
    """The statement with each run, such as `Q2 to Q9 = 1..8`, replaced by its columns in one of these tables."""
    items: list[Coded] = []
    for item in statement.items:
        if isinstance(item, Coded):
            items.append(item)
        else:
            items += [Coded(item.span, *pair) for pair in zip(_columns_of(item, tables), item.keys, strict=True)]
    return replace(statement, items=tuple(items))


def _columns_of(run: ColumnRun, tables: Sequence[Table]) -> Sequence[Word]:
    """The names that counting gives, if there is one for each key. Otherwise, the columns that stand side by side."""
    counted = run.numbered if len(run.numbered) == len(run.keys) else ()
    table = next((table for table in tables if table.find(run.first.text, run.first.span)), tables[0])
    keys_given = run.span.end > run.last.span.end
    if counted and not (keys_given and all(table.find(end.text) for end in (run.first, run.last))):
        return counted
    first, last = (table.names.index(table.column(end.text, end.span).header) for end in (run.first, run.last))
    adjacent = table.names[first : last + 1]
    if len(adjacent) != len(run.keys):
        if counted:
            return counted
        found = f"has {len(adjacent)} columns, {listed(adjacent)}" if adjacent else "runs backwards"
        message = f"`{run.first.text} to {run.last.text}` {found} in {table.name}, and has {len(run.keys)} keys"
        raise error("stack-keys", run.span, message, "give one key for each column, or list the columns")
    by_number = [table.find(word.text) for word in counted]
    if by_number and all(by_number) and by_number != adjacent:
        message = f"{table.name} has these columns in the order {listed(adjacent)}, so the keys could go two ways"
        raise error("stack-keys", run.span, message, f"list each column with its key: `{adjacent[0]} = 1, ...`")
    return [replace(run.first, span=run.span, text=name) for name in adjacent]


def stacked(table: Table, statement: Stack, shares_key: bool) -> Table:
    """Apply a statement that is `written_out`.

    With `shares_key`, an earlier stack made the key's rows, and this one adds a column to them.
    """
    items = [item for item in statement.items if isinstance(item, Coded)]
    sources = [table.column(item.label.text, item.label.span).checked() for item in items]
    keys = [label_text((item.code or item.label).text) for item in items]
    for index, item in enumerate(items):
        if keys[index] in keys[:index] or sources[index] in sources[:index]:
            raise error("bad-stack", item.span, f"`{item.span.text}` repeats a column or key of this `stack`")
    _check_new(table, statement.value)
    rows = np.arange(table.height)
    if shares_key:
        made = table.labels(statement.key.text)
        if strange := [key for key in keys if key not in made.texts]:
            message = f"the first `stack` by `{statement.key.text}` has no key {listed(strange)}"
            raise error("bad-stack", statement.key.span, message, "put the stack with the most columns first")
        return table.beside([_picked(statement.value.text, sources, made.positions_in(keys), rows)])
    _check_new(table, statement.key)
    if statement.key.text == statement.value.text:
        raise error("bad-stack", statement.key.span, "the names after `into` and `by` must differ")
    which, rows = np.tile(np.arange(len(keys)), table.height), np.repeat(rows, len(keys))
    value = _picked(statement.value.text, sources, which, rows)
    key = Column(statement.key.text, clean(pl.Series(keys))[0].gather(which), value.place)
    return table.take(rows).beside([key, value])


def _check_new(table: Table, name: Word) -> None:
    if any(column.header == name.text for column in table.columns):
        message = f"{table.name} already has a column `{name.text}`"
        raise error("bad-stack", name.span, message, "give the new column another name")


def _picked(header: str, sources: Sequence[Column], which: np.ndarray, rows: np.ndarray) -> Column:
    """The column whose cell `i` is row `rows[i]` of source `which[i]`, or missing where that is -1."""
    names = {code: name for source in sources for code, name in source.value_labels.items()}
    if len(set(names.values())) < len(names) or any(not s.value_labels.items() <= names.items() for s in sources):
        names = {}  # The questions label their codes differently.
    cells = pl.concat([source.cells.to_frame(header) for source in sources], how="vertical_relaxed").to_series()
    picked = cells.gather(which.clip(0) * len(sources[0].cells) + rows)
    doubtful = any(source.doubtful for source in sources)
    place = Stacked([source.place for source in sources], which, rows)
    column = Column(header, picked, place, doubtful, names, case_matters=sources[0].case_matters)
    return column.blanked(which < 0)
