"""A study file, read and resolved into plain data that any worker can be sent."""

from collections.abc import Hashable, Mapping
from dataclasses import field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from choicelang.analysis.evaluator.values import entries
from choicelang.compiler.graph.node import TASK
from choicelang.dsl import syntax
from choicelang.dsl.checker import check
from choicelang.dsl.definitions import answer_columns, names_in, overlap
from choicelang.dsl.diagnostics import Source, error
from choicelang.dsl.model import CheckedModel
from choicelang.dsl.parser import read_source
from choicelang.dsl.settings import MOST_DRAWS, MOST_STARTS
from choicelang.experiments.simulation import Design, Simulated, read_design, simulate
from choicelang.experiments.simulation.population import SimulatedPeople
from choicelang.experiments.study.entries import Entries, expression
from choicelang.experiments.study.grid import SIZES, SOURCES, Case, cases
from choicelang.frozen import frozen
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.saved import read_result

MOST_REPLICATIONS = 1_000_000
_FITTING = ("start", "draws", "starts")
_KEYS = (*SOURCES, *SIZES, *_FITTING, "replications", "seed", "same_people", "set", "grid", "candidates")
_RESULTS = ("truth", "report", "wtp", "wtp_by")
_COLUMNS = ("replication", "candidate", "quantity", "statistic", "value", "mc_error", "fits", "group", "true")


def checked(source: Source) -> CheckedModel:
    """Check a model once in each process. Sources are equal whatever they include, so that is part of the key."""
    return _checked(source, repr((source.included, source.options)))


@lru_cache(64)
def _checked(source: Source, key: str) -> CheckedModel:
    return check(source)


def _read_model(path: Path, options: Mapping[str, object] | None = None) -> Source:
    """Read a model with the texts that it includes, so that every worker has the same ones."""
    return check(replace(read_source(path), options=options)).source


@frozen
class Candidate:
    """A model to fit. `truth` and `fix` hold expressions of the true model, and `wtp` those of the candidate."""

    name: str
    model: Source
    truth: dict[str, Source]
    fix: dict[str, Source]
    wtp: dict[str, Source]
    from_truth: bool
    draws: int | None
    starts: int | None
    allow_unidentified: bool


@frozen
class StudySetting:
    """One point of the grid: a true model with its design and values. `truths` and `fixed` go by candidate."""

    number: int
    labels: dict[str, str | float]
    model: Source
    design: Design
    result: Result | None
    values: dict[str, float]
    truths: dict[str, dict[str, float]] = field(default_factory=dict)
    fixed: dict[str, list[str]] = field(default_factory=dict)
    identified: list[str] = field(default_factory=list)  # the candidates that passed the checks on a trial sample


@frozen
class Protocol:
    """What is done with every sample."""

    candidates: list[Candidate]
    seed: int
    same_people: bool
    wtp: dict[str, Source]
    wtp_by: str | None

    def sample(self, setting: StudySetting, replication: int) -> Simulated:
        seed, people = (self.seed, setting.number, replication), self.seed if self.same_people else None
        return simulate(checked(setting.model), setting.design, setting.values, seed, setting.result, (), people)


@frozen
class Plan:
    """A whole study: what is done with each sample, in which settings, and how often."""

    entries: Entries
    protocol: Protocol
    settings: list[StudySetting]
    replications: int
    report: list[str]


def read_plan(path: Path, overrides: Mapping[str, Any]) -> Plan:
    """Read a study file, and resolve its settings. `overrides` replace its keys, where they are not None."""
    study, folder = Entries.read(read_source(path, "a study")).only((*_KEYS, *_RESULTS)), path.parent
    study = replace(
        study, content=study.content | {key: value for key, value in overrides.items() if value is not None}
    )
    grid = cases(study)
    if not all("model" in case.inputs for case in grid):
        raise study.mistake("model", "the study names no true model", 'add a line such as `model = "true.choice"`')
    for name in grid[0].labels.keys() & set(_COLUMNS):
        raise study.mistake(name, f"`{name}` is a column of the results", f"write `NAME = [{{ {name} = 1 }}, ...]`")
    given = study.get("candidates", dict) or {Path(file).stem: file for file in [grid[0].inputs["model"]]}
    protocol = Protocol(
        [_candidate(study, name, entry, folder) for name, entry in given.items()],
        study.count("seed", 0, 2**63 - 1, 1),
        study.get("same_people", bool, False),
        study.formulas("wtp"),
        study.get("wtp_by", str),
    )

    @cache
    def inputs(model: str, design: str | None, result: str | None) -> tuple[Source, Design, Result | None]:
        source = _read_model(folder / model)
        return (
            source,
            read_design(checked(source), design and folder / design),
            read_result(folder / result) if result else None,
        )

    settings, trials = [], dict[Hashable, SimulatedPeople]()
    for number, case in enumerate(grid):
        source, design, result = inputs(*(case.inputs.get(key) for key in SOURCES))
        design = replace(design, people=case.inputs.get("people"), tasks=case.inputs.get("tasks"))
        setting = StudySetting(number, case.labels, source, design, result, case.values)
        # Settings that differ only in their values share a trial sample, which also shows that they can be simulated.
        if (alike := (*case.inputs.items(), *case.values)) not in trials:
            trials[alike] = protocol.sample(setting, 0).population
        settings.append(_resolved(setting, case, protocol, trials[alike]))
    return Plan(
        study, protocol, settings, study.count("replications", 1, MOST_REPLICATIONS, 100), study.names("report")
    )


def _candidate(study: Entries, name: str, entry: object, folder: Path) -> Candidate:
    own = Entries(study.source, entry if isinstance(entry, dict) else {"model": entry})
    own.only(("model", "options", "truth", "fix", "wtp", "allow_unidentified", *_FITTING))
    if not own.get("model", str):
        raise study.mistake(name, f"the candidate `{name}` names no model", 'add `model = "FILE"`')
    if (start := own.get("start", str, study.get("start", str, "truth"))) not in ("truth", "own"):
        raise study.mistake("start", f'`start` must be "truth" or "own", not "{start}"')
    for key in own.formulas("wtp").keys() - study.formulas("wtp").keys():
        raise study.mistake(key, f"`{key}` has no true WTP", "add it under `[wtp]`")
    source = _read_model(folder / own.get("model", str), own.get("options", dict))
    return Candidate(
        name,
        source,
        study.formulas("truth") | own.formulas("truth"),
        dict.fromkeys(own.names("fix"), Source("let fix = 1"))
        if isinstance(own.content.get("fix"), list)
        else own.formulas("fix"),
        study.formulas("wtp") | own.formulas("wtp"),
        start == "truth",
        own.count("draws", 1, MOST_DRAWS, study.count("draws", 1, MOST_DRAWS)),
        own.count("starts", 1, MOST_STARTS, study.count("starts", 1, MOST_STARTS)),
        own.get("allow_unidentified", bool, False),
    )


def _resolved(setting: StudySetting, case: Case, protocol: Protocol, trial: SimulatedPeople) -> StudySetting:
    """Find a setting's true values, given a `trial` sample of its model and design."""
    population = trial.at(setting.values)
    if case.scales:
        values = dict(zip(population.program.parameters.names, population.theta.tolist(), strict=True))
        for name, factor in case.scales:
            values |= {entry: values[entry] * factor + 0.0 for entry in entries(population.program, name)}
        setting = replace(setting, values=values)
        population = trial.at(values)
    formulas = dict.fromkeys(one for each in protocol.candidates for one in (*each.truth.values(), *each.fix.values()))
    numbers = {formula: _number(population, expression(formula)) for formula in formulas}
    truths, fixed = {}, {}
    for candidate in protocol.candidates:
        given = {name: numbers[formula] for name, formula in candidate.truth.items()}
        truths[candidate.name] = _shared_true_values(population, checked(candidate.model)) | given
        fixed[candidate.name] = [name for name, when in candidate.fix.items() if numbers[when]]
    return replace(setting, truths=truths, fixed=fixed)


def _shared_true_values(population: SimulatedPeople, candidate: CheckedModel) -> dict[str, float]:
    """The true values that a candidate shares by name. A class's parameter needs the same classes."""
    program, found = population.program, {}
    for item, value in zip(program.parameters.items, population.theta.tolist(), strict=True):
        if item.in_class is None or candidate.classes == program.model.classes:
            found[item.name] = value
    for name, definition in program.model.derived.items():
        if name in candidate.derived and not program.expressions.node(definition.value).axes:
            found[name] = _number(population, definition.value)
    return found


def _number(population: SimulatedPeople, formula: syntax.Expression) -> float:
    model = population.program.model
    values = population.values(population.program.expressions.node(formula), TASK)
    columns = {name.text for name in names_in(model, [formula])} - model.declared.keys()
    reads_answers = overlap(columns, answer_columns(model))
    if reads_answers or not np.isfinite(values).all() or np.ptp(values):
        message = "this must be one finite number, the same for everyone and in every sample"
        raise error("bad-study", formula.span, message, "use only the true model's parameters")
    return float(values[0])
