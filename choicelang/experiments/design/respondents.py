"""The people over whom a design's information is averaged, where the model reads columns of theirs."""

import itertools
import math

import numpy as np
import polars as pl

from choicelang.dsl.definitions import answer_columns, overlap
from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.model import CheckedModel
from choicelang.experiments.design.space import explaining_columns, written_levels
from choicelang.runtime.data.tables import Wanted, load_table
from choicelang.runtime.data.tables.cells import typed

MOST_RESPONDENTS = 128


def read_respondents(model: CheckedModel, data: object, designed: list[str]) -> pl.DataFrame:
    """A row for each kind of person: those in `data`, and then with the levels of each `each person` column."""
    random = np.random.default_rng(0)
    read = explaining_columns(model)
    frame = pl.DataFrame() if data is None else _from_file(model, data, designed)
    levels = written_levels(model, each_person=True)
    levels = {name: texts for name, texts in levels.items() if name not in frame.columns and overlap([name], read)}
    if not frame.width and math.prod(map(len, levels.values())) <= MOST_RESPONDENTS:
        columns = zip(*itertools.product(*levels.values()), strict=True)
        return pl.DataFrame({name: typed(pl.Series(texts)) for name, texts in zip(levels, columns, strict=True)})
    if levels:
        count = MOST_RESPONDENTS if not frame.width else frame.height * max(1, MOST_RESPONDENTS // frame.height)
        drawn = {name: typed(pl.Series(random.permutation(np.resize(texts, count)))) for name, texts in levels.items()}
        own = {name: frame[name].gather(np.arange(count) % frame.height) for name in frame.columns}
        frame = pl.DataFrame(own | drawn)
    return frame


def representative(respondents: pl.DataFrame, most: int) -> pl.DataFrame:
    """At most this many of the respondents, or more if that is needed to keep every value of a column that has few."""
    if respondents.height <= most:
        return respondents
    random = np.random.default_rng(0)
    order = respondents.with_row_index("row of respondent").sort(respondents.columns)["row of respondent"].to_numpy()
    rows = order[((np.arange(most) + random.random(most)) * len(order) / most).astype(int)].tolist()
    for column in respondents.iter_columns():
        if column.n_unique() <= most or not column.dtype.is_numeric():
            lacking = ~column.is_in(column.gather(rows).implode()) & column.is_first_distinct()
            rows += lacking.arg_true().to_list()
    return respondents[rows]


def _from_file(model: CheckedModel, data: object, designed: list[str]) -> pl.DataFrame:
    """The columns that the model reads and the design does not set, from each person's first row."""
    read = explaining_columns(model)
    table = load_table([], Wanted(frozenset([*read, *(role.text for role in model.roles.values())])), data)
    frame = table.frame()
    person = table.find(model.roles["person"].text) if "person" in model.roles else None
    others = {*designed, *answer_columns(model), *(role.text for key, role in model.roles.items() if key != "price")}
    own = [name for name in frame.columns if not overlap([name.casefold()], {one.casefold() for one in others})]
    if not own:
        message = f"{table.name} has none of the columns that the model reads about people"
        raise error("cannot-design", None, message, f"its columns are {listed(table.names)}")
    return (frame.unique(person, keep="first", maintain_order=True) if person else frame).select(own)
