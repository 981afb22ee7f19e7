"""Starts that climb in step, against the ordinary optimiser and against each start alone."""

import numpy as np
import polars as pl
import pytest

import choicelang
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.lockstep import Lockstep
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.estimation.optimiser import maximise
from choicelang.runtime.execution.totals import OUTER_PRODUCT, TotalsAtMany
from choicelang.runtime.problem import prepare

# The thresholds have a chart, `cap` ends on its bound, and people have different numbers of tasks and weights.
TEXT = """person id
weight w
param b
param cap between 0 and 0.2
outcome y ~ ordered_logit(b * x + cap * z)
"""


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    random = np.random.default_rng(0)
    owners = np.sort(random.integers(150, size=600))
    x, z = random.normal(size=(2, 600))
    answers = np.digitize(x + z + random.logistic(size=600), [-1, 0, 1])
    folder = tmp_path_factory.mktemp("lockstep")
    pl.DataFrame({"id": owners, "w": 1 + owners % 3, "x": x, "z": z, "y": answers}).write_csv(folder / "data.csv")
    (folder / "model.choice").write_text(f'data "data.csv"\n{TEXT}')
    return choicelang.load(folder / "model.choice").checked


def objective_of(checked, threads=1):
    likelihood = prepare(checked, threads=threads).likelihood
    return Objective(likelihood, Coordinates(likelihood.parameters))


def starts_of(objective, count=8):
    coordinates = objective.coordinates
    x = coordinates.of(coordinates.initial) + np.random.default_rng(1).uniform(0, 1, (count, len(coordinates.free)))
    return np.clip(x, coordinates.low, np.where(np.isfinite(coordinates.high), coordinates.high / 2, np.inf))


@np.errstate(all="ignore")
def climbed(objective, x, **options):
    return Lockstep(objective, np.ones(x.shape[1])).climb(x, np.full(len(x), -np.inf), **options)


@pytest.mark.parametrize("in_place", [True, False])
def test_totals_are_the_weighted_sums_of_each_evaluation(checked, in_place, monkeypatch):
    objective = objective_of(checked, threads=2)
    likelihood = objective.likelihood
    assert likelihood.has_short_kernel
    monkeypatch.setattr(type(likelihood), "has_short_kernel", in_place)
    inputs = objective.coordinates.inputs(starts_of(objective))
    weights = np.random.default_rng(2).exponential(size=(len(inputs), likelihood.n_persons))
    totals = TotalsAtMany(likelihood, weights, inputs.shape[1])
    totals.update(inputs, np.full(len(inputs), OUTER_PRODUCT))
    found = totals.value, totals.gradient, totals.outer_product
    for row, own, value, gradient, outer in zip(inputs, weights, *found, strict=True):
        loglik, scores = likelihood.evaluate(row)
        np.testing.assert_allclose([value, *gradient], [own @ loglik, *own @ scores], rtol=1e-10)
        np.testing.assert_allclose(outer, scores.T * own @ scores, rtol=1e-10)


def test_every_start_reaches_the_only_maximum_within_its_bounds(checked):
    objective = objective_of(checked)
    x = starts_of(objective)
    with np.errstate(all="ignore"):
        best = maximise(objective, objective.at(x[0]), 1e-8)
    ends = climbed(objective, x)
    assert ((objective.coordinates.low <= ends) & (ends <= objective.coordinates.high)).all()
    np.testing.assert_allclose([objective.at(end).value for end in ends], best.value, atol=0.02)


def test_a_path_depends_neither_on_other_starts_nor_on_threads(checked):
    objective = objective_of(checked)
    x = starts_of(objective)
    together = climbed(objective_of(checked, threads=2), x)
    np.testing.assert_array_equal(together, np.concatenate([climbed(objective, start[None]) for start in x]))


def test_an_emphasis_counts_people_as_frequencies_would(checked):
    objective = objective_of(checked)
    emphasis = np.random.default_rng(3).gamma(0.5, 2, objective.likelihood.n_persons)
    counted = Objective(objective.likelihood.with_frequencies(emphasis), objective.coordinates)
    x = starts_of(objective, 1)
    with np.errstate(all="ignore"):
        best = maximise(counted, counted.at(x[0]), 1e-8)
    assert counted.at(climbed(objective, x, emphases=emphasis[None])[0]).value == pytest.approx(best.value, abs=0.02)
    assert counted.at(climbed(objective, x)[0]).value < best.value - 0.5
