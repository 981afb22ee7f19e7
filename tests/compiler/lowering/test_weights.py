"""Weights that differ between a person's tasks."""

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from simulated import LABELS, likelihood_of, matrix, wide_panel

import choicelang

WIDE = wide_panel(people=60, ragged=True).with_columns(w=0.5 + pl.col("task") % 4, view=pl.col("id") % 2)
BLOCK = "choice picked {\nalternatives a, b, c\navailable = av_{alt}\nutility = b * x_{alt}\n}\n"


def test_task_weights_give_the_weighted_logit_with_errors_clustered_by_person():
    fit = choicelang.Model("person id\nweight w\nparam b\n" + BLOCK).fit(WIDE)
    x, offered, found = matrix(WIDE, "x"), matrix(WIDE, "av"), fit.parameters["b"]
    weights = (WIDE["w"] / WIDE["w"].mean()).to_numpy()
    chosen = np.array(LABELS) == WIDE["picked"].to_numpy()[:, None]
    p = softmax(np.where(offered, found.estimate * x, -np.inf), axis=1)
    centred = x - (p * x).sum(axis=1, keepdims=True)
    scores = np.bincount(WIDE["id"].to_numpy(), weights * centred[chosen])
    information = weights @ (p * centred**2).sum(axis=1)
    assert abs(scores.sum()) < 1e-4 * np.sqrt(information)
    assert fit.loglik == pytest.approx(weights @ np.log(p[chosen]))
    assert fit.loglik_null == pytest.approx(-weights @ np.log(offered.sum(axis=1)))
    assert found.se_robust == pytest.approx(np.linalg.norm(scores) / information, rel=1e-4)
    for at, label in enumerate(LABELS):
        assert fit.shares()[label]["predicted"] == pytest.approx(np.average(p[:, at], weights=weights))
    assert fit.n_persons == 60


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("weight w\nrandom b ~ normal", "the random variable `b`"),
        ("weight w\nclasses 2\nparam b per class", "`classes`"),
        ("weight w\nparam b\nmeasure view ~ logit", "the measure `view`"),
        ("frequency w\nparam b", "`cluster` in place of `person`"),
    ],
)
def test_they_are_refused_where_tasks_are_not_independent(lines, cause):
    with pytest.raises(choicelang.ChoiceError, match="varies within") as raised:
        likelihood_of(f"person id\n{lines}\n{BLOCK}", WIDE)
    assert cause in str(raised.value)


def test_a_variable_drawn_in_each_task_leaves_tasks_independent():
    text = "weight w\nrandom b ~ normal each task\n" + BLOCK
    panel, apart = likelihood_of("person id\n" + text, WIDE), likelihood_of(text, WIDE)
    totals = [one.importance @ one.evaluate(np.array([0.7, 0.9]))[0] for one in (panel, apart)]
    assert totals[0] == pytest.approx(totals[1])


def test_people_who_answer_nothing_do_not_rescale_the_others():
    frame = pl.DataFrame({"y": [1, 0, 1, None], "w": [1.0, 2, 3, 50]})
    likelihood = likelihood_of("weight w\noutcome y ~ logit", frame)
    assert likelihood.importance[:3] == pytest.approx([0.5, 1, 1.5])
