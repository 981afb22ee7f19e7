"""Points centred on each person, and as many of them as that person needs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from choicelang.dsl.settings import Settings
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.accuracy import (
    MOST_PER_PERSON,
    counts_for_less_noise,
    raised_counts,
    simulation_error,
    with_unevenness,
)
from choicelang.runtime.integration.budget import LEAST_DISAGREEMENT, budget_for
from choicelang.runtime.integration.integration import REPLICATES, Integration
from choicelang.runtime.integration.proposal import SETS
from choicelang.runtime.integration.rules import Cubature, default_nodes, hermite_rule, require_few_nodes
from choicelang.runtime.integration.sequences import Floats, Integers
from choicelang.runtime.integration.tracking import LEAST_SURVEY, Tracker
from choicelang.runtime.integration.transport import MovingPoints

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

MOST_RAISES = 4
MOST_MATCHED = 1024  # points for each person, to find their moments with
DRAW_COST = 4  # in tasks
SHARPENED_WORK = (1.5e8, 2e8, 2e8)  # the most draws times tasks times parameters, at each sharpening in turn
MARGIN = 1.4  # a sharpening aims this much beyond its factor, and one that would gain less is not made
LARGER_PILOT = 3
DISAGREEMENT_PER_ERROR = 3.0
WIDENED_COUNT = 1024  # the most that a proposal over several modes begins with
ROUGH_REACH = 1.4  # the log of the most that points may be stretched
FINE_REACH = 0.35


class AdaptiveDraws(Integration):
    """The proposals follow the parameters from call to call. `counts` are raised until the error is small."""

    moves = True

    def __init__(self, likelihood: Likelihood, settings: Settings, rules: dict[int, Cubature] | None = None) -> None:
        super().__init__(likelihood, settings)
        self.budget = budget_for(likelihood)
        self.disagreement = self.budget.disagreement
        self.tracker = Tracker(likelihood, settings.seed, {} if rules is None else rules)
        self.counts = np.full(likelihood.n_persons, self.budget.first)
        self._surveyed = False
        self._sharpenings = 0
        self._pilot = self.budget.pilot
        self._fine_counts: Integers | None = None

    def restarted(self) -> Integration:
        return type(self)(self.likelihood, self.settings, self.tracker.proposal.rules)

    def rough(self, theta: Floats) -> MovingPoints:
        """The same randomisation each time, so that values at different parameters can be compared."""
        tracker = self.tracker
        tracker.follow(theta, self.budget.rough)
        return MovingPoints(tracker.proposal.points(self.budget.rough), tracker.new_transport(theta), ROUGH_REACH)

    def fine(self, theta: Floats) -> MovingPoints:
        self._follow(theta)
        if self._fine_counts is None:
            if self.budget.search_thrift or self.settings.draws:
                self._calibrate(theta, self.budget.search_thrift or 1.0)
            self._fine_counts = self.counts
        if self.likelihood.curved and not self._sharpenings:
            self.tracker.new_transport(theta, self._pilot)
        return self.replicate(theta)

    def accurate(self, theta: Floats) -> Points:
        self.tracker.follow(theta, self.budget.first)
        self._survey_once(theta)
        searched = 0 if self._fine_counts is None else self._fine_counts
        self.counts = np.maximum(self.counts, np.clip(searched, self.budget.accurate, MOST_PER_PERSON))
        self._calibrate(theta, 1.0)
        return self.tracker.fresh_points(self.counts)

    def final(self, theta: Floats) -> MovingPoints:
        return MovingPoints(self.accurate(theta), self.tracker.continued_transport(theta), FINE_REACH)

    def replicate(self, theta: Floats) -> MovingPoints:
        assert self._fine_counts is not None
        self._follow(theta)
        transport = self.tracker.current_transport(theta, self._pilot)
        return MovingPoints(self.tracker.fresh_points(self._fine_counts), transport, FINE_REACH)

    def sharpen(self, theta: Floats, variances: Floats, factor: float) -> bool:
        if self.settings.draws or self._fine_counts is None or self._sharpenings == len(SHARPENED_WORK):
            return False
        before = self._fine_counts
        self._sharpenings += 1
        variances = with_unevenness(variances, self.tracker.proposal.unevenness)
        costs = self.likelihood.tasks_per_person + DRAW_COST
        most_work = SHARPENED_WORK[self._sharpenings - 1] / len(self.likelihood.parameters.items)
        counts = counts_for_less_noise(before, variances, variances.sum() / factor / MARGIN, costs, most_work)
        if variances @ (before / counts) > variances.sum() / MARGIN:
            return False
        self._fine_counts, self._pilot = counts, LARGER_PILOT * self.budget.pilot
        self.tracker.match(theta, np.where(counts > before, np.minimum(counts, MOST_MATCHED), 0))
        return True

    def search_as_finely(self) -> None:
        assert self._fine_counts is not None
        self._fine_counts = np.maximum(self._fine_counts, self.counts)

    def error(self, theta: Floats, loglik: Floats) -> float:
        """From new replicates. Those that set the counts understate it, since raising stops where they agree."""
        others = (self.tracker.fresh_points(self.counts) for _ in range(REPLICATES - 1))
        replicates = np.vstack([loglik, *(self.likelihood.logliks(theta, points) for points in others)])
        return simulation_error(replicates, self.likelihood.importance, self.tracker.proposal.dealt(SETS, 0))

    def _follow(self, theta: Floats) -> None:
        counts = self.budget.first if self._fine_counts is None else self._fine_counts
        self.tracker.follow(theta, np.minimum(counts, max(MOST_MATCHED, self.budget.first)))

    def _survey_once(self, theta: Floats) -> None:
        if not self._surveyed:
            self._surveyed = True
            least = min(16 * self.budget.first, WIDENED_COUNT)
            self.counts = np.where(self.tracker.survey(theta, self.counts), np.maximum(self.counts, least), self.counts)

    def _calibrate(self, theta: Floats, thrift: float) -> None:
        """Measure each person's variance by replicates, and raise their count while that is worth it."""
        importance, tracker = self.likelihood.importance, self.tracker
        self._survey_once(theta)
        if self.settings.draws:
            self.counts = np.full_like(self.counts, self.settings.draws)
        changed = np.ones(len(importance), bool)
        replicates = np.empty((REPLICATES - 1, len(importance)))  # log-likelihoods with the latest `counts`
        for raises_left in reversed(range(1 if self.settings.draws else MOST_RAISES + 1)):
            for replicate in replicates:
                by_class = tracker.match(theta, np.where(changed, self.counts, 0))[changed]
                replicate[changed] = np.logaddexp.reduce(by_class, axis=1)
            variances = with_unevenness(replicates.var(axis=0, ddof=1), tracker.proposal.unevenness)
            variances *= (importance / importance.mean()) ** 2
            counts = raised_counts(self.counts, variances, self.budget.precise, thrift)
            if not raises_left or not (changed := counts != self.counts).any():
                break
            self.counts = counts
        # Sharp edges slow even a lattice, and then its gradient is no more precise than its value.
        error = simulation_error(replicates, importance, tracker.proposal.dealt(SETS, 0)) / importance.mean()
        self.disagreement = max(self.budget.disagreement, min(DISAGREEMENT_PER_ERROR * error, LEAST_DISAGREEMENT))


class Quadrature(AdaptiveDraws):
    """Gauss-Hermite nodes, centred as adaptive draws are."""

    def __init__(self, likelihood: Likelihood, settings: Settings, rules: dict[int, Cubature] | None = None) -> None:
        nodes = settings.draws or default_nodes(likelihood.dimensions)
        require_few_nodes(nodes, likelihood.dimensions)
        super().__init__(likelihood, settings, rules)
        self.nodes = hermite_rule(nodes, likelihood.dimensions)

    def fine(self, theta: Floats) -> MovingPoints:
        return MovingPoints(self.accurate(theta), self.tracker.new_transport(theta), FINE_REACH)

    def replicate(self, theta: Floats) -> MovingPoints:
        """The same nodes again, since they have no randomisation."""
        self.tracker.follow(theta, max(self.budget.first, LEAST_SURVEY))
        return MovingPoints(
            self.tracker.proposal.shared(self.nodes), self.tracker.continued_transport(theta), FINE_REACH
        )

    def accurate(self, theta: Floats) -> Points:
        self.tracker.follow(theta, max(self.budget.first, LEAST_SURVEY))
        self._survey_once(theta)
        for _ in range(REPLICATES):
            self.tracker.match(theta, np.maximum(self.counts, LEAST_SURVEY))
        return self.tracker.proposal.shared(self.nodes)

    def error(self, theta: Floats, loglik: Floats) -> float:
        """Nodes have no randomisation, so their error is the distance from an adaptive rule that is accurate."""
        check = adapted_points(self.likelihood, theta, self.settings.seed)
        return abs(float(self.likelihood.importance @ (self.likelihood.logliks(theta, check) - loglik)))


@np.errstate(all="ignore")
def adapted_points(likelihood: Likelihood, theta: Floats, seed: int) -> Points:
    """Accurate points for a likelihood that is `centred`."""
    return AdaptiveDraws(likelihood, Settings(seed=seed)).accurate(theta)
