"""The figures that a fit could not compute."""

from choicelang.report.table import ReportTable
from choicelang.runtime.results.result import Result


def tables(result: Result) -> list[ReportTable]:
    return [ReportTable("Not computed", (), list(result.figures["not_computed"].items()))]
