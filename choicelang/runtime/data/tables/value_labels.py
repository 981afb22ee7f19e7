"""Stata's and SPSS's value labels. A frame or CSV file has no place for them, so there they are a second column."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from choicelang.dsl.diagnostics import error
from choicelang.dsl.labels import is_number
from choicelang.runtime.data.tables.column import Column
from choicelang.runtime.data.tables.wanted import VALUE_LABEL


def usable_value_labels(value_labels: Mapping[Any, str]) -> dict[float, str]:
    """The value labels that tell their code from all others: not blank, not shared, and not numbers themselves."""
    names = {float(code): name.strip() for code, name in value_labels.items() if not isinstance(code, str)}
    shared = list(names.values())
    return {code: name for code, name in names.items() if name and not is_number(name) and shared.count(name) == 1}


def label_columns(codes: pl.Series, value_labels: Mapping[float, str]) -> list[pl.Series]:
    """The column that spells out the value labels of `codes`, if they have any."""
    if not value_labels:
        return []
    if not codes.dtype.is_numeric():  # simulated answers may be the labels themselves
        return [codes.alias(codes.name + VALUE_LABEL)]
    texts = codes.cast(pl.Float64).replace_strict(dict(value_labels), default=None, return_dtype=pl.String)
    return [texts.alias(codes.name + VALUE_LABEL)]


def with_labels_attached(columns: Sequence[Column]) -> list[Column]:
    """The columns, with each `X.value_label` turned back into the value labels of `X`."""
    coded = {column.header + VALUE_LABEL for column in columns if column.cells.dtype.is_numeric()}
    spelled = {column.header: column for column in columns if column.header in coded}
    return [
        _labelled(column, spelled[column.header + VALUE_LABEL]) if column.header + VALUE_LABEL in spelled else column
        for column in columns
        if column.header not in spelled
    ]


def _labelled(codes: Column, texts: Column) -> Column:
    pairs = pl.DataFrame({"code": codes.cells, "text": texts.cells.cast(pl.String)}).with_row_index().drop_nulls()
    pairs = pairs.unique(["code", "text"], keep="first", maintain_order=True)
    clashes = pairs.filter(~pl.col("code").is_first_distinct() | ~pl.col("text").is_first_distinct())
    if clashes.height:
        row, code, text = clashes.row(0)
        message = f"{texts.place(row)} labels the code {code} `{text}`, unlike the rows above it"
        raise error("changed-value-label", None, message, f"give each code of `{codes.header}` one label of its own")
    return replace(codes, value_labels=usable_value_labels(dict(pairs.select("code", "text").iter_rows())))
