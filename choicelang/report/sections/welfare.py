"""Derived quantities, willingness to pay, scenarios and states."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any

from choicelang.report.sections.amounts import amount_changes_table
from choicelang.report.table import Cell, ReportTable, decimals, without_blank_columns
from choicelang.runtime.results.figures import Figures
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.welfare import DerivedValue, Interval, MoneyValue, ScenarioFigures

ENDS = ("95% low", "95% high")
KRINSKY_ROBB = "Intervals are Krinsky-Robb: they show sampling error, not the spread over people."
TWO_INTERVALS = "The first interval is from the delta method, and the second from Krinsky-Robb draws."
POSTERIOR = "Intervals are from the posterior: they show uncertainty, not the spread over people."
OMITTED = "A trait describes the person or the task. To value a change in any of these columns, write a `state`."


def tables(result: Result) -> list[ReportTable]:
    figures, found = result.figures, []
    if figures.derived:
        found.append(_derived(figures.derived))
    if figures.wtp:
        found += wtp_tables(figures.wtp)
    if figures.wtp_omitted:
        found.append(
            ReportTable("Columns without a willingness to pay", (), list(figures.wtp_omitted.items()), [OMITTED])
        )
    if figures.surplus_per_trip:
        found += money_tables("Consumer surplus per trip", "Count", figures.surplus_per_trip)
    scenarios = figures.scenarios or {}
    found += [
        scenario_table(f"in scenario {name}", scenario) for name, scenario in scenarios.items() if scenario.shares
    ]
    found += [
        amount_changes_table(f"Amounts in scenario {name}", one.amounts)
        for name, one in scenarios.items()
        if one.amounts
    ]
    found += money_tables("Compensating surplus", "Change", changes) if (changes := surpluses(figures)) else []
    return [*map(_from_posterior, found)] if result.posterior else found


def scenario_surpluses(scenarios: dict[str, ScenarioFigures]) -> dict[str, MoneyValue]:
    """By scenario, and where one has several, by block too."""
    found: dict[str, MoneyValue] = {}
    for name, scenario in scenarios.items():
        found |= {name: scenario.surplus} if scenario.surplus else {}
        found |= {f"{name}, {block}": surplus for block, surplus in (scenario.surplus_by_block or {}).items()}
    return found


def surpluses(figures: Figures) -> dict[str, MoneyValue]:
    """Those of the scenarios and of the states."""
    found = scenario_surpluses(figures.scenarios or {})
    for name, state in (figures.states or {}).items():
        if state.surplus:
            found[f"{name} against {state.against or 'the data'}"] = state.surplus
    return found


def _from_posterior(table: ReportTable) -> ReportTable:
    if TWO_INTERVALS in table.notes:
        return replace(table, notes=[POSTERIOR])
    return replace(table, notes=[POSTERIOR if note == KRINSKY_ROBB else note for note in table.notes])


def wtp_tables(wtp: dict[str, MoneyValue]) -> list[ReportTable]:
    named = {name + f" against {one.base}" * bool(one.base): one for name, one in wtp.items()}
    return money_tables("Willingness to pay", "Attribute", merged(named))


def merged(entries: dict[str, Any]) -> dict[str, Any]:
    """An attribute that is worth the same in several alternatives gets one row, such as `time_{bus,car}`."""
    groups: dict[tuple[str, str], list[list[str]]] = {}
    for name, entry in entries.items():
        words = re.findall(r"[^\W\d_]+|\d+|.", name, re.DOTALL)
        groups.setdefault((words[0], repr(entry)), []).append(words)
    return {_braced(names): entries["".join(names[0])] for names in groups.values()}


def _braced(names: list[list[str]]) -> str:
    def shared(lists: list[list[str]]) -> int:
        return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False))))

    head = shared(names)
    tail = shared([words[head:][::-1] for words in names])
    middles = ",".join("".join(words[head : len(words) - tail]) for words in names)
    return "".join([*names[0][:head], f"{{{middles}}}" * bool(middles), *names[0][len(names[0]) - tail :]])


def _derived(entries: dict[str, DerivedValue]) -> ReportTable:
    headers = ("Name", "Estimate", "Std. error", *ENDS, "KR low", "KR high")
    rows = [
        (name, one.estimate, one.error, one.low, one.high, *_ends(one.krinsky_robb)) for name, one in entries.items()
    ]
    notes = [
        TWO_INTERVALS,
        "For a function of one parameter, the first comes from that parameter's interval. "
        "Where the first would leave a quantity's range, the second takes its place.",
    ]
    return without_blank_columns(
        ReportTable("Derived", headers, rows, notes if any(row[2] is not None for row in rows) else [])
    )


def share_headings(keys: Collection[str], means: Collection[str] | None) -> tuple[str, str]:
    """The title of a table of shares and the header of its keys, of which some may be the `means` of numbers."""
    if not means:
        return "Shares", "Alternative"
    return "Means" if len(means) == len(keys) else "Shares and means", "Answer"


def scenario_table(where: str, scenario: ScenarioFigures) -> ReportTable:
    title, subject = share_headings(scenario.shares, scenario.means)
    headers = (subject, "As it is", "Scenario", *ENDS, "Change", *ENDS, "Total")
    rows = []
    for label, share in scenario.shares.items():
        base, ends = scenario.base_shares[label], _ends(scenario.share_intervals.get(label))
        change = None if share is None or base is None else share - base
        numbers = (base, share, *ends, change, *_ends(scenario.change_intervals.get(label)))
        rows.append(
            (label, *(decimals(number, 4) for number in numbers), decimals((scenario.totals or {}).get(label), 1))
        )
    return without_blank_columns(ReportTable(f"{title} {where}", headers, rows))


def money_tables(title: str, subject: str, entries: dict[str, MoneyValue]) -> list[ReportTable]:
    rows = [row for name, entry in entries.items() for row in _centres(name, entry)]
    notes = _notes({name: [*filter(None, [one.reason]), *(one.notes or ())] for name, one in entries.items()})
    notes += [KRINSKY_ROBB] * any(row[-1] is not None for row in rows)
    found = [without_blank_columns(ReportTable(title, (subject, "Mean", "Median", "Std. error", *ENDS), rows, notes))]
    if spreads := {name: entry.quantiles for name, entry in entries.items() if entry.quantiles}:
        headers = (subject, *(f"{share}%" for share in next(iter(spreads.values()))), "Share above 0")
        rows = [(name, *one.values(), decimals(entries[name].share_positive, 3)) for name, one in spreads.items()]
        found.append(ReportTable(f"{title}: spread over people", headers, rows))
    return found


def _notes(remarks: dict[str, list[str]]) -> list[str]:
    """Each remark once, after all the names that it applies to."""
    names: dict[str, list[str]] = {}
    for name, own in remarks.items():
        for remark in own:
            names.setdefault(remark.rstrip("."), []).append(name)
    return [f"{', '.join(group)}: {remark[0].lower()}{remark[1:]}." for remark, group in names.items()]


def _centres(name: str, entry: MoneyValue) -> Iterator[tuple[Cell, ...]]:
    yield name, entry.estimate, entry.median, entry.se, entry.low, entry.high
    for label, part in (entry.classes or {}).items():
        yield from _centres(f"  class {label}", part)


def _ends(interval: Interval | None) -> tuple[float | None, float | None]:
    return (interval.low, interval.high) if interval else (None, None)
