"""Predicted shares, elasticities and marginal effects, and a bootstrap."""

from typing import Any

import polars as pl

from choicelang.report.table import Cell, Table, decimals, without_blank_columns
from choicelang.runtime.results.welfare import Share

_ERRORS = ("Std. error", "95% low", "95% high")
_KINDS = (  # a figure's column, that of its error, its title and its note
    ("elasticity", "elasticity_se", "Elasticities", "The percentage change in each share when the column rises by 1%."),
    ("marginal_effect", "se", "Marginal effects", "The change in each share per unit, or for the step that is named."),
)


def shares_table(shares: dict[str, Share]) -> Table:
    rows = [
        (key, *(decimals(number, 4) for number in (one.predicted, one.observed, one.se, one.low, one.high)))
        for key, one in shares.items()
    ]
    return without_blank_columns(Table("Shares", ("Alternative", "Predicted", "Observed", *_ERRORS), rows))


def elasticity_tables(frame: pl.DataFrame) -> list[Table]:
    """For each answer, a row for each column that changes and a column for each share that responds."""
    found = []
    for (answer,), part in frame.group_by("answer", maintain_order=True):
        headers = ("Column", *part["alternative"].fill_null("mean").unique(maintain_order=True))
        changes = part.partition_by("column", "of", "level", "base", as_dict=True)
        for kind, error, title, note in _KINDS:
            rows: list[tuple[Cell, ...]] = []
            for key, change in changes.items():
                rows += [(_change(*key), *change[kind])] if change[kind].count() else []
                rows += [("  std. error", *change[error])] if change[error].count() else []
            found += [Table(f"{title} of {answer}", headers, rows, [note])] * bool(rows)
    return found


def _change(column: Any, of: Any, level: Any, base: Any) -> str:
    step = f", {base} to {level or 1}" if base else ""
    return column + (f" of {of}" if of else "") + step
