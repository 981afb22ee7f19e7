"""Many people share sets of draws, and totals over them take few of each one's. Quadrature is the reference."""

import numpy as np
import polars as pl
import pytest

import choicelang
from choicelang.analysis.prediction import table
from choicelang.analysis.prediction.request import Request
from choicelang.runtime import population

PEOPLE = 3000
RANDOM = np.random.default_rng(2)
DATA = pl.DataFrame({"id": np.arange(PEOPLE), "x": RANDOM.uniform(0.5, 2, PEOPLE), "d": RANDOM.integers(0, 2, PEOPLE)})
MODEL = choicelang.Model("""
person id
param c = 0.7 fixed
random b ~ normal(mean = -0.5, sd = 1.5)
outcome y ~ logit(b * x + c * d)
""")
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
TASTES = -0.5 + 1.5 * NODES
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def chances(d):
    return 1 / (1 + np.exp(-(np.outer(DATA["x"], TASTES) + 0.7 * np.reshape(d, (-1, 1)))))


def test_shared_sets_give_each_person_an_accurate_probability_in_any_parts(monkeypatch):
    whole = MODEL.predict(DATA)
    yes = whole.filter(pl.col("alternative") == whole["alternative"][1])["probability"]
    np.testing.assert_allclose(yes, chances(DATA["d"].to_numpy()) @ WEIGHTS, atol=2e-3)
    monkeypatch.setattr(table, "PART_ROWS", 2000)
    assert MODEL.predict(DATA).equals(whole)


@pytest.mark.parametrize("draws_in_total", [population.DRAWS_IN_TOTAL, 1])
def test_marginal_effects_over_many_people_need_few_draws_of_each(draws_in_total, monkeypatch):
    monkeypatch.setattr(population, "DRAWS_IN_TOTAL", draws_in_total)
    found = MODEL.elasticities(DATA).group_by("column").last()
    chance = chances(DATA["d"].to_numpy())
    expected = {"x": chance * (1 - chance) * TASTES @ WEIGHTS, "d": (chances(1) - chances(0)) @ WEIGHTS}
    for column, effect in found.select("column", "marginal_effect").rows():
        assert effect == pytest.approx(expected[column].mean(), abs=1e-4)


def test_a_total_that_rests_on_few_people_keeps_all_their_draws():
    program = MODEL._applied(Request(DATA)).prediction.evaluator.program
    keys = np.arange(PEOPLE, dtype=np.uint64)
    points = population.population_points(program, keys)
    assert population.for_totals(points, keys, np.where(keys < 100, 1, 1e-6)) is points
    assert population.for_totals(points, keys, np.ones(PEOPLE)).blocks.max() < points.blocks.max()
