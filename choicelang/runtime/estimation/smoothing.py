"""How hard to penalise each spline: as the user says, or by REML, GCV or UBRE."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from choicelang.dsl.diagnostics import error
from choicelang.frozen import frozen
from choicelang.runtime.estimation.estimates import Smooth
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.optimiser import LocalModel, maximise
from choicelang.runtime.estimation.spectra import spectrum
from choicelang.runtime.integration.sequences import Floats

GRID = 40  # smoothings tried for each spline on the quadratic model
SWEEPS = 3  # of the grid over all splines
MOST_STEPS = 8  # to the bottom of the valley
PROBE = 0.1  # in log smoothing
TOLERANCE = 1e-11  # of each refit, in squared standard errors
SETTLED = 0.01  # the relative change in the smoothings at which the search ends
NEARLY = 1e-4  # the search ends where a spline is this near to straight, or to unpenalised


@frozen
class PenalisedFit:
    """A penalised maximum, with the gradient and negative Hessian of the unpenalised log-likelihood there."""

    smoothings: Floats
    x: Floats
    loglik: float
    gradient: Floats
    hessian: Floats


Refit = Callable[[Objective, PenalisedFit, Floats], PenalisedFit]  # from one fit to that for other smoothings


def penalised(objective: Objective, smoothings: Floats) -> Objective:
    return replace(objective, penalty=_penalty(objective, smoothings) if len(smoothings) else None)


def first_smoothings(objective: Objective, position: Position) -> Floats:
    """Where it is to be chosen, one that leaves a few bends."""
    information = objective.outer_product(position) if np.isfinite(position.value) else np.eye(len(position.x))
    penalties = objective.coordinates.parameters.penalties
    return np.array(
        [
            _balances(information, roughness)[-3:][0] if isinstance(penalty.smoothing, str) else penalty.smoothing
            for penalty, roughness in zip(penalties, objective.coordinates.roughness, strict=True)
        ],
        float,
    )


def chosen_smoothings(objective: Objective, x: Floats, smoothings: Floats) -> tuple[Floats, Floats]:
    """The best smoothings, and the coordinates that go with them.

    The quadratic model of the likelihood, which costs no evaluation, finds the right valley and comes near its bottom.
    Refits take the last steps.
    """
    penalties, roughness = objective.coordinates.parameters.penalties, objective.coordinates.roughness
    chosen = [index for index, penalty in enumerate(penalties) if isinstance(penalty.smoothing, str)]
    objective = penalised(objective, smoothings)
    fit = _fit_at(objective, maximise(objective, objective.at(x), TOLERANCE), smoothings)
    balances = {index: _balances(fit.hessian, roughness[index]) for index in chosen}
    grids = {index: np.geomspace(ends[0] * NEARLY, ends[-1] / NEARLY, GRID) for index, ends in balances.items()}
    for _ in range(SWEEPS):
        model = partial(_predicted, objective, fit)
        for index, grid in grids.items():
            trials = (model(_with(smoothings, index, value)) for value in grid)
            smoothings = min(trials, key=partial(_criterion, objective, index=index)).smoothings
        smoothings = _descended(objective, _predicted, model(smoothings), grids)[0]
        if _are_close(smoothings, fit.smoothings):
            break
        fit = _refit(objective, fit, smoothings)
    smoothings, fit = _descended(objective, _refit, fit, grids)
    return smoothings, fit.x


def _descended(
    objective: Objective, refit: Refit, fit: PenalisedFit, grids: dict[int, Floats]
) -> tuple[Floats, PenalisedFit]:
    """Take Newton's steps in each log smoothing, within its grid. Also return the last fit, which is near the end."""
    smoothings = fit.smoothings
    for _ in range(MOST_STEPS):
        before = smoothings
        for index, grid in grids.items():
            fit = refit(objective, fit, smoothings)
            probes = (_with(smoothings, index, smoothings[index] * np.exp(shift)) for shift in (-PROBE, PROBE))
            left, right = (_criterion(objective, refit(objective, fit, probe), index) for probe in probes)
            bend = left + right - 2 * _criterion(objective, fit, index)
            shift = np.clip(PROBE * (left - right) / (2 * bend), -1, 1) if bend > 0 else np.sign(left - right)
            smoothings = _with(smoothings, index, np.clip(smoothings[index] * np.exp(shift), grid[0], grid[-1]))
        if _are_close(smoothings, before):
            break
    return smoothings, fit


def _are_close(smoothings: Floats, others: Floats) -> bool:
    return np.allclose(smoothings, others, rtol=SETTLED, atol=0)


def smooths(objective: Objective, hessian: Floats, smoothings: Floats) -> dict[str, Smooth]:
    """`hessian` is negative, and penalised."""
    if objective.penalty is None:
        return {}
    freedom = _freedom(objective, hessian, objective.penalty)
    return {
        penalty.name: Smooth(float(smoothing), float(freedom[list(penalty.parameters)].sum()))
        for penalty, smoothing in zip(objective.coordinates.parameters.penalties, smoothings, strict=True)
    }


def _with(smoothings: Floats, index: int, value: float) -> Floats:
    return np.where(np.arange(len(smoothings)) == index, value, smoothings)


def _balances(information: Floats, roughness: Floats) -> Floats:
    """The smoothings at which the penalty weighs as much as the data, for each bend from the finest on."""
    bent = (roughness.diagonal() > 0) & (information.diagonal() > 0)
    return np.sort(information.diagonal()[bent] / roughness.diagonal()[bent]) if bent.any() else np.ones(1)


def _penalty(objective: Objective, smoothings: Floats) -> Floats:
    return np.tensordot(smoothings, objective.coordinates.roughness, 1)


def _refit(objective: Objective, near: PenalisedFit, smoothings: Floats) -> PenalisedFit:
    """The maximum for these smoothings. Newton's steps find it, on the Hessian of a fit that is `near`."""
    if np.array_equal(smoothings, near.smoothings):
        return near
    objective, penalty = penalised(objective, smoothings), _penalty(objective, smoothings)
    coordinates = objective.coordinates
    guess = np.clip(_predicted(objective, near, smoothings).x, coordinates.floor, coordinates.ceiling)
    position = objective.at(np.where(coordinates.free, guess, near.x))
    if not position.value > near.loglik - near.x @ penalty @ near.x / 2:
        position = objective.at(near.x)
    position = maximise(objective, position, TOLERANCE, model=LocalModel(hessian=near.hessian + penalty))
    return _fit_at(objective, position, smoothings)


def _fit_at(objective: Objective, position: Position, smoothings: Floats) -> PenalisedFit:
    """`objective` has the penalty of these smoothings."""
    pull = _penalty(objective, smoothings) @ position.x
    loglik = position.value + float(position.x @ pull) / 2
    hessian = replace(objective, penalty=None).hessian(position)
    return PenalisedFit(smoothings, position.x, loglik, position.gradient + pull, hessian)


def _predicted(objective: Objective, fit: PenalisedFit, smoothings: Floats) -> PenalisedFit:
    """The maximum for other smoothings, if the log-likelihood were quadratic."""
    penalty = _penalty(objective, smoothings)
    step = _inverse(objective, fit.hessian + penalty) @ (fit.gradient - penalty @ fit.x)
    change = fit.hessian @ step
    loglik = fit.loglik + float(step @ (fit.gradient - change / 2))
    return PenalisedFit(smoothings, fit.x + step, loglik, fit.gradient - change, fit.hessian)


def _criterion(objective: Objective, fit: PenalisedFit, index: int) -> float:
    """What the penalty `index` asks to have least, up to terms that do not depend on its smoothing."""
    coordinates = objective.coordinates
    spline = coordinates.parameters.penalties[index]
    penalty = _penalty(objective, fit.smoothings)
    hessian = fit.hessian + penalty
    deviance = -2 * fit.loglik
    if spline.smoothing == "reml":
        rank = (spectrum(np.array(spline.matrix))[1] > 1e-10).sum()  # scaled, since bends differ by any factor
        volume = np.linalg.slogdet(hessian[np.ix_(coordinates.free, coordinates.free)])[1]
        return deviance + fit.x @ penalty @ fit.x + volume - rank * np.log(fit.smoothings[index])
    freedom = _freedom(objective, hessian, penalty).sum()
    if spline.smoothing == "ubre":
        return deviance + 2 * freedom
    if deviance < 0:
        raise error(
            "gcv-needs-deviance",
            coordinates.parameters.items[spline.parameters[0]].span,
            f"GCV cannot choose the smoothing of `{spline.name}`, since this model's log-likelihood is positive",
            'use smoothing = "reml"',
        )
    count = objective.importance @ objective.likelihood.tasks_per_person
    return deviance / max(1 - freedom / count, 1e-9) ** 2


def _freedom(objective: Objective, hessian: Floats, penalty: Floats) -> Floats:
    """Each coordinate's effective degrees of freedom."""
    return objective.coordinates.free * (1 - np.einsum("ij,ji->i", _inverse(objective, hessian), penalty))


def _inverse(objective: Objective, hessian: Floats) -> Floats:
    free = np.ix_(objective.coordinates.free, objective.coordinates.free)
    scale, values, vectors = spectrum(hessian[free])
    inverse = np.zeros_like(hessian)
    inverse[free] = (vectors / np.abs(values).clip(1e-12)) @ vectors.T / scale / scale[:, None]
    return inverse
