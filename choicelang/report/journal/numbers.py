"""Estimates as the entries of a row: how many decimals, which stars, and what goes in brackets."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from choicelang.frozen import frozen
from choicelang.report.journal.layout import MINUS, TableEntry, TableRow
from choicelang.report.journal.options import TableOptions
from choicelang.runtime.results.result import Estimate

USUAL_PLACES = 3
MOST_PLACES = 6  # with more, a number is written as a power of ten
LARGEST = 1e9  # and so is one from this size on
SMALLEST_P = 0.001


@frozen
class PlacedEstimate:
    """An estimate, or an empty place, over some columns. A `mark` points to a note."""

    value: Estimate | None
    span: int = 1
    mark: str = ""


def estimate_rows(label: str, places: Sequence[PlacedEstimate], options: TableOptions) -> list[TableRow]:
    """A row of estimates, with what is in brackets beside each or in a second row."""
    decimals = row_decimals([place.value for place in places if place.value], options.digits)
    pairs = [_pair(place, decimals, options) for place in places]
    if options.beside:
        return [TableRow(label, [entry for pair in pairs for entry in pair])]
    above, below = zip(*pairs, strict=True)
    return [TableRow(label, above), *[TableRow("", below, continues=True)] * any(entry.text for entry in below)]


def number(value: float, decimals: int, brackets: bool = False) -> TableEntry:
    """A number with so many decimals, or as a power of ten if that would take too many digits."""
    text = f"{value:z.2e}" if value and (decimals < 0 or abs(value) >= LARGEST) else f"{value:z,.{max(decimals, 0)}f}"
    text = text.replace("-", MINUS)
    return TableEntry(f"({text})" if brackets else text, value)


def typeset_limit(limit: str) -> str:
    return limit.replace("inf", "∞").replace("-", MINUS)


def _has_number(found: Estimate) -> bool:
    return not (found.limit or found.undetermined) and found.estimate is not None and math.isfinite(found.estimate)


def _decimals(found: Estimate, digits: int | None) -> int:
    """Enough for two digits of the error, and fewer for large numbers. With `digits`, more only to avoid all zeros."""
    reach = (found.high - found.low) / 4 if found.high is not None and found.low is not None else 0
    size = next((size for size in (found.error, reach, abs(found.estimate)) if size and math.isfinite(size)), 1)
    lead = math.floor(math.log10(size))
    if digits is not None:
        return digits if round(max(size, abs(found.estimate)), digits) else max(digits, -lead)
    return max(1 - lead, min(USUAL_PLACES, USUAL_PLACES - lead), 0)


def row_decimals(row: Iterable[Estimate], digits: int | None) -> int:
    """The most that any estimate of a row needs, among those that are written out."""
    needs = [_decimals(found, digits) for found in row if _has_number(found) and found.estimate]
    usual = USUAL_PLACES if digits is None else digits
    return max((need for need in needs if need <= max(MOST_PLACES, usual)), default=usual)


def _pair(place: PlacedEstimate, decimals: int, options: TableOptions) -> tuple[TableEntry, TableEntry]:
    found = place.value
    if found is None:
        pair = TableEntry(), TableEntry()
    elif not _has_number(found):
        pair = TableEntry(f"→ {typeset_limit(found.limit)}" if found.limit else "n.d."), TableEntry()
    else:
        is_tiny = found.estimate and _decimals(found, options.digits) > max(MOST_PLACES, decimals)
        decimals = -1 if is_tiny else decimals
        stars = "*" * sum(found.p is not None and found.p < level for level in options.stars)
        above = replace(number(found.estimate, decimals), stars=stars + place.mark)
        pair = above, _in_brackets(found, decimals, options.brackets)
    return replace(pair[0], span=place.span), replace(pair[1], span=place.span)


def _in_brackets(found: Estimate, decimals: int, brackets: str | None) -> TableEntry:
    for words, holds in (("calibrated", found.calibrated), ("fixed", found.fixed), ("at bound", found.at_bound)):
        if holds:
            return TableEntry(f"({words})")
    if brackets == "t" and found.z is not None:
        return number(found.z, 2, brackets=True)
    if brackets == "p" and found.p is not None:
        return TableEntry(f"(<{SMALLEST_P})", found.p) if found.p < SMALLEST_P else number(found.p, 3, brackets=True)
    if brackets != "ci" and found.error and math.isfinite(found.error):
        if decimals >= 0 and not round(found.error, decimals):  # an error of 0.00 would say that there is none
            decimals = needed if (needed := -math.floor(math.log10(found.error))) <= MOST_PLACES else -1
        entry = number(found.error, decimals, brackets=True)
        return entry if brackets == "se" else replace(entry, text=f"[{entry.text[1:-1]}]")
    if found.low is None and found.high is None:
        return TableEntry()
    ends = (
        number(end, decimals).text if end is not None and math.isfinite(end) else infinite
        for end, infinite in ((found.low, f"{MINUS}∞"), (found.high, "∞"))
    )
    return TableEntry(f"[{', '.join(ends)}]")
