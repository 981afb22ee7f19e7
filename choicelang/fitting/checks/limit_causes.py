"""A maximum at a limit, in words: what runs off, and what the data show there."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from choicelang.compiler.graph.algebra import where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node
from choicelang.compiler.models.parameters import Parameter, Role
from choicelang.dsl.diagnostics import Diagnostic, listed, warning
from choicelang.fitting.checks.counts import runaway_dispersion
from choicelang.fitting.checks.description import tallies
from choicelang.fitting.checks.subsample import Subsample
from choicelang.fitting.checks.usage import first_use
from choicelang.runtime.estimation import Estimates
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.result import limit_text

IMPOSSIBLE = 1e-6  # a probability, or an expected count, that is zero in the limit


def explain_limits(problem: Problem, estimates: Estimates) -> Iterator[Diagnostic]:
    """A warning for each class with parameters at a limit or left open, one for membership and one for the rest."""
    program = problem.program
    numbers, items = program.registry.numbers, program.parameters.items
    groups: dict[tuple[int | None, bool], list[Parameter]] = {}
    for item in (items[numbers[name]] for name in estimates.undetermined):
        of_membership = item.role is Role.MEMBERSHIP
        groups.setdefault((None if of_membership else item.in_class, of_membership), []).append(item)
    evidence = Evidence(problem, estimates)
    for (label, of_membership), members in groups.items():
        running = [item for item in members if item.name in estimates.limits]
        left_open = [item.name for item in members if item.name not in estimates.limits]
        span = first_use(program, numbers[(running or members)[0].name])
        if not running:
            edge = f"{listed(estimates.at_bound)} at a bound" if estimates.at_bound else "a spread of zero"
            edge = f"{listed(estimates.limits)} at a limit" if estimates.limits else edge
            message = f"with {edge}, the data do not determine {listed(left_open)}: other values fit as well"
            yield warning(
                "undetermined", span, message, "none is needed for the other estimates; or simplify the model"
            )
            continue
        message = f"the maximum is at a limit, where {_destinations(running, estimates.limits)}"
        fix = f"none is needed for the other estimates; {_remedy(problem, running)}"
        if facts := list(evidence.of_membership() if of_membership else evidence.of_answers(label, running)):
            message += f": {'; '.join(facts)}"
        if left_open:
            message += f". The data then do not determine {listed(left_open)}"
        if any(item.role is Role.DISPERSION for item in running) and (
            runaway := runaway_dispersion(program, estimates.values)
        ):
            message, fix = f"{message}. {runaway[0]}", runaway[1]
        yield warning("at-limit", span, message, fix)


def _destinations(running: list[Parameter], limits: dict[str, float]) -> str:
    names: dict[str, list[str]] = {}
    for item in running:
        names.setdefault(limit_text(limits[item.name]), []).append(item.name)
    return ", and ".join(f"{listed(own)} {'go' if own[1:] else 'goes'} to {end}" for end, own in names.items())


def _remedy(problem: Problem, running: list[Parameter]) -> str:
    if any(_lognormal(problem, item) for item in running):
        return "see whether the other sign fits better, by swapping `lognormal` and `-lognormal`"
    if problem.program.classes:
        return "for finite values, use fewer classes, share the parameter between them, or bound it"
    return "for finite values, bound the parameter with `between`, or fix it"


def _lognormal(problem: Problem, item: Parameter) -> str | None:
    """The random variable whose `mu` this is."""
    variable, _, slot = item.name.partition("[")[0].rpartition(".")
    return variable if slot == "mu" and variable in problem.program.model.randoms else None


class Evidence:
    """Statements about the data at the estimates. People count in a class by their posterior probability of it."""

    def __init__(self, problem: Problem, estimates: Estimates) -> None:
        self.problem, self.program, self.estimates = problem, problem.program, estimates
        self.frequencies = problem.likelihood.frequencies

    def of_membership(self) -> Iterator[str]:
        """The classes that are empty, and the people whom their characteristics alone keep out of others."""
        classes, empty = self.program.model.classes, self.estimates.empty_classes
        yield from (f"nobody belongs to class {classes[at]}" for at in empty)
        if self.problem.likelihood.dimensions:
            return
        counts = self.frequencies @ (self._by_class(self.program.log_membership(), PERSON) < np.log(IMPOSSIBLE))
        for at in np.setdiff1d(np.flatnonzero(counts), empty).astype(int):
            people = f"{counts[at]:,.0f} of the {self.frequencies.sum():,.0f} people"
            yield f"{people} have no chance of being in class {classes[at]}"

    def of_answers(self, label: int | None, running: list[Parameter]) -> Iterator[str]:
        """What holds in the class numbered `label`, or in the whole sample, and bears on the `running` parameters."""
        vanishing = [item for item in running if self.estimates.limits[item.name] == -np.inf]
        if variables := list(filter(None, (_lognormal(self.problem, item) for item in vanishing))):
            yield f"the median of {listed(variables)} vanishes"
        else:
            yield from self._never_picked(label) if label is not None else ()
            yield from self._certain(label)

    def _never_picked(self, label: int) -> Iterator[str]:
        for block in self.program.blocks:
            chosen, offered, _ = tallies(block, self._members(label))
            never = np.flatnonzero((chosen < IMPOSSIBLE**0.5) & (offered >= 1))
            if len(never):
                picks = "picks" if len(block.picks) == 1 else "ranks first"
                labels = "any of " * (len(never) > 1) + listed(block.alternatives.labels[at] for at in never)
                yield f"nobody in class {self.program.model.classes[label]} {picks} {labels}"

    def _certain(self, label: int | None) -> Iterator[str]:
        """The choices that are predicted without error. With draws, no single probability stands for a task."""
        likelihood = self.problem.likelihood
        if likelihood.dimensions or likelihood.task_dimensions or label is None and self.program.classes:
            return
        weights = self._members(label)[self.problem.sample.panel.owners]
        for block in self.program.blocks:
            logs = self._by_class(where(block.asked, block.log_probability(), np.nan), TASK)[:, label or 0]
            certain, asked = weights @ (logs > -IMPOSSIBLE), weights @ ~np.isnan(logs)
            if certain >= 1:
                whose = "the" if label is None else f"class {self.program.model.classes[label]}'s"
                yield f"{certain:,.0f} of {whose} {asked:,.0f} choices are predicted with certainty"

    def _members(self, label: int | None) -> Array:
        return self.frequencies * (1 if label is None else self.estimates.class_probabilities[:, label])

    def _by_class(self, node: Node, level: Axis) -> Array:
        """A node's values at the estimates, as [person or task, class]."""
        axes = (level, *filter(None, [self.program.classes]))
        with np.errstate(all="ignore"):
            found = evaluate(self._whole.known(node, self.estimates.values), self._whole.panel, axes)
        return found.reshape(len(found), -1)

    @cached_property
    def _whole(self) -> Subsample:
        return Subsample(self.problem)
