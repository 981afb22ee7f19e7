"""Derived quantities, willingness to pay, scenarios and states."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from choicelang.report.table import Cell, Table, decimals
from choicelang.runtime.results.result import Result

Entries = dict[str, dict[str, Any]]

ENDS = ("95% low", "95% high")
KRINSKY_ROBB = "Intervals are Krinsky-Robb: they show sampling error, not the spread over people."


def tables(result: Result) -> list[Table]:
    figures, found = result.figures, []
    if derived := figures.get("derived"):
        found.append(_derived(derived))
    if wtp := figures.get("wtp"):
        named = {name + (f" against {entry['base']}" if "base" in entry else ""): entry for name, entry in wtp.items()}
        found += _money("Willingness to pay", "Attribute", merged(named))
    scenarios = figures.get("scenarios", {})
    found += [_shares(name, entry) for name, entry in scenarios.items() if entry["shares"]]
    surpluses = {name: entry["surplus"] for name, entry in scenarios.items() if "surplus" in entry}
    for name, entry in figures.get("states", {}).items():
        surpluses[f"{name} against {entry['against'] or 'the data'}"] = entry["surplus"]
    return found + (_money("Compensating surplus", "Change", surpluses) if surpluses else [])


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


def _derived(entries: Entries) -> Table:
    headers = ("Name", "Estimate", "Std. error", *ENDS, "KR low", "KR high")
    rows = [
        (name, entry["estimate"], entry.get("error"), *_ends(entry), *_ends(entry.get("krinsky_robb", {})))
        for name, entry in entries.items()
    ]
    notes = ["The first interval is from the delta method, and the second from Krinsky-Robb draws."]
    return _filled(Table("Derived", headers, rows, notes if any(row[2] is not None for row in rows) else []))


def _shares(name: str, entry: dict[str, Any]) -> Table:
    headers = ("Alternative", "As it is", "Scenario", *ENDS, "Change", *ENDS)
    rows = []
    for label, share in entry["shares"].items():
        base, ends = entry["base_shares"][label], _ends(entry["share_intervals"].get(label, {}))
        change = None if share is None or base is None else share - base
        numbers = (base, share, *ends, change, *_ends(entry["change_intervals"].get(label, {})))
        rows.append((label, *(decimals(number, 4) for number in numbers)))
    return _filled(Table(f"Shares in scenario {name}", headers, rows))


def _money(title: str, subject: str, entries: Entries) -> list[Table]:
    rows = [row for name, entry in entries.items() for row in _centres(name, entry)]
    reasons: dict[str, list[str]] = {}
    for name, entry in entries.items():
        for note in filter(None, (entry.get("reason"), *entry.get("notes", ()))):
            reasons.setdefault(note.rstrip("."), []).append(name)
    notes = [f"{', '.join(names)}: {reason[0].lower()}{reason[1:]}." for reason, names in reasons.items()]
    notes += [KRINSKY_ROBB] * any(row[-1] is not None for row in rows)
    found = [_filled(Table(title, (subject, "Mean", "Median", "Std. error", *ENDS), rows, notes))]
    if spread := {name: entry for name, entry in entries.items() if "quantiles" in entry}:
        headers = (subject, *(f"{share}%" for share in next(iter(spread.values()))["quantiles"]), "Share above 0")
        rows = [(name, *e["quantiles"].values(), decimals(e["share_positive"], 3)) for name, e in spread.items()]
        found.append(Table(f"{title}: spread over people", headers, rows))
    return found


def _centres(name: str, entry: dict[str, Any]) -> Iterator[tuple[Cell, ...]]:
    yield name, entry["estimate"], entry.get("median"), entry.get("se"), *_ends(entry)
    for label, part in entry.get("classes", {}).items():
        yield from _centres(f"  class {label}", part)


def _ends(entry: dict[str, Any]) -> tuple[float | None, float | None]:
    return entry.get("low"), entry.get("high")


def _filled(table: Table) -> Table:
    """Without its empty columns."""
    kept = [at for at in range(len(table.headers)) if any(row[at] is not None for row in table.rows)]
    rows = [[row[at] for at in kept] for row in table.rows]
    return Table(table.title, [table.headers[at] for at in kept], rows, table.notes)
