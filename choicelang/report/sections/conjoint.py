"""Importance, preference shares, the value of constants, WTP by subgroup, and uptake."""

from collections.abc import Iterator, Mapping

from choicelang.report.labels import printed, with_labels
from choicelang.report.sections.welfare import ENDS, merged, money_tables
from choicelang.report.table import Cell, ReportTable, ShownNumber, decimals, without_blank_columns
from choicelang.runtime.results.conjoint import ConjointFigures, Proportion, Uptake
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.welfare import MoneyValue

IMPORTANCE = "The range of an attribute's part-worths over the sum of all ranges, averaged over people."
SHARES = "The chance of being picked as best if all the items were shown, averaged over people."


def conjoint_tables(figures: ConjointFigures, result: Result) -> list[ReportTable]:
    return [with_labels(table, result) for table in _tables(figures, result)]


def _tables(figures: ConjointFigures, result: Result) -> Iterator[ReportTable]:
    if figures.preference_shares:
        yield _proportions("Preference shares", "Item", _ranked(figures.preference_shares), SHARES)
    if figures.importance:
        yield _proportions("Attribute importance", "Attribute", _ranked(figures.importance), IMPORTANCE)
    if figures.constant_wtp:
        yield from money_tables("Willingness to pay for constants", "Alternative", _alike(figures.constant_wtp, result))
    for label, group in (figures.wtp_by or {}).items():
        named = merged({name + f" against {one.base}" * bool(one.base): one for name, one in group.wtp.items()})
        yield from money_tables(f"Willingness to pay in group {label} ({group.people:,} people)", "Attribute", named)
    if figures.uptake:
        yield _uptake(figures.uptake, result)


def _ranked(entries: Mapping[str, Proportion]) -> list[tuple[Cell, Proportion]]:
    return sorted(entries.items(), key=lambda pair: -pair[1].estimate)


def _alike(entries: Mapping[str, MoneyValue], result: Result) -> dict[str, MoneyValue]:
    """Alternatives that share a constant get one row."""
    groups: dict[str, list[str]] = {}
    for name, entry in entries.items():
        groups.setdefault(repr(entry), []).append(name)
    rows = {}
    for names in groups.values():
        entry = entries[names[0]]
        shown = ", ".join(printed(name, result) for name in names)
        rows[f"{shown} against {printed(entry.base or '', result)}"] = entry
    return rows


def _proportions(title: str, subject: str, entries: list[tuple[Cell, Proportion]], note: str) -> ReportTable:
    rows = [(name, *(decimals(x, 3) for x in (one.estimate, one.se, one.low, one.high))) for name, one in entries]
    return without_blank_columns(ReportTable(title, (subject, "Share", "Std. error", *ENDS), rows, [note]))


def _uptake(uptake: Uptake, result: Result) -> ReportTable:
    rows: list[tuple[Cell, Proportion]] = [("as offered", uptake.overall)]
    rows += [(ShownNumber(point.price, f"{point.price:g}"), point.uptake) for point in uptake.curve]
    changes = f", with {uptake.product}" if uptake.product else ""
    note = f"One product alone beside the opt-out, averaged over people and the products that were offered{changes}."
    return _proportions(f"Uptake against {printed(uptake.opt_out, result)}", "Price", rows, note)
