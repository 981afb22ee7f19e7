"""An indicator that is a step function of a latent variable, on draws that stay still. The data are simulated."""

import numpy as np
import polars as pl
import pytest

import choicelang
from choicelang.runtime.estimation import valleys

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
PEOPLE, TASKS = 200, 6
MODEL = """person id
param mean, shift, loading, other_loading
latent attitude ~ normal(mean = 0, sd = 1)
random taste ~ normal(mean = mean + shift * attitude)
choice picked {
  alternatives a, b
  utility = taste * x_{alt}
}
measure answer ~ ordered_logit(loading * attitude)
measure other ~ ordered_logit(other_loading * attitude)
draws 200 sobol
"""


def fitted(seed, noise):
    random = np.random.default_rng(seed)
    attitude, own = random.normal(size=(2, PEOPLE))
    answer, other = (1 + np.digitize(attitude + sd * random.logistic(size=PEOPLE), [-0.5, 0.6]) for sd in (noise, 0.5))
    people = np.arange(PEOPLE).repeat(TASKS)
    x = random.normal(size=(2, len(people)))
    gap = (1 + attitude + own)[people] * (x[0] - x[1]) + random.logistic(size=len(people))
    columns = {"id": people, "picked": np.where(gap > 0, "a", "b"), "x_a": x[0], "x_b": x[1]}
    return choicelang.Model(MODEL).fit(pl.DataFrame({**columns, "answer": answer[people], "other": other[people]}))


@pytest.mark.parametrize("seed", [35, 57, 69])
def test_a_loading_that_runs_off_among_ripples_is_at_a_limit(seed):
    fit = fitted(seed, noise=0)
    assert fit.converged and fit.parameters["loading"].limit == "+inf"
    assert fit.parameters["loading"].error is None and fit.parameters["mean"].error < 0.2


def test_an_ordinary_loading_is_in_no_valley_and_so_costs_no_evaluation(monkeypatch):
    monkeypatch.setattr(valleys, "END", None)
    assert fitted(0, noise=1).parameters["loading"].error < 1
