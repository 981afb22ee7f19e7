"""A head start on a few of the people must change nothing but the work."""

import numpy as np
import polars as pl
import pytest
from simulated import wide_panel

import choicelang
from choicelang.runtime.estimation import thinning
from choicelang.runtime.problem import prepare

MODEL = (
    "person id\nweight w\nparam a, b, c\nchoice picked {\nalternatives yes, no\nutility yes = a + b * x + c * rare\n}"
)


def simulated(people=6000, tasks=2):
    """Only twelve people have `rare`, and eleven of them say yes, so a part of the sample would be separated."""
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(people), tasks)
    x, rare = rng.normal(size=len(person)), person < 12
    yes = np.where(rare, person > 0, 2 * x - 1 + rng.logistic(size=len(person)) > 0)
    columns = {"x": x, "rare": rare * 1, "w": 1 + person % 3, "picked": np.where(yes, "yes", "no")}
    return pl.DataFrame({"id": person} | columns)


def test_the_same_maximum_takes_fewer_passes_over_everyone(monkeypatch):
    model, frame = choicelang.Model(MODEL), simulated()
    plain = model.fit(frame)
    monkeypatch.setattr(thinning, "TASKS", 1000)
    thinned = model.fit(frame)
    assert plain.converged and thinned.converged
    assert thinned.loglik == pytest.approx(plain.loglik, abs=1e-7)
    for column in "estimate", "se":
        assert thinned.estimates[column].to_numpy() == pytest.approx(plain.estimates[column].to_numpy(), rel=1e-4)
    assert thinned.result.search.evaluations < plain.result.search.evaluations


def test_some_people_keep_their_own_likelihoods_and_weights():
    text = "person id\nweight 1 + id\nparam bx\nchoice picked {\nalternatives a, b, c\nutility = bx * x_{alt}\n}"
    whole = prepare(choicelang.Model(text).checked, wide_panel(people=40, tasks=4, ragged=True), 1).likelihood
    people, theta = np.arange(1, 40, 3), np.array([0.7])
    part = whole.of_people(people)
    for found, everyone in zip(part.evaluate(theta), whole.evaluate(theta), strict=True):
        np.testing.assert_array_equal(found, everyone[people])
    np.testing.assert_array_equal(part.importance, whole.importance[people])
