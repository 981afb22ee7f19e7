"""The tables of a bootstrap."""

from choicelang.analysis.uncertainty import TAIL
from choicelang.analysis.uncertainty.bootstrap import BootstrapFigure, BootstrapSummary
from choicelang.report.table import Cell, ReportTable

_TITLES = {"parameters": "parameters", "derived": "derived", "wtp": "willingness to pay", "surplus": "surplus"}


def bootstrap_tables(summary: BootstrapSummary) -> list[ReportTable]:
    notes = [f"Percentile intervals from {summary.replicates:,} resamples of {summary.resampled}."]
    if summary.tail < TAIL:
        notes.append(f"With so few {summary.resampled}, they leave out only {summary.tail:.2%} at each end.")
    if summary.failed:
        notes.append(f"{summary.failed:,} did not converge and are left out, so the intervals may be too narrow.")
    headers = ("Name", "Estimate", "Std. error", "95% low", "95% high")
    return [
        ReportTable(f"Bootstrap: {title}", headers, [*map(_row, summary[key].items())], notes * (key == "parameters"))
        for key, title in _TITLES.items()
        if summary.get(key)
    ]


def _row(item: tuple[str, BootstrapFigure]) -> tuple[Cell, ...]:
    name, entry = item
    centre = (name, entry.estimate) if entry.median is None else (f"{name}, median", entry.median)
    return *centre, entry.se, entry.low, entry.high
