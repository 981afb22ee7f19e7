"""Points in many dimensions, on simulated data. Each task reads one coefficient, so a grid gives the exact answer."""

import numpy as np
import polars as pl
import pytest
from scipy.special import log_expit, logsumexp, softmax

import choicelang
from choicelang.dsl.settings import Settings
from choicelang.runtime.integration import integration_for
from choicelang.runtime.integration.modes import Modes
from choicelang.runtime.integration.tracking import Tracker
from choicelang.runtime.problem import prepare

PEOPLE, DIMENSIONS, MEAN, SPREAD = 30, 16, 0.5, 2.0
THETA = np.tile([MEAN, SPREAD], DIMENSIONS)
GRID, SPACING = np.linspace(-9, 9, 2001, retstep=True)


@pytest.fixture(scope="module")
def case():
    """The likelihood, and the log of each person's integrand along each dimension of the grid."""
    random = np.random.default_rng(0)
    x = random.normal(size=(PEOPLE, DIMENSIONS)) * 1.5
    first = x * random.normal(MEAN, SPREAD, x.shape) + random.logistic(size=x.shape) > 0
    columns = {f"x{k}": (x * (np.arange(DIMENSIONS) == k)).ravel() for k in range(DIMENSIONS)}
    frame = pl.DataFrame(columns | {"id": np.arange(PEOPLE).repeat(DIMENSIONS), "picked": 2 - first.ravel()})
    names = [f"b{k}" for k in range(DIMENSIONS)]
    utility = " + ".join(f"{name} * x{k}" for k, name in enumerate(names))
    block = f"choice picked {{\nalternatives 1, 2\nutility 1 = {utility}\nutility 2 = 0\n}}"
    model = choicelang.Model(f"person id\nrandom {', '.join(names)} ~ normal\n{block}")
    signed = np.where(first, x, -x)[..., None]
    return prepare(model.checked, frame, threads=1).likelihood, log_expit(signed * (MEAN + SPREAD * GRID)) - GRID**2 / 2


def test_points_are_centred_on_the_mean_and_not_on_the_mode(case):
    likelihood, integrand = case
    means = softmax(integrand, axis=2) @ GRID
    tracker, modes = Tracker(likelihood, 1, {}), Modes(likelihood)
    tracker.follow(THETA, 256)
    modes.follow(THETA, 0.01)
    miss, miss_of_modes = (np.linalg.norm(found.centre[:, 0] - means) for found in (tracker.proposal, modes))
    assert miss < miss_of_modes / 2


@np.errstate(all="ignore")
def test_the_likelihood_is_the_exact_one_within_its_error(case):
    likelihood, integrand = case
    exact = (logsumexp(integrand, axis=2) + np.log(SPACING / np.sqrt(2 * np.pi))).sum()
    integration = integration_for(likelihood, Settings())
    integration.rough(THETA / 2)  # so that the points must follow a long way
    loglik = likelihood.evaluate(THETA, integration.accurate(THETA))[0]
    reported = integration.error(THETA, loglik)
    assert reported < 0.1 and abs(loglik.sum() - exact) < 4 * reported
