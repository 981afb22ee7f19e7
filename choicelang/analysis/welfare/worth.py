"""A change in utility, valued in money: its mean or median over people, its spread, and its sampling interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population.batch import Batch, is_costly
from choicelang.analysis.population.cases import FINE, PART, WEIGHT, Cases, cases_for
from choicelang.analysis.population.clouds import grouped, means, medians, quantiles, ratios
from choicelang.analysis.uncertainty import delta_method, interval, movement
from choicelang.compiler.graph.algebra import equal, exp, where
from choicelang.compiler.graph.node import Array, Axis, Node, add
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.compiler.lowering.program import Program

QUANTILES = (5, 25, 50, 75, 95)
LINES = 32  # along which a value is followed to see whether it has a mean
MOST_STEPS = 60

NO_MEAN = "the marginal utility of money is zero, or as near as you like, for some people, so the mean does not exist"
NO_VALUE = "no finite sum of money matches the change in utility in some tasks, so the mean does not exist"


@dataclass(frozen=True)
class Piece:
    """A `gain` in utility where `mask` holds, and the `slope` of utility in price.

    Unless utility is linear in price, `left` is what remains of the gain after the PAYMENT.
    With an `axis`, these are values of each alternative, and without, of a whole task.
    """

    gain: Node
    slope: Node
    mask: Node
    axis: Axis | None = None
    left: Node | None = None


class Worth:
    """There is one piece for each choice block that counts. `context` is that of the classes' membership."""

    def __init__(self, fitted: Fitted, program: Program, pieces: Sequence[Piece], context: Context = PLAIN) -> None:
        def joined(parts: list[Node]) -> Node:
            return add(*(where(equal(PART, at), x, 0) for at, x in enumerate(parts))) if parts[1:] else parts[0]

        self.fitted, self.program, self.theta = fitted, program, fitted.result.values[None]
        self.gain, self.slope = joined([p.gain for p in pieces]), joined([p.slope for p in pieces])
        self.value = self.gain / where(equal(self.slope, 0), 0, -self.slope)  # an infinity has the gain's sign
        self.mass = WEIGHT * exp(program.log_membership(context))
        self.left = None
        if any(piece.left for piece in pieces):
            self.left = joined([piece.left or piece.gain for piece in pieces])
        roots = [self.value, self.mass, *filter(None, [self.left])]
        self.cases = cases_for(program, roots, [p.mask for p in pieces], [p.axis for p in pieces if p.axis])

    @cached_property
    def _fine(self) -> tuple[Cases, Array, Array]:
        cases = self.cases.fine()
        return cases, *self._cloud(cases)

    @cached_property
    def distribution(self) -> tuple[Array, Array]:
        """Values and their probabilities at the estimates, as [case, class]. Whole tasks are averaged by person."""
        return self._fine[1:] if self.cases.slot_axes else self._cloud(self.cases.people(FINE))

    @cached_property
    def reason(self) -> str:
        """Why there is no mean, if there is none."""
        cases, values, masses = self._fine
        if not np.isfinite(values[masses > 0]).all():
            return NO_VALUE if self.left or not (cases.dimensions or self.program.classes) else NO_MEAN
        return NO_MEAN if cases.dimensions and self._has_pole() else ""

    def _has_pole(self) -> bool:
        """Follow the tastes of the largest values far out both ways, and see whether the value passes infinity."""
        cases, values, _ = self._fine
        largest = np.argpartition(-np.abs(values).max(axis=1), LINES)[:LINES]
        steps = np.sinh(np.linspace(-4.5, 4.5, 128))
        directions = cases.z[largest] / np.linalg.norm(cases.z[largest], axis=1, keepdims=True)
        z = (directions[:, None] * steps[:, None]).reshape(-1, directions.shape[1])
        lines = cases.taking(largest.repeat(len(steps)), np.ones(len(z)), z)
        found = Batch(lines, [self.value, self.slope], 1)(self.theta)
        value, slope = (x.reshape(len(largest), len(steps), -1) for x in found)
        if (slope[:, np.abs(steps) < 6] == 0).any():
            return True
        with np.errstate(all="ignore"):
            jumps = np.diff(value, axis=1)
            before, across, after = jumps[:, :-2], jumps[:, 1:-1], jumps[:, 2:]
            reverses = (before * across < 0) & (across * after < 0) & (np.abs(across) > 1e-6 * np.abs(value[:, 1:-2]))
            return bool((reverses & (np.sign(slope[:, 1:-2]) * np.sign(slope[:, 2:-1]) < 0)).any())

    @cached_property
    def centre(self) -> Array:
        """Overall and then for each class: the mean, or without one the median."""
        if not self.reason:
            return means(self._fine[1][None], self._fine[2][None])[0]
        values, masses = self.distribution
        groups = [(values, masses), *zip(values.T, masses.T, strict=True)]
        return np.array([quantiles(*group, [0.5])[0] for group in groups[: 1 + len(self.program.model.classes)]])

    def at(self, thetas: Array) -> Array:
        """The `centre` for each row of parameters. Few cases measure how far it moves from its precise value."""
        costly = is_costly(self.value) and not self.reason  # a median is too rough for slopes
        with np.errstate(invalid="ignore"):
            return self.centre + movement(self._rough, self.fitted.result, thetas, costly)

    def _rough(self, count: int, thetas: Array) -> Array:
        if self.reason:
            cases = self.cases.about(count) if self.cases.slot_axes else self.cases.people(count)
            return self._clouds(cases, thetas, medians)
        _, values, masses = self._fine
        sums = np.abs(values * masses).reshape(len(self.cases), -1).sum(axis=1)
        cases = self.cases.about(count, sums / self.cases.weights)
        if self.left:
            return self._clouds(cases, thetas, means)
        batch = Batch(cases, [self.mass * self.value, self.mass], len(thetas), True, self.fitted.threads)
        return np.concatenate([ratios(*batch(run)) for run in batch.runs(thetas)])

    def summary(self, draws: Array | None) -> dict[str, Any]:
        """`draws` are of the parameters. `low` and `high` belong to the mean, or without one to the median."""
        values, masses = self.distribution
        sampled = [None] * len(self.centre) if draws is None else self.at(draws).T
        name = "median" if self.reason else "estimate"
        found = [{"estimate": None, name: x, **interval(d)} for x, d in zip(self.centre, sampled, strict=True)]
        whole: dict[str, Any] = found[0]
        if draws is not None and not self.reason:
            whole["se"] = delta_method(self.at, self.fitted.result)[0]
        if self.reason:
            whole["reason"] = self.reason
        if self.reason or np.ptp(values) > 1e-9 * np.abs(values).max():
            spread = quantiles(values, masses, np.array(QUANTILES) / 100)
            whole["quantiles"] = dict(zip(map(str, QUANTILES), spread, strict=True))
            whole["share_positive"] = masses[values > 0].sum() / masses.sum()
        if labels := self.program.model.classes:
            shares = masses.sum(axis=0) / masses.sum()
            whole["classes"] = {c: x | {"share": s} for c, x, s in zip(labels, found[1:], shares, strict=True)}
        return whole

    def _cloud(self, cases: Cases) -> tuple[Array, Array]:
        values, masses = self._clouds(cases, self.theta, lambda *cloud: np.stack(cloud, axis=1))[0]
        return values, masses

    def _clouds(self, cases: Cases, thetas: Array, reduced: Callable[[Array, Array], Array]) -> Array:
        """`reduced` takes values and masses as [parameters, case, class]. Without classes, masses have one row."""
        threads, found = self.fitted.threads, []
        batch = Batch(
            cases, [self.value, self.mass] if self.program.classes else [self.value], len(thetas), False, threads
        )
        solver = self.left and Batch(cases, [self.left], batch.width, threads=threads)
        for run in batch.runs(thetas):
            values, masses, *_ = *batch(run), cases.weights[None, :, None]
            if solver:
                pieces = zip(solver.runs(run), solver.runs(values), strict=True)
                values = np.concatenate([_payment(solver, *piece) for piece in pieces])
            found.append(reduced(*grouped(values, masses, cases.size)))
        return np.concatenate(found)


def _payment(left: Batch, thetas: Array, guess: Array) -> Array:
    """The payment that leaves nothing of the gain, by secant steps that are halved until they help.

    It is infinite where no payment is enough.
    """
    payment, step = np.zeros(guess.shape), np.nan_to_num(guess, posinf=0, neginf=0)
    gap = first = left(thetas, payment)[0]
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS):
            if not (unsolved := np.abs(gap) > 1e-12 + 1e-10 * np.abs(first)).any():
                break
            tried = left(thetas, payment + step)[0]
            better = unsolved & (np.abs(tried) < np.abs(gap))
            payment = np.where(better, payment + step, payment)
            step, gap = np.where(better, step * tried / (gap - tried), step / 2), np.where(better, tried, gap)
        return np.where(np.abs(gap) <= 1e-9 + 1e-7 * np.abs(first), payment, np.sign(guess) * np.inf)
