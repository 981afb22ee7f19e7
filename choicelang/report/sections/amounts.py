"""Forecasts of amounts, and their changes in a scenario."""

from collections.abc import Mapping

from choicelang.report.table import ReportTable, decimals, without_blank_columns
from choicelang.runtime.results.welfare import AmountChange, MeanAmount

MEANS = "Amounts are means over tasks. Consuming is the share of tasks that have any of the good."
ENDS = ("95% low", "95% high")


def amounts_table(amounts: Mapping[str, MeanAmount]) -> ReportTable:
    headers = ("Good", "Predicted", "Observed", "Std. error", *ENDS, "Consuming", "Observed", "Total", *ENDS)
    rows = [
        (
            key,
            *(one.predicted, one.observed, one.se, one.low, one.high),
            *(decimals(share, 4) for share in (one.share_consuming, one.observed_share_consuming)),
            *(one.total, one.total_low, one.total_high),
        )
        for key, one in amounts.items()
    ]
    return without_blank_columns(ReportTable("Amounts", headers, rows, [MEANS]))


def amount_changes_table(title: str, amounts: Mapping[str, AmountChange]) -> ReportTable:
    headers = ("Good", "As it is", "Scenario", "Change", *ENDS, "Consuming", "In scenario", "Total")
    rows = [
        (
            key,
            *(one.base, one.predicted, one.change, one.change_low, one.change_high),
            *(decimals(share, 4) for share in (one.base_share_consuming, one.share_consuming)),
            one.total,
        )
        for key, one in amounts.items()
    ]
    return without_blank_columns(ReportTable(title, headers, rows, [MEANS]))
