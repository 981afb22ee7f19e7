"""Predicted shares, elasticities and marginal effects, and a bootstrap."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from choicelang.analysis.posterior.held_out import HeldOutScore
from choicelang.report.table import Cell, ReportTable, decimals, without_blank_columns
from choicelang.runtime.results.welfare import Share

_ERRORS = ("Std. error", "95% low", "95% high")
_KINDS = (  # a figure's column, that of its error, its title and its note
    ("elasticity", "elasticity_se", "Elasticities", "The percentage change in each share when the column rises by 1%."),
    ("marginal_effect", "se", "Marginal effects", "The change in each share per unit, or for the step that is named."),
)


def shares_table(shares: dict[str, Share]) -> ReportTable:
    rows = [
        (key, *(decimals(number, 4) for number in (one.predicted, one.observed, one.se, one.low, one.high)))
        for key, one in shares.items()
    ]
    return without_blank_columns(ReportTable("Shares", ("Alternative", "Predicted", "Observed", *_ERRORS), rows))


def elasticity_tables(frame: pl.DataFrame) -> list[ReportTable]:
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
            found += [ReportTable(f"{title} of {answer}", headers, rows, [note])] * bool(rows)
    return found


def _change(column: Any, of: Any, level: Any, base: Any) -> str:
    step = f", {base} to {level or 1}" if base else ""
    return column + (f" of {of}" if of else "") + step


def held_out_table(scores: Mapping[str, HeldOutScore]) -> ReportTable:
    figures = ("hit_rate", "chance_hit_rate", "log_score", "chance_log_score")
    rows = [[name, f"{one.choices:,.6g}", *(decimals(one[key], 4) for key in figures)] for name, one in scores.items()]
    own = any(one.given_answers for one in scores.values())
    whose = "each person's tastes, as their fitted answers reveal them" if own else "the population's tastes"
    note = f"Predictions use {whose}. The log score is the mean log of the probability of what was chosen."
    return ReportTable(
        "Held-out tasks", ["Choice", "Count", "Hit rate", "By chance", "Log score", "By chance"], rows, [note]
    )
