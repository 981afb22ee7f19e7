"""The table of a contingent valuation."""

from collections.abc import Iterator

from choicelang.report.table import Cell, ReportTable
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.welfare import Amount, TurnbullBound, Valuation

HEADINGS = {
    "median": "Median",
    "mean": "Mean",
    "mean_truncated": "Mean, up to the top bid",
    "mean_signed": "Mean, counting negative WTP",
    "mean_of_people": "Mean of people's own means",
    "turnbull": "Turnbull lower bound",
}


def tables(result: Result) -> list[ReportTable]:
    valuation = result.figures.valuation
    assert valuation
    entries = list(valuation_entries(valuation))
    notes = [f"The top bid is {valuation.top_bid:,.6g}. Covariates are at their means."]
    if valuation.samples:
        draws = "draws of the posterior" if result.posterior else "Krinsky-Robb samples"
        notes[0] += f" Intervals are from {valuation.samples:,} {draws}, or from standard errors for"
        notes[0] += " the Turnbull bound and people's own means."
    notes += [f"{heading}: {found['reason']}." for heading, _, found in entries if "reason" in found]
    rows = [_row(*entry, has_intervals=bool(valuation.samples)) for entry in entries]
    return [
        ReportTable(
            f"Willingness to pay, from {valuation.outcome}", ("", "Estimate", "95% low", "95% high"), rows, notes
        )
    ]


def valuation_entries(valuation: Valuation) -> Iterator[tuple[str, str, Amount | TurnbullBound]]:
    """Each row's heading, key and figure, without those that only repeat the mean."""
    for key, heading in HEADINGS.items():
        if key not in ("mean_signed", "mean_of_people") or valuation[key] != valuation.mean:
            yield heading, key, valuation[key]
    for label, part in (valuation.classes or {}).items():
        for key in ("median", "mean", "mean_truncated"):
            yield f"{HEADINGS[key]}, class {label}", key, part[key]


def _row(heading: str, key: str, found: Amount | TurnbullBound, has_intervals: bool) -> tuple[Cell, ...]:
    if found.estimate is None:
        return heading, "none" if key == "median" else "infinite", None, None
    sampled = has_intervals and key != "turnbull" and found.se is None
    return (
        heading,
        found.estimate,
        *("unbounded" if sampled and end is None else end for end in (found.low, found.high)),
    )
