"""A change in utility, valued in money: its mean or median over people, its spread, and its sampling interval."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from choicelang.analysis.evaluator import PART, WEIGHT, Average, Batch, Cases, is_costly
from choicelang.analysis.evaluator.moments import LINES, finite_moments
from choicelang.analysis.evaluator.summaries import group_means, mean_ratios, means, medians, quantiles
from choicelang.analysis.evaluator.vocabulary import (
    ONE,
    PLAIN,
    Array,
    Axis,
    Context,
    Node,
    add,
    equal,
    exp,
    where,
)
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty import delta_method, drawn_figures, interval, movement
from choicelang.analysis.uncertainty.ranges import posterior_centre
from choicelang.frozen import frozen
from choicelang.runtime.results.welfare import MoneyValue

QUANTILES = (5, 25, 50, 75, 95)
SAME_VALUE = 1e-9  # the relative range within which a value does not vary
MOST_STEPS = 60  # of the search for a payment

NO_MEAN = "the marginal utility of money is zero, or as near as you like, for some people, so the mean does not exist"
NO_VALUE = "no finite sum of money matches the change in utility in some tasks, so the mean does not exist"
AIM_ABSOLUTE, AIM_RELATIVE = 1e-12, 1e-10  # the gap in utility at which the search for a payment stops
SOLVED_ABSOLUTE, SOLVED_RELATIVE = 1e-9, 1e-7  # with a wider gap, no payment is enough


@frozen
class UtilityGain:
    """A gain in `utility` where `mask` holds, and the `slope` of utility in price.

    Unless utility is linear in price, `remainder` is what is left of the gain after the PAYMENT.
    With an `axis`, these are values of each alternative, and without, of a whole task.
    """

    utility: Node
    slope: Node
    mask: Node
    axis: Axis | None = None
    remainder: Node | None = None


class MoneyMeasure:
    """Gains in utility over the marginal utility of money, one gain for each choice block that counts.

    `context` is that of the classes' membership.
    """

    def __init__(self, fitted: Fitted, gains: Sequence[UtilityGain], context: Context = PLAIN) -> None:
        def joined(parts: list[Node]) -> Node:
            return add(*(where(equal(PART, at), x, 0) for at, x in enumerate(parts))) if parts[1:] else parts[0]

        self.fitted = fitted
        self.program = program = fitted.population.program
        self.context = context
        self.theta = fitted.result.values[None]
        slope = joined([gain.slope for gain in gains])
        self.value = joined([gain.utility for gain in gains]) / where(
            equal(slope, 0), 0, -slope
        )  # an infinity keeps its sign
        self.mass = WEIGHT * exp(program.log_membership(context))
        self.remainder = None
        if any(gain.remainder for gain in gains):
            self.remainder = joined([gain.remainder or gain.utility for gain in gains])
        roots = [self.value, self.mass, *filter(None, [self.remainder])]
        slots = [gain.axis for gain in gains if gain.axis]
        self.cases = fitted.population.cases(roots, [gain.mask for gain in gains], slots, distinct=bool(slots))

    @cached_property
    def _fine(self) -> tuple[Cases, Array, Array]:
        cases = self.cases.fine()
        return cases, *self._weighted(cases)

    @cached_property
    def distribution(self) -> tuple[Array, Array]:
        """Values and their probabilities at the estimates, as [case, class]. Whole tasks are averaged by person."""
        return self._fine[1:] if self.cases.slot_axes else self._weighted(self.cases.people())

    @cached_property
    def reason(self) -> str:
        """Why there is no mean, if there is none."""
        cases, values, masses = self._fine
        if not np.isfinite(values[masses > 0]).all():
            return NO_VALUE if self.remainder or not (cases.dimensions or self.program.classes) else NO_MEAN
        return NO_MEAN if cases.dimensions and not self._has_mean() else ""

    def _has_mean(self) -> bool:
        """Follow the tastes of the largest values far out both ways, and see whether the value stays integrable."""
        cases, values, _ = self._fine
        largest = np.argpartition(-np.abs(values).max(axis=1), LINES)[:LINES]
        return bool(finite_moments(cases.taking(largest, np.ones(LINES)), self.value, self.theta[0]).all())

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
            return self.centre + movement(self._on_subsample, self.fitted.result, thetas, costly)

    def _on_subsample(self, count: int, thetas: Array) -> Array:
        if self.reason:
            cases = self.cases.about(count) if self.cases.slot_axes else self.cases.people(count)
            return self._reduced(cases, thetas, medians)
        _, values, masses = self._fine
        sums = np.abs(values * masses).reshape(len(self.cases), -1).sum(axis=1)
        cases = self.cases.about(count, sums / self.cases.weights)
        if self.remainder:
            return self._reduced(cases, thetas, means)
        return mean_ratios(*Average(cases, [self.value, ONE], len(thetas), contexts=[self.context] * 2)(thetas))

    def summary(self, draws: Array | None) -> MoneyValue:
        """Describe the value. `draws` are of the parameters."""
        result, (values, masses) = self.fitted.result, self.distribution
        sampled = [None] * len(self.centre) if draws is None else drawn_figures(self.at, result, draws).T
        ends = [interval(figure, result, draws) for figure in sampled]
        centres = self.centre.tolist()
        if result.posterior and draws is not None:
            centres = [posterior_centre(*pair, result, draws) for pair in zip(centres, sampled, strict=True)]
        whole, *parts = (
            MoneyValue(None if self.reason else centre, centre if self.reason else None, end["low"], end["high"])
            for centre, end in zip(centres, ends, strict=True)
        )
        if self.reason:
            whole = replace(whole, reason=self.reason)
        elif draws is not None:
            whole = replace(whole, se=delta_method(self.at, result)[0])
        if self.reason or np.ptp(values) > SAME_VALUE * np.abs(values).max():
            spread = dict(zip(map(str, QUANTILES), quantiles(values, masses, np.array(QUANTILES) / 100), strict=True))
            whole = replace(whole, quantiles=spread, share_positive=masses[values > 0].sum() / masses.sum())
        if labels := self.program.model.classes:
            by_class = zip(labels, parts or [whole], masses.sum(axis=0) / masses.sum(), strict=True)
            whole = replace(whole, classes={label: replace(part, share=share) for label, part, share in by_class})
        return whole

    def _weighted(self, cases: Cases) -> tuple[Array, Array]:
        values, masses = self._reduced(cases, self.theta, lambda *pair: np.stack(pair, axis=1))[0]
        return values, masses

    def _reduced(self, cases: Cases, thetas: Array, reduced: Callable[[Array, Array], Array]) -> Array:
        """Reduce the values over cases and classes.

        `reduced` takes values and masses as [parameters, case, class]. Without classes, masses have one row.
        """
        found = []
        batch = Batch(cases, [self.value, self.mass] if self.program.classes else [self.value], len(thetas))
        solver = self.remainder and Batch(cases, [self.remainder], batch.width)
        for run in batch.runs(thetas):
            values, masses, *_ = *batch(run), cases.weights[None, :, None]
            if solver:
                runs = zip(solver.runs(run), solver.runs(values), strict=True)
                values = np.concatenate([_payment(solver, *pair) for pair in runs])
            found.append(reduced(*group_means(values, masses, cases.size)))
        return np.concatenate(found)


def _payment(remainder: Batch, thetas: Array, guess: Array) -> Array:
    """The payment that leaves nothing of the gain, by secant steps that are halved until they help.

    It is infinite where no payment is enough.
    """
    payment, step = np.zeros(guess.shape), np.nan_to_num(guess, posinf=0, neginf=0)
    gap = first = remainder(thetas, payment)[0]
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS):
            if not (unsolved := np.abs(gap) > AIM_ABSOLUTE + AIM_RELATIVE * np.abs(first)).any():
                break
            tried = remainder(thetas, payment + step)[0]
            better = unsolved & (np.abs(tried) < np.abs(gap))
            payment = np.where(better, payment + step, payment)
            step, gap = np.where(better, step * tried / (gap - tried), step / 2), np.where(better, tried, gap)
        return np.where(
            np.abs(gap) <= SOLVED_ABSOLUTE + SOLVED_RELATIVE * np.abs(first), payment, np.sign(guess) * np.inf
        )
