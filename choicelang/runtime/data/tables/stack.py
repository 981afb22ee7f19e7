"""`stack`: turning a row with several answers into a row for each."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.labels import label_text
from choicelang.dsl.syntax import Stack, Word
from choicelang.runtime.data.tables.cells import clean
from choicelang.runtime.data.tables.column import Column
from choicelang.runtime.data.tables.places import Stacked
from choicelang.runtime.data.tables.table import Table


def stacked(table: Table, statement: Stack, shares_key: bool) -> Table:
    """With `shares_key`, an earlier stack made the key's rows, and this one adds a column to them."""
    sources = [table.column(item.label.text, item.label.span).checked() for item in statement.columns]
    keys = [label_text((item.code or item.label).text) for item in statement.columns]
    for index, item in enumerate(statement.columns):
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
