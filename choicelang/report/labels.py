"""Printing names as the model's `label` lines ask."""

import re
from collections.abc import Mapping
from dataclasses import replace

from choicelang.dsl.labels import is_number
from choicelang.dsl.model import ALT
from choicelang.report.table import ReportTable
from choicelang.runtime.results.result import Result

_ENTRY = re.compile(r"([^\[]+)\[(.*)\]")
_GROUP = re.compile(r"([^{]*)\{([^}]*)\}(.*)")  # `cost_{bus,rail}`: columns that share one WTP
_AGAINST_BASE = re.compile(r"(([^\[]+)\[[^\]]*\]) against (.*)")  # `size[2] against 1`
_JOINERS = re.compile("( of |, | to | against | / )")  # between the names in a row of elasticities, WTP or importance


def printed(name: str, result: Result) -> str:
    """A name's label, or one made from the labels of its parts, as for `b[bus]` and `b.sd`, or else the name."""
    return shown_name(name, result.figures.labels or {})


def with_labels(table: ReportTable, result: Result, headers: bool = False) -> ReportTable:
    """The table with labels for the names in its first column, and with `headers` for those above the others."""
    if not result.figures.labels or not table.headers:
        return table
    rows = [(printed(row[0], result) if isinstance(row[0], str) else row[0], *row[1:]) for row in table.rows]
    first, *others = table.headers
    return replace(table, rows=rows, headers=[first, *(printed(one, result) if headers else one for one in others)])


def shown_level(column: str, level: str, labels: Mapping[str, str]) -> str:
    """The label of a column's level, without that of the column. A bare number is never a level's name."""
    if (entry := f"{column}[{level}]") in labels:
        return labels[entry].removeprefix(f"{labels.get(column, column)}: ")
    return level if is_number(level) else labels.get(level, level)


def shown_name(name: str, labels: Mapping[str, str]) -> str:
    """`printed`, where there are labels but no result."""
    if not labels or name in labels:
        return labels.get(name, name)
    if pair := _AGAINST_BASE.fullmatch(name):
        return f"{shown_name(pair[1], labels)} against {shown_level(pair[2], pair[3], labels)}"
    if len(parts := _JOINERS.split(name)) > 1:
        return "".join(part if is_number(part) else _printed_part(part, labels) for part in parts)
    return _printed_part(name, labels)


def _printed_part(name: str, labels: Mapping[str, str]) -> str:
    if name in labels:
        return labels[name]
    if entry := _ENTRY.fullmatch(name):
        written = [entry[1], *entry[2].split(",")]
        stem, *levels = shown = [part if is_number(part) else _printed_part(part, labels) for part in written]
        return name if shown == written and entry[1] not in labels else f"{stem}: {', '.join(levels)}"
    if (group := _GROUP.fullmatch(name)) and (template := group[1] + ALT + group[3]) in labels:
        return f"{labels[template]}: {', '.join(labels.get(one, one) for one in group[2].split(','))}"
    owner, _, argument = name.rpartition(".")
    return f"{labels[owner]}, {labels.get(argument, argument)}" if owner in labels and not is_number(name) else name
