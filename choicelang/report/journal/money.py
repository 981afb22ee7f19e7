"""Lining up the money values of several fits in rows, for the table and the plot of willingness to pay."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from choicelang.report.journal.options import RowSelection
from choicelang.report.journal.rows import ColumnKey, labels_of, selected
from choicelang.report.labels import shown_name
from choicelang.report.sections.valuation import valuation_entries
from choicelang.report.sections.welfare import merged, surpluses
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.welfare import MoneyValue

WTP, SURPLUS, VALUATION = "Willingness to pay", "Compensating surplus", "Contingent valuation"


@dataclass
class MoneyRow:
    """One attribute or change, in each model and each of its classes."""

    label: str
    names: list[str]
    values: dict[ColumnKey, MoneyValue]


def money_rows(results: Mapping[str, Result], selection: RowSelection) -> dict[str, list[MoneyRow]]:
    """The rows of each panel that has any."""
    labels = labels_of(results.values(), selection)
    readers = {WTP: _wtp, SURPLUS: _surplus, VALUATION: _valuation}
    panels = {title: selected(_rows(results, read, labels, title == WTP), selection) for title, read in readers.items()}
    return {title: rows for title, rows in panels.items() if rows}


def _rows(
    results: Mapping[str, Result],
    read: Callable[[Result], Mapping[str, MoneyValue]],
    labels: Mapping[str, str],
    merge: bool,
) -> list[MoneyRow]:
    """With `merge`, an attribute that is worth the same in several alternatives has one row."""
    found: dict[str, dict[ColumnKey, MoneyValue]] = {}
    for model, result in results.items():
        for name, value in read(result).items():
            found.setdefault(name, {})[model, None] = value
            found[name] |= {(model, label): part for label, part in (value.classes or {}).items()}
    rows = []
    for name, values in (merged(found) if merge else found).items():
        members = [one for one, own in found.items() if own == values and (one == name or "{" in name)]
        names = [name, *(one.partition(" against ")[0] for one in members)]
        rows.append(MoneyRow(_label(name, members, labels), names, values))
    return rows


def _label(name: str, members: list[str], labels: Mapping[str, str]) -> str:
    """Merged columns such as `time_{bus,car}` take the label that all of them have, if there is one."""
    shown = {shown_name(member, labels) for member in members}
    return shown.pop() if len(shown) == 1 else shown_name(name, labels)


def _wtp(result: Result) -> dict[str, MoneyValue]:
    return {name + f" against {one.base}" * bool(one.base): one for name, one in (result.figures.wtp or {}).items()}


def _surplus(result: Result) -> dict[str, MoneyValue]:
    per_trip = {f"{name}, per trip": one for name, one in (result.figures.surplus_per_trip or {}).items()}
    return surpluses(result.figures) | per_trip


def _valuation(result: Result) -> dict[str, MoneyValue]:
    entries = valuation_entries(result.figures.valuation) if result.figures.valuation else ()
    return {
        heading: MoneyValue(one.estimate, low=one.low, high=one.high, se=one.se, reason=one.get("reason"))
        for heading, _, one in entries
    }
