"""`stack`: turning a row with several answers into a row for each."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.labels import label_text
from choicelang.dsl.syntax import Coded, ColumnRun, GridCell, Stack, Word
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
    keys = [_keys_of(item) for item in items]
    for item, *earlier in zip(items, _repeats(keys), _repeats(sources), strict=True):
        if any(earlier):
            raise error("bad-stack", item.span, f"`{item.span.text}` repeats a column or key of this `stack`")
    _check_new(table, statement.value)
    rows = np.arange(table.height)
    if shares_key:
        return table.beside([_picked(statement.value.text, sources, _sources_by_row(table, statement, keys), rows)])
    names = [word.text for word in (*statement.keys, statement.value)]
    for name in statement.keys:
        _check_new(table, name)
        if names.count(name.text) > 1:
            raise error("bad-stack", name.span, "the names after `into` and `by` must differ")
    which, rows = np.tile(np.arange(len(keys)), table.height), np.repeat(rows, len(keys))
    value = _picked(statement.value.text, sources, which, rows)
    made = [
        Column(name.text, clean(pl.Series(labels))[0].gather(which), value.place)
        for name, labels in zip(statement.keys, zip(*keys, strict=True), strict=True)
    ]
    return table.take(rows).beside([*made, value])


def _keys_of(item: Coded) -> tuple[str, ...]:
    words = [item.code or item.label, *([item.inner] if isinstance(item, GridCell) else [])]
    return tuple(label_text(word.text) for word in words)


def _repeats(items: Sequence[Hashable]) -> list[bool]:
    """Whether each is the same as an earlier one."""
    firsts: dict[Hashable, int] = {}
    return [firsts.setdefault(item, at) != at for at, item in enumerate(items)]


def _sources_by_row(table: Table, statement: Stack, keys: Sequence[tuple[str, ...]]) -> np.ndarray:
    """For each row that an earlier stack made, the position of its key among these, or -1."""
    ours, theirs, size = np.zeros(len(keys), np.int64), np.zeros(table.height, np.int64), 1
    for name, labels in zip(statement.keys, zip(*keys, strict=True), strict=True):
        made = table.labels(name.text)
        positions = {text: at for at, text in enumerate(made.texts)}
        if strange := [label for label in dict.fromkeys(labels) if label not in positions]:
            message = f"the first `stack` by `{name.text}` has no key {listed(strange)}"
            raise error("bad-stack", name.span, message, "put the stack with the most columns first")
        ours = ours * len(positions) + np.array([positions[label] for label in labels], np.int64)
        theirs = theirs * len(positions) + made.codes
        size *= len(positions)
    sources = np.full(size, -1)
    sources[ours] = np.arange(len(keys))
    return sources[theirs]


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
