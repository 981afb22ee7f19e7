"""The table of what the estimates imply for each random coefficient."""

from typing import Any

from choicelang.report.table import Cell, Table, decimals
from choicelang.runtime.results.result import Result

HEADERS = ("Coefficient", "Mean", "Median", "Std. dev.", "5%", "95%", "Share above 0")


def tables(result: Result) -> list[Table]:
    rows = []
    for name, taste in result.figures["tastes"].items():
        rows.append(_row(name, taste))
        rows += [_row(f"  in class {label}", part) for label, part in taste.get("classes", {}).items()]
    return [Table("Tastes", HEADERS, rows, ["These describe how people differ, not how uncertain the estimates are."])]


def _row(name: str, taste: dict[str, Any]) -> tuple[Cell, ...]:
    figures = taste["mean"], taste["median"], taste["sd"], taste["percentiles"][4], taste["percentiles"][94]
    noise = 1e-9 * (taste["sd"] or 0)  # a centre of zero comes out of the sums as a rounding error
    return name, *(0.0 if x and abs(x) < noise else x for x in figures), decimals(taste["share_positive"], 3)
