"""The table of splines, which stands in for their coefficients."""

from choicelang.report.table import ReportTable, decimals
from choicelang.runtime.results.result import Result


def tables(result: Result) -> list[ReportTable]:
    rows = [
        (name, decimals(found.edf, 2), found.smoothing, (found.chosen_by or "fixed"), found.knots)
        for name, found in (result.figures.splines or {}).items()
    ]
    note = "A straight line has 1 effective degree of freedom. AIC and BIC count these in place of the coefficients."
    return [ReportTable("Splines", ("Spline of", "Effective df", "Smoothing", "Chosen by", "Knots"), rows, [note])]
