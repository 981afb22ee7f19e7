"""The verdict on simulated data: limits are results with errors, and what is flat everywhere is not."""

import numpy as np
import polars as pl
import pytest
from stand_in import StandIn, log_logistic, parameter

import choicelang
from choicelang.compiler.models.parameters import Role
from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation import estimate

RANDOM = np.random.default_rng(7)
N = 300
X, W = RANDOM.normal(size=(2, N))
SIGN = np.where(0.5 + X - 0.7 * W + RANDOM.logistic(size=N) > 0, 1, -1)
LEAK = (SIGN > 0) & (np.arange(N) < 20)


def fitted(index, items, among=True):
    def terms(theta, z, label):
        return (among * log_logistic(SIGN * index(*theta)))[:, None]

    return estimate(StandIn(terms, items, N), Settings())


@pytest.mark.parametrize(
    ("index", "flat"),
    [
        (lambda a, b, c: a + (b + c) * X, ("b", "c")),
        (lambda a, b, c: a + b * c * X, ("b", "c")),
        (lambda a, b, c: a + b * np.exp(c) * X, ("b", "c")),
        (lambda a, b, c: a + b * X + 0 * c, ("c",)),
        (lambda a, b, c: a * LEAK + (b + c) * X, ("b", "c")),
    ],
)
def test_what_no_data_could_pin_down_is_named_and_not_called_converged(index, flat):
    fit = fitted(index, "abc")
    assert (fit.converged, fit.flat, fit.limits, fit.covariance) == (False, (flat,), {}, None)
    assert f"`{flat[0]}`" in fit.reason


@pytest.mark.parametrize("unit", [1e-5, 1, 1e5])
@pytest.mark.parametrize(
    ("term", "limit", "among"),
    [
        (lambda c: c * LEAK, np.inf, ~LEAK),
        (lambda c: -c * LEAK, -np.inf, ~LEAK),
        (lambda c: np.exp(c) * W, -np.inf, True),
    ],
)
def test_at_a_limit_the_others_have_the_errors_of_the_limiting_model(term, limit, among, unit):
    fit = fitted(lambda a, b, c: a + b * X + term(c * unit), "abc")
    limiting = fitted(lambda a, b: a + b * X, "ab", among)
    assert (fit.converged, fit.limits, fit.undetermined) == (True, {"c": limit}, ("c",))
    np.testing.assert_allclose(fit.values[:2], limiting.values, atol=1e-3)
    for kind in ("covariance", "covariance_robust", "covariance_bhhh"):
        np.testing.assert_allclose(getattr(fit, kind)[:2, :2], getattr(limiting, kind), rtol=5e-3)


def test_a_sum_keeps_its_error_when_its_terms_run_off_in_opposite_ways():
    fit = fitted(lambda a, b, c: a + c * ~LEAK + b * X, "abc")
    limiting = fitted(lambda a, b: a + b * X, "ab", ~LEAK)
    assert fit.converged and fit.limits == {"a": np.inf, "c": -np.inf}
    total = np.array([1, 0, 1])
    assert total @ fit.covariance @ total == pytest.approx(limiting.covariance[0, 0], rel=5e-3)
    assert np.abs(fit.open_steps @ total).max() < 1e-3 < np.abs(fit.open_steps[:, 0]).max()


def test_a_scale_that_shrinks_to_zero_takes_its_coefficient_along():
    scale = parameter("s", role=Role.SCALE, default=1.0, low=0)
    fit = fitted(lambda a, b, s: a + b / s * X + s * W, ["a", "b", scale])
    limiting = fitted(lambda a, b: a + b * X, "ab")
    assert fit.converged and fit.limits == {"b": 0, "s": 0}
    assert fit.covariance[0, 0] == pytest.approx(limiting.covariance[0, 0], rel=1e-2)


def test_a_parameter_that_a_bound_switches_off_is_undetermined():
    fit = fitted(lambda a, b, k: a + X + b * W * np.exp(np.tanh(k) * X), ["a", parameter("b", low=0), "k"])
    assert (fit.converged, fit.at_bound, fit.undetermined, fit.limits) == (True, ("b",), ("k",), {})


def test_a_parameter_of_one_person_alone_is_no_limit():
    def terms(theta, z, label):
        index = theta[0] * X + theta[1] * (np.arange(N) < 10)
        return log_logistic(SIGN * index).reshape(30, 10).sum(axis=1, keepdims=True)

    fit = estimate(StandIn(terms, "ab", 30, tasks=10), Settings())
    assert fit.converged and not fit.undetermined and fit.covariance[1, 1] > 0


@pytest.mark.parametrize("people", [1, 5])
def test_a_limit_is_found_among_more_parameters_than_people(people):
    others = np.random.default_rng(1).normal(size=(N, 20))

    def terms(theta, z, label):
        index = theta[0] * LEAK + others @ theta[1:]
        return log_logistic(SIGN * index).reshape(people, -1).sum(axis=1, keepdims=True)

    fit = estimate(StandIn(terms, [f"b{at}" for at in range(21)], people, tasks=N // people), Settings())
    assert (fit.converged, fit.limits, fit.undetermined) == (True, {"b0": np.inf}, ("b0",))


def test_a_limit_is_found_where_the_default_already_fits_almost_as_well():
    fit = fitted(lambda a, b, c: a + b * X + (12 + c) * LEAK, "abc")
    limiting = fitted(lambda a, b: a + b * X, "ab", ~LEAK)
    assert (fit.converged, fit.limits) == (True, {"c": np.inf})
    np.testing.assert_allclose(fit.covariance[:2, :2], limiting.covariance, rtol=5e-3)


def test_a_rule_without_error_is_a_limit_though_one_person_is_torn():
    """The last person says yes twice and no once to the same task, which pins `b + c` and has no score."""
    ruled = np.arange(N) >= 240
    x, w, sign = X.copy(), W.copy(), np.where(ruled, np.sign(X - W), SIGN)
    x[-3:], w[-3:], sign[-3:] = 1, 1, (1, 1, -1)

    def terms(theta, z, label):
        index = np.where(ruled, theta[1] * x + theta[2] * w, theta[0] * x)
        return log_logistic(sign * index).reshape(-1, 3).sum(axis=1, keepdims=True)

    fit = estimate(StandIn(terms, "abc", N // 3, tasks=3), Settings())
    assert (fit.converged, fit.limits) == (True, {"b": np.inf, "c": -np.inf})
    assert fit.values[1] + fit.values[2] == pytest.approx(np.log(2), abs=1e-3)


def test_nests_whose_lambdas_all_vanish_leave_the_choice_between_them_to_a_constant():
    """Within a nest people follow `x`, but the better nest is chosen less often, which no positive lambda allows."""
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 2, 1000))
    within = (x + random.gumbel(size=x.shape) + [[0], [0.5]]).argmax(axis=1)
    second = 1 - np.diff(x.mean(axis=1), axis=0)[0] / 2 + random.logistic(size=1000) > 0
    columns = {f"x{at}": row for at, row in enumerate(x.reshape(4, -1))}
    model = choicelang.Model(
        "param b\nparam asc per alternative base 0\nchoice picked {\n  alternatives 0..3\n"
        "  utility = asc + b * x{alt}\n  nest low = 0, 1\n  nest high = 2, 3\n}"
    )
    with pytest.warns(choicelang.ChoiceWarning, match="go to 0"):
        fit = model.fit(pl.DataFrame({"picked": np.where(second, 2 + within[1], within[0]), **columns}))
    assert fit.converged
    assert fit.parameters["asc[2]"].estimate == pytest.approx(np.log(second.mean() / (1 - second.mean())), abs=0.01)


def test_a_log_likelihood_that_its_simulation_error_swamps_has_not_converged(monkeypatch):
    def terms(theta, z, label):
        return -((X[:, None] - theta[0] - z[0]) ** 2) / 2

    assert estimate(StandIn(terms, ["mean"], N, dimensions=1), Settings()).converged
    monkeypatch.setattr("choicelang.runtime.integration.adaptive.AdaptiveDraws.error", lambda *_: 1e5)
    fit = estimate(StandIn(terms, ["mean"], N, dimensions=1), Settings())
    assert "cannot measure" in fit.reason and fit.covariance is None
