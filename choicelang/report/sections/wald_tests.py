"""The joint tests that a model's `test` lines ask for."""

from choicelang.report.table import ReportTable, decimals, p_value
from choicelang.runtime.results.result import Result


def tables(result: Result) -> list[ReportTable]:
    tests = result.figures.tests or {}
    rows = [(name, decimals(test.statistic, 2), test.df, p_value(test.p)) for name, test in tests.items()]
    against = "Hotelling's T-squared, for few clusters" if result.degrees_of_freedom else "the chi-squared distribution"
    notes = [f"A small p is evidence that a test's equations do not all hold. It is from {against}."]
    notes += [f"`{name}` was not made, since {test.reason}." for name, test in tests.items() if test.reason]
    return [ReportTable("Wald tests", ("Test", "Statistic", "df", "p"), rows, notes)]
