"""A study's settings: every combination of one case from each line of its grid."""

import itertools
import math
from dataclasses import field
from typing import Any

from choicelang.experiments.simulation.design import MOST_ROWS
from choicelang.experiments.study.entries import Entries
from choicelang.frozen import frozen

SOURCES = ("model", "design", "result")
SIZES = ("people", "tasks")
MOST_SETTINGS = 10_000


@frozen
class Case:
    """`inputs` are files and sizes. `scales` multiply parameters, once `values` have been set."""

    labels: dict[str, str | float] = field(default_factory=dict)
    inputs: dict[str, Any] = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)
    scales: tuple[tuple[str, float], ...] = ()

    def __or__(self, other: "Case") -> "Case":
        scales = self.scales + other.scales
        return Case(self.labels | other.labels, self.inputs | other.inputs, self.values | other.values, scales)


def cases(study: Entries) -> list[Case]:
    values = {name: study.number(name, value) for name, value in study.table("set").dotted()}
    grid = study.table("grid")
    lines = {name: _line(grid, name, entry) for name, entry in grid.dotted(ends=("scale", "by"))}
    if (count := math.prod(map(len, lines.values()))) > MOST_SETTINGS:
        raise study.mistake("grid", f"the grid has {count:,} settings, and the limit is {MOST_SETTINGS:,}")
    setters: dict[str, str] = {}
    for name, line in lines.items():
        if len({case.labels[name] for case in line}) < max(len(line), 1):
            raise grid.mistake(name, f"`{name}` needs one or more cases, all different")
        for key in (key for case in line for key in case.inputs | case.values):
            if setters.setdefault(key, name) != name:
                raise grid.mistake(name, f"`{key}` is set by both `{setters[key]}` and `{name}`")
    found = [Case({}, _inputs(study), values)]
    for line in lines.values():
        found = [earlier | case for earlier, case in itertools.product(found, line)]
    return found


def _line(grid: Entries, name: str, entry: object) -> list[Case]:
    if isinstance(entry, dict):
        scaling = Entries(grid.source, entry).only(("scale", "by"))
        if not (scaled := scaling.names("scale")):
            raise grid.mistake(name, f"`{name}` needs the parameters to scale", 'add `scale = ["a", "b"]`')
        factors = [grid.number(name, factor) for factor in scaling.get("by", list, [])]
        return [Case({name: factor}, scales=tuple((each, factor) for each in scaled)) for factor in factors]
    if not isinstance(entry, list):
        raise grid.mistake(name, f"`{name}` must be a list of cases", "put a single value under `[set]`")
    found = []
    for number, item in enumerate(entry, 1):
        given = dict(Entries(grid.source, item).dotted()) if isinstance(item, dict) else {name: item}
        own = Entries(grid.source, given)
        values = {
            key: grid.number(key, value) for key, value in given.items() if key not in (*SOURCES, *SIZES, "label")
        }
        label = own.get("label", str, str(number)) if isinstance(item, dict) else item
        found.append(Case({name: label}, _inputs(own), values))
    return found


def _inputs(entries: Entries) -> dict[str, Any]:
    given = {key: entries.get(key, str) for key in SOURCES} | {key: entries.count(key, 1, MOST_ROWS) for key in SIZES}
    return {key: value for key, value in given.items() if value is not None}
