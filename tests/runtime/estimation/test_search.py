"""The search among several maxima, on simulated data whose highest maximum is known by other means."""

import warnings

import numpy as np
import polars as pl
import pytest
from stand_in import StandIn, parameter

import choicelang
from choicelang.compiler.models.parameters import Role
from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation import estimate
from choicelang.runtime.estimation.class_starts import ClassStarts


def normal_mixture(answers, classes, own_sigmas=False):
    def terms(theta, z, label):
        membership = np.r_[theta[classes : 2 * classes - 1], 0]
        sigma = theta[2 * classes - 1 + label] if own_sigmas else 1
        density = -(((answers[:, None] - theta[label]) / sigma) ** 2) / 2 - np.log(sigma)
        return membership[label] - np.log(np.exp(membership).sum()) + density

    def per_class(stem, count, **fields):
        return [parameter(f"{stem}[{k}]", in_class=k, stem=stem, **fields) for k in range(count)]

    items = per_class("mean", classes) + per_class("membership", classes - 1, role=Role.MEMBERSHIP)
    items += per_class("sigma", classes * own_sigmas, role=Role.SCALE, default=1.0)
    return StandIn(terms, items, len(answers), n_classes=classes)


@pytest.mark.parametrize("seed", range(1, 4))
def test_small_and_distant_classes_are_found(seed):
    means = np.array([0, 7, -30, 40])
    answers = means.repeat([40, 20, 8, 4]) + np.random.default_rng(0).normal(size=72)
    fit = estimate(normal_mixture(answers, 4), Settings(seed=seed, starts=14))
    np.testing.assert_allclose(fit.values[:4], means, atol=1.5)


@pytest.mark.parametrize("starts", [1, 2, 7])
def test_as_many_starts_run_as_were_asked_for(starts):
    answers = np.repeat([-3, 3], 20) + np.random.default_rng(0).normal(size=40)
    assert len(estimate(normal_mixture(answers, 2), Settings(starts=starts)).start_logliks) == starts


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_class_that_collapses_onto_equal_answers_is_not_the_result(seed):
    answers = np.r_[np.repeat([-3, 3], 50) + np.random.default_rng(0).normal(size=100), [4.0] * 12]
    fit = estimate(normal_mixture(answers, 2, own_sigmas=True), Settings(seed=seed, starts=12))
    assert fit.converged and fit.values[3:].min() > 0.5


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_class_that_presses_on_a_bound_ends_on_it(seed):
    random = np.random.default_rng(0)
    x, person = random.normal(size=(2, 2000)), np.arange(2000) // 10
    yes = np.where(person % 3, -3, 1) * (x[1] - x[0]) + random.logistic(size=2000) > 0
    model = choicelang.Model(
        "person id\nclasses 2\nparam b per class\nparam b[1] between -2 and 0\nparam b[2] between 0 and 5\n"
        "choice yes {\n  alternatives 0, 1\n  utility = b * x{alt}\n}"
    )
    with pytest.warns(choicelang.ChoiceWarning, match="ended on its bound"):
        fit = model.fit(pl.DataFrame({"id": person, "x0": x[0], "x1": x[1], "yes": yes.astype(int)}), seed=seed)
    assert (fit.parameters["b[1]"].estimate, fit.parameters["b[1]"].se) == (-2, None)


def test_a_fixed_rule_in_a_close_rival_keeps_the_search_going(monkeypatch):
    """Two classes can pair three groups in two ways. Here the lower of those maxima is said to follow a rule."""
    answers = np.repeat([-4, 0, 4], 20) + np.random.default_rng(0).normal(size=60) / 4
    usual = estimate(normal_mixture(answers, 2), Settings())
    assert not usual.search_doubt
    monkeypatch.setattr(ClassStarts, "follows_a_rule", lambda _, end: end.value < usual.loglik - 0.1)
    monkeypatch.setattr("choicelang.runtime.estimation.effort.SEARCH_WORK", 0)  # so that the starts soon run out
    longer = estimate(normal_mixture(answers, 2), Settings())
    assert len(longer.start_logliks) > len(usual.start_logliks) and "too few" in longer.search_doubt


def test_a_plain_logit_keeps_one_start():
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 200))
    yes = x[1] - x[0] + random.logistic(size=200) > 0
    model = choicelang.Model("param b\nchoice yes {\n  alternatives 0, 1\n  utility = b * x{alt}\n}")
    fit = model.fit(pl.DataFrame({"x0": x[0], "x1": x[1], "yes": yes.astype(int)}))
    assert len(fit.search.start_logliks) == 1


def test_no_start_of_a_cross_nested_logit_is_wasted_on_an_absurd_fit():
    """Shares have no effect while the lambdas are 1, so their scores there are no guide to a step."""
    random = np.random.default_rng(0)
    x = random.normal(size=(4, 1500)) + [[0], [1], [2], [3]]
    picked = (x / 2 + random.gumbel(size=x.shape) + [[1], [0], [0], [-1]]).argmax(axis=0)
    model = choicelang.Model(
        "param b\nparam asc per alternative base 0\nchoice picked {\n  alternatives 0..3\n"
        "  utility = asc + b * x{alt}\n  nest low = 0, 1, 2\n  nest high = 1, 2, 3\n}"
    )
    frame = pl.DataFrame({"picked": picked, **{f"x{at}": row for at, row in enumerate(x)}})
    with warnings.catch_warnings(action="ignore"):
        fit = model.fit(frame, starts=30)
    assert min(fit.search.start_logliks) > 2 * 1500 * np.log(1 / 4)  # twice the loss of equal shares


@pytest.mark.parametrize("share", ["s", "logistic(s)", "part"])
def test_shares_that_are_written_out_get_many_starts_too(share):
    random = np.random.default_rng(0)
    x = random.normal(size=(3, 500))
    model = choicelang.Model(
        "param b, s\nlet part = 1 / (1 + exp(-s))\nchoice picked {\n  alternatives 0..2\n  utility = b * x{alt}\n"
        f"  nest low = 0, 1 share {share}\n  nest high = 1 share 1 - {share}, 2\n}}"
    )
    picked = (x + random.gumbel(size=x.shape)).argmax(axis=0)
    with warnings.catch_warnings(action="ignore"):
        fit = model.fit(pl.DataFrame({"picked": picked, **{f"x{at}": row for at, row in enumerate(x)}}))
    assert len(fit.search.start_logliks) > 40


@pytest.mark.parametrize("seed", range(2, 5))
def test_a_maximum_at_a_tiny_share_and_a_large_lambda_is_found(seed):
    """Some pick the shared alternative whatever it is like. Only such a nest gives them a fair probability."""
    random = np.random.default_rng(4)
    x = random.normal(size=(3, 1000))
    picked = (3 * x + random.gumbel(size=x.shape)).argmax(axis=0)
    picked[random.random(1000) < 0.03] = 1
    model = choicelang.Model(
        "param b\nparam asc per alternative base 0\nchoice picked {\n  alternatives 0..2\n"
        "  utility = asc + b * x{alt}\n  nest low = 0, 1\n  nest high = 1, 2\n}"
    )
    frame = pl.DataFrame({"picked": picked, **{f"x{at}": row for at, row in enumerate(x)}})
    with warnings.catch_warnings(action="ignore"):
        fit = model.fit(frame, seed=seed, starts=7)
    assert fit.loglik == pytest.approx(-519.6, abs=0.1)  # other maxima are 10 lower


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_power_is_tried_far_out_in_a_class_where_it_has_little_effect(seed):
    """The smaller class heeds `x` only where it is least, and has a lower maximum at a power near 2."""
    random = np.random.default_rng(6)
    x, person = random.uniform(0.2, 3, size=3000), np.arange(3000) // 10
    utility = np.where(person % 3, 6 - 3 * x, -2 + 0.3 * (x - 1.5) + 3 * (x / 0.2) ** -8)
    yes = utility + random.logistic(size=3000) > 0
    model = choicelang.Model(
        "person id\nclasses 2\nparam a, b per class\nparam power = 1 per class\n"
        "choice yes {\n  alternatives 0, 1\n  utility 0 = 0\n  utility 1 = a + b * boxcox(x, power)\n}"
    )
    with warnings.catch_warnings(action="ignore"):
        fit = model.fit(pl.DataFrame({"id": person, "x": x, "yes": yes.astype(int)}), seed=seed, starts=32)
    assert fit.parameters["power[2]"].estimate < -4
