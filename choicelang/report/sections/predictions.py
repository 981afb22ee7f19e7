"""Predicted shares, elasticities and marginal effects, and a bootstrap."""

from typing import Any

import polars as pl

from choicelang.report.table import Table, decimals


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
