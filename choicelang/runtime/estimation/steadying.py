"""Checking a maximum on points that the search never saw, and going on until it and its errors are steady."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from choicelang.runtime.estimation.ascent import Ascent, allowed_disagreement, ascend, climb, disagreement
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.optimiser import LocalModel, scaled_gradient
from choicelang.runtime.estimation.products import beyond_infinity
from choicelang.runtime.estimation.replicates import ReplicatedPlace, Undefined
from choicelang.runtime.estimation.secants import as_scored, by_secants, is_borne_out, principal_axes, scored_shares
from choicelang.runtime.estimation.spectra import positive
from choicelang.runtime.integration import Integration
from choicelang.runtime.integration.sequences import Floats

NOISY = 0.02  # the variance of the maximum in its noisiest direction, above which errors would differ between seeds
AIM = 0.5  # of that, once draws must be raised
TOLERATED = 1.5  # times that, once they have been
BARELY_SCORED = 0.1  # the scores' information over the Hessian's
MOST_HESSIANS = 2
MOST_CLIMBS = 8
SHORT_CLIMBS = 2  # in a row, that must follow a long one
MOST_RETURNS = 2  # from the final points to the search
HESSIAN_REACH = 0.3  # in squared standard errors
ONE_STEP = 2.0  # likewise


def refine(
    objective: Objective, integration: Integration, x: Floats, model: LocalModel, progress: Callable[[str], None]
) -> Ascent:
    """Go from near a maximum to it. If its points moved with the parameters, fresh ones have the last word."""
    ascent = ascend(objective, integration, x, model, progress)
    position, hessian = ascent.position, ascent.hessian
    if not integration.moves or not np.isfinite(position.value):
        return ascent
    progress("checking on fresh draws")
    if not (has_edges := _may_have_edges(objective, position, hessian)):
        reported = objective.over(integration.final(position.inputs)).at(position.x)
        if (gap := scaled_gradient(objective, reported, hessian)) < integration.disagreement:
            slope, tolerance = min(ascent.scaled_gradient, gap), max(ascent.tolerance, integration.disagreement)
            return replace(ascent, scaled_gradient=slope, tolerance=tolerance, reported=reported)
    try:
        return _Steadying(objective, integration, model, has_edges, progress).ascent(position.x, hessian)
    except Undefined as failure:
        return replace(ascent, position=failure.args[0], reported=failure.args[0])


def _may_have_edges(objective: Objective, position: Position, hessian: Floats) -> bool:
    """Whether people may choose so surely that single draws decide the second derivatives.

    They may where utility is not linear in the draws, in a class, and wherever the scores show far less information.
    """
    likelihood = objective.likelihood
    if not likelihood.differentiable or likelihood.curved or likelihood.n_classes > 1:
        return likelihood.differentiable
    axes = principal_axes(hessian, objective.coordinates.is_interior(position.x))[0]
    shares = scored_shares(objective, position, axes)[0]
    by_chance = (1 - np.sqrt(len(shares) / likelihood.n_persons)) ** 2  # the least eigenvalue of a random matrix
    return objective.has_enough_people and bool(shares.min(initial=1) < BARELY_SCORED * by_chance)


def _is_far(here: ReplicatedPlace, x: Floats) -> bool:
    """Whether `x` is further off than fresh draws may put a maximum. It goes by BHHH, which has little noise."""
    step, objective = x - here.position.x, here.objective
    length = float(step @ objective.outer_product(here.mean) @ step) / objective.mean_importance
    return length > allowed_disagreement(len(x))


class _Steadying:
    """Raises the draws of the people whom the noise comes from, climbs again, and takes the Hessian anew if need be."""

    def __init__(
        self,
        objective: Objective,
        integration: Integration,
        model: LocalModel,
        has_edges: bool,
        progress: Callable[[str], None],
    ) -> None:
        self._objective, self._integration, self._scale = objective, integration, model.scale
        self._has_edges, self._progress = has_edges, progress

    def ascent(self, x: Floats, hessian: Floats) -> Ascent:
        """The final points may find a part of a posterior that the others missed. The search then goes on with it."""
        objective, integration, allowed = self._objective, self._integration, allowed_disagreement(len(x))
        here = ReplicatedPlace.fresh(objective, integration, x, hessian)
        for returns_left in reversed(range(1 + MOST_RETURNS)):
            here = self._steadied(here)
            last = here.stepped()
            position, gap = last.mean, min(here.gap, last.gap)
            on_final = objective.over(integration.final(position.inputs))
            final = on_final.at(position.x)
            if not returns_left or not last.is_contradicted(on_final, final, allowed):
                break
            integration.search_as_finely()
            here = self._climbed(last, in_doubt=True)
        reported = replace(final, scores=position.scores, gradient=position.gradient)
        return Ascent(last.objective, position, last.hessian, gap, allowed, reported, disagreement(gap, len(x)))

    def _steadied(self, here: ReplicatedPlace) -> ReplicatedPlace:
        hessian = here.hessian
        in_doubt = self._raise_draws(here, 1)
        if self._has_edges and in_doubt:
            here.hessian = as_scored(here.objective, here.mean, hessian, here.inside)
        elif self._has_edges and not is_borne_out(here.objective, here.position, hessian, here.inside):
            here = self._measured(here)
            in_doubt = self._raise_draws(here, 1)
        for _ in range(MOST_HESSIANS):
            if here.gap < HESSIAN_REACH and not in_doubt:
                break
            before, here, in_doubt = here, self._climbed(here, in_doubt), False
            while self._raise_draws(here, TOLERATED):
                here = self._climbed(here)
            if self._has_edges and _is_far(before, here.position.x):
                here = self._at_rest(here)
            here = self._measured(here)
        return here

    def _at_rest(self, here: ReplicatedPlace) -> ReplicatedPlace:
        """Climb on fresh points until that no longer leads far.

        Points miss the parts of posteriors that matter only further on, so they favour the place they were chosen at.
        A gentle slope can then pass for a maximum, and it takes a climb with more of them to tell.
        """
        objective, integration = self._objective, self._integration
        short = 0
        for _ in range(MOST_CLIMBS):
            if short == SHORT_CLIMBS or beyond_infinity(objective, here.mean) is not None:  # that way has no end
                break
            if not short:
                integration.sharpen(here.position.inputs, here.variances()[1], 1 / AIM)
            x = climb(objective, integration, here.position.x, LocalModel(self._scale))
            short = 0 if _is_far(here, x) else short + 1
            self._progress("checking on fresh draws")
            here = ReplicatedPlace.fresh(objective, integration, x, here.hessian)
        return here

    def _measured(self, here: ReplicatedPlace) -> ReplicatedPlace:
        """With the Hessian taken anew.

        It can change by a tenth within a tenth of a standard error. So a step comes first, which a few secants guide.
        """
        if not self._has_edges:
            here.hessian = here.objective.hessian(here.position)
            return here
        here.hessian = by_secants(here.places[:1], here.noise, here.hessian, here.inside, only_noisy=True)
        here = here.stepped()
        here.hessian = by_secants(here.places, here.noise, here.hessian, here.inside, progress=self._progress)
        return here

    def _climbed(self, here: ReplicatedPlace, in_doubt: bool = False) -> ReplicatedPlace:
        """On fresh sets, nearer to the maximum. Those of `here` are `in_doubt` if they had far too few draws.

        Otherwise one step on all of them gets closer than many steps on one, which would fit its draws.
        """
        if here.gap < ONE_STEP and not in_doubt:
            here = here.stepped()
            x = here.position.x
        else:
            model = LocalModel(self._scale, hessian=positive(here.hessian))
            x = climb(self._objective, self._integration, here.position.x, model)
        self._progress("checking on fresh draws")
        return ReplicatedPlace.fresh(self._objective, self._integration, x, here.hessian)

    def _raise_draws(self, here: ReplicatedPlace, tolerated: float) -> bool:
        """Whether any were raised, for noise of more than `tolerated` times what it should be."""
        by_direction, by_person = here.variances()
        excess = by_direction.sum() / self._integration.disagreement
        if self._has_edges:
            excess = max(excess, by_direction.max(initial=0) / NOISY)
        return bool(excess > tolerated) and self._integration.sharpen(here.position.inputs, by_person, excess / AIM)
