"""The table of a contingent valuation."""

from collections.abc import Iterator
from typing import Any

from choicelang.report.table import Cell, Table
from choicelang.runtime.results.result import Result

HEADINGS = {
    "median": "Median",
    "mean": "Mean",
    "mean_truncated": "Mean, up to the top bid",
    "mean_signed": "Mean, counting negative WTP",
    "mean_of_people": "Mean of people's own means",
    "turnbull": "Turnbull lower bound",
}


def tables(result: Result) -> list[Table]:
    valuation = result.figures["valuation"]
    entries = list(_entries(valuation, ""))
    for label, part in valuation.get("classes", {}).items():
        entries += _entries({key: part[key] for key in ("median", "mean", "mean_truncated")}, f", class {label}")
    notes = [f"The top bid is {valuation['top_bid']:,.6g}. Covariates are at their means."]
    if "samples" in valuation:
        notes[0] += f" Intervals are from {valuation['samples']:,} Krinsky-Robb samples, or from standard errors for"
        notes[0] += " the Turnbull bound and people's own means."
    notes += [f"{heading}: {found['reason']}." for heading, _, found in entries if "reason" in found]
    rows = [_row(*entry) for entry in entries]
    return [
        Table(f"Willingness to pay, from {valuation['outcome']}", ("", "Estimate", "95% low", "95% high"), rows, notes)
    ]


def _entries(figures: dict[str, Any], suffix: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Without those that only repeat the mean."""
    for key, heading in HEADINGS.items():
        repeats = key in ("mean_signed", "mean_of_people") and figures.get(key) == figures["mean"]
        if key in figures and not repeats:
            yield heading + suffix, key, figures[key]


def _row(heading: str, key: str, found: dict[str, Any]) -> tuple[Cell, ...]:
    if found["estimate"] is None:
        return heading, "none" if key == "median" else "infinite", None, None
    sampled = "low" in found and "se" not in found
    return (
        heading,
        found["estimate"],
        *("unbounded" if sampled and found[end] is None else found.get(end) for end in ("low", "high")),
    )
