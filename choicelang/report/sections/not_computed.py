"""The figures that a fit could not compute."""

from choicelang.report.table import Table
from choicelang.runtime.results.result import Result


def tables(result: Result) -> list[Table]:
    return [Table("Not computed", (), list(result.figures["not_computed"].items()))]
