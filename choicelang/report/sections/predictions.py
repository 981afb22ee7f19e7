"""Predicted shares, elasticities and marginal effects, and a bootstrap."""

from typing import Any

import polars as pl

from choicelang.report.table import Cell, Table, decimals

_TITLES = {"parameters": "parameters", "derived": "derived", "wtp": "willingness to pay", "surplus": "surplus"}


def shares_table(shares: dict[str, dict[str, float]]) -> Table:
    kinds = ["predicted"] + ["observed"] * any("observed" in entry for entry in shares.values())
    rows = [(key, *(decimals(entry.get(kind), 4) for kind in kinds)) for key, entry in shares.items()]
    return Table("Shares", ("Alternative", *map(str.capitalize, kinds)), rows)


def elasticity_tables(frame: pl.DataFrame) -> list[Table]:
    """For each answer, a row for each column that changes and a column for each share that responds."""
    kinds = {
        "elasticity": ("Elasticities", "The percentage change in each share when the column rises by 1% throughout."),
        "marginal_effect": ("Marginal effects", "The change in each share per unit, or from the base to a [level]."),
    }
    found = []
    for (answer,), part in frame.group_by("answer", maintain_order=True):
        headers = ("Column", *part["alternative"].fill_null("mean").unique(maintain_order=True))
        levers = part.partition_by("column", "of", "level", as_dict=True)
        for kind, (title, note) in kinds.items():
            rows = [(_lever(*key), *lever[kind]) for key, lever in levers.items() if lever[kind].count()]
            found += [Table(f"{title} of {answer}", headers, rows, [note])] * bool(rows)
    return found


def _lever(column: Any, of: Any, level: Any) -> str:
    return column + (f"[{level}]" if level else "") + (f" of {of}" if of else "")


def bootstrap_tables(summary: dict[str, Any]) -> list[Table]:
    notes = [f"Percentile intervals from {summary['replicates']:,} resamples of {summary['resampled']}."]
    if summary["failed"]:
        notes.append(f"{summary['failed']:,} did not converge and are left out, so the intervals may be too narrow.")
    headers = ("Name", "Estimate", "Std. error", "95% low", "95% high")
    return [
        Table(f"Bootstrap: {title}", headers, [*map(_row, summary[key].items())], notes * (key == "parameters"))
        for key, title in _TITLES.items()
        if summary.get(key)
    ]


def _row(item: tuple[str, dict[str, Any]]) -> tuple[Cell, ...]:
    name, entry = item
    centre = (f"{name}, median", entry["median"]) if "median" in entry else (name, entry["estimate"])
    return *centre, entry["se"], entry["low"], entry["high"]
