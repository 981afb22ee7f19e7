"""What `choice predict` prints."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from choicelang.analysis.posterior.held_out import HeldOutScore
from choicelang.report.labels import with_labels
from choicelang.report.sections.amounts import amount_changes_table, amounts_table
from choicelang.report.sections.welfare import (
    money_tables,
    scenario_surpluses,
    scenario_table,
    share_headings,
    wtp_tables,
)
from choicelang.report.table import Cell, ReportTable, decimals, without_blank_columns
from choicelang.runtime.results.prediction import Predicted
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.welfare import Share

_ERRORS = ("Std. error", "95% low", "95% high")
_SHARED = "A column that several utilities share changes in them all."
_KINDS = (  # a figure's column, that of its error, its title and its note
    ("elasticity", "elasticity_se", "Elasticities", "The percentage change in each share when the column rises by 1%."),
    ("marginal_effect", "se", "Marginal effects", "The change in each share per unit, or for the step that is named."),
)


def prediction_tables(found: Predicted, result: Result | None) -> list[ReportTable]:
    """Those of all the tasks, and then those of each segment. A `result` may have labels for the names."""
    tables = _tables(found, result)
    tables[0] = replace(tables[0], notes=[*tables[0].notes, *(found.notes or ())])
    for label, segment in (found.by or {}).items():
        tables += [replace(table, title=f"{table.title}, segment {label}") for table in _tables(segment, result)]
    return tables


def _tables(found: Predicted, result: Result | None) -> list[ReportTable]:
    tables = [amounts_table(found.amounts)] if found.amounts else []
    if found.shares or not tables:
        tables.insert(0, shares_table(found.shares, *share_headings(found.shares, found.means)))
    if found.logsums:
        tables.append(shares_table(found.logsums, "Mean log-sum", "Choice"))
    if scenario := found.scenario:
        if scenario.shares or not scenario.amounts:
            tables.append(scenario_table("in the scenario", scenario))
        if scenario.amounts:
            tables.append(amount_changes_table("Amounts in the scenario", scenario.amounts))
        if surpluses := scenario_surpluses({"scenario": scenario}):
            tables += money_tables("Compensating surplus", "Change", surpluses)
    if found.wtp:
        tables += wtp_tables(found.wtp)
    effects = (
        elasticity_tables(pl.DataFrame(found.elasticities, infer_schema_length=None)) if found.elasticities else []
    )
    if not result:
        return tables + effects
    return [*(with_labels(one, result) for one in tables), *(with_labels(one, result, headers=True) for one in effects)]


def shares_table(shares: dict[str, Share], title: str = "Shares", subject: str = "Alternative") -> ReportTable:
    rows = [
        (
            key,
            *(decimals(number, 4) for number in (one.predicted, one.observed, one.se, one.low, one.high)),
            *(decimals(number, 1) for number in (one.total, one.total_low, one.total_high)),
        )
        for key, one in shares.items()
    ]
    headers = (subject, "Predicted", "Observed", *_ERRORS, "Total", *_ERRORS[1:])
    return (
        without_blank_columns(ReportTable(title, headers, rows))
        if rows
        else ReportTable(title, (), [("No task counts", "")])
    )


def elasticity_tables(frame: pl.DataFrame) -> list[ReportTable]:
    """For each answer, a row for each column that changes and a column for each share that responds."""
    found = []
    for (answer,), part in frame.group_by("answer", maintain_order=True):
        headers = ("Column", *part["alternative"].fill_null("mean").unique(maintain_order=True))
        changes = part.partition_by("column", "of", "level", "base", as_dict=True)
        if any(change.height < len(headers) - 1 for change in changes.values()):
            found.append(_direct_table(answer, part))
            continue
        for kind, error, title, note in _KINDS:
            rows: list[tuple[Cell, ...]] = []
            for key, change in changes.items():
                rows += [(_change(*key), *change[kind])] if change[kind].count() else []
                rows += [("  std. error", *change[error])] if change[error].count() else []
            found += [ReportTable(f"{title} of {answer}", headers, rows, [note])] * bool(rows)
    return found


def _direct_table(answer: str, frame: pl.DataFrame) -> ReportTable:
    """Direct effects alone would leave a table by alternative mostly blank, so each has a row."""
    numbers = frame.select("alternative", "elasticity", "elasticity_se", "marginal_effect", "se").rows()
    names = frame.select("column", "of", "level", "base").rows()
    rows = [
        (_change(column, None, level, base), *row) for (column, _, level, base), row in zip(names, numbers, strict=True)
    ]
    headers = ("Column", "Alternative", "Elasticity", "Std. error", "Marginal effect", "Std. error")
    notes = [_SHARED] if frame["of"].has_nulls() else []
    return without_blank_columns(ReportTable(f"Direct effects on {answer}", headers, rows, notes))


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
