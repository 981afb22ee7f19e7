"""Lining up the money values of several fits in rows, for the table and the plot of willingness to pay."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from choicelang.dsl.model import ALT, without_alt
from choicelang.report.journal.options import RowSelection
from choicelang.report.journal.rows import ColumnKey, labels_of, selected
from choicelang.report.labels import shown_name
from choicelang.report.sections.valuation import valuation_entries
from choicelang.report.sections.welfare import merged, surpluses
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.welfare import MoneyValue

MERGED = re.compile(r"\{([^}]*)\}")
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
    if not merge:
        return [MoneyRow(shown_name(name, labels), [name], values) for name, values in found.items()]
    rows = merged(found)
    templates = Counter(_template(name) for name in rows)
    return [_row(name, values, labels, is_alone=templates[_template(name)] == 1) for name, values in rows.items()]


def _template(name: str) -> str:
    """`time_{alt}`, for the merged columns `time_{bus,car}`."""
    return MERGED.sub(ALT, name)


def _row(name: str, values: dict[ColumnKey, MoneyValue], labels: Mapping[str, str], is_alone: bool) -> MoneyRow:
    """Merged columns go by their attribute's label, if it has one and no other row shares it."""
    column, template = name.partition(" against ")[0], _template(name).partition(" against ")[0]
    if not (group := MERGED.search(column)):
        return MoneyRow(shown_name(name, labels), [name, column], values)
    members = [template.replace(ALT, part) for part in group[1].split(",")]
    attribute = without_alt(template.partition("[")[0])
    shown = without_alt(_template(name)) if is_alone and attribute in labels else name
    return MoneyRow(shown_name(shown, labels), [name, *members, template, without_alt(template)], values)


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
