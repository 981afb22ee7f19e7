"""Who heeds which attribute."""

from choicelang.report.table import ReportTable, decimals
from choicelang.runtime.results.result import Result

NOTE = "Coefficients, willingness to pay and surplus are those of a person who heeds the attributes and the price."


def tables(result: Result) -> list[ReportTable]:
    shares = result.figures.attendance or {}
    rows = [
        (name, *(decimals(x, 4) for x in (one.estimate, one.se, one.low, one.high))) for name, one in shares.items()
    ]
    return [
        ReportTable("Attendance", ("Attribute", "Share who heed it", "Std. error", "95% low", "95% high"), rows, [NOTE])
    ]
