"""The table of what the estimates imply for each random coefficient."""

from choicelang.report.table import Cell, ReportTable, decimals
from choicelang.runtime.results.model_parts import Taste
from choicelang.runtime.results.result import Result

HEADERS = ("Coefficient", "Mean", "Median", "Std. dev.", "5%", "95%", "Share above 0")
ROUNDING = 1e-9  # in standard deviations
NO_SPREAD = 1e-7  # of the coefficient's size: the root of a variance that is only a rounding error


def tables(result: Result) -> list[ReportTable]:
    rows, notes = [], ["These describe how people differ, not how uncertain the estimates are."]
    for name, taste in (result.figures.tastes or {}).items():
        rows.append(_row(name, taste))
        rows += [_row(f"  in class {label}", part) for label, part in (taste.classes or {}).items()]
        notes += [f"{name}: {taste.reason}."] if taste.reason else []
    return [ReportTable("Tastes", HEADERS, rows, notes)]


def _row(name: str, taste: Taste) -> tuple[Cell, ...]:
    sd = 0.0 if taste.sd and taste.sd < NO_SPREAD * abs(taste.median) else taste.sd
    figures = taste.mean, taste.median, sd, taste.percentiles[4], taste.percentiles[94]
    noise = ROUNDING * (taste.sd or 0)  # a centre of zero comes out of the sums as a rounding error
    return name, *(0.0 if x and abs(x) < noise else x for x in figures), decimals(taste.share_positive, 3)
