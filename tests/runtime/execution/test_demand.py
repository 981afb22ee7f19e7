"""Forecasts of amounts against the conditions that define them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from choicelang.runtime.execution.demand import ErrorDraws, Goods, demand

CASES = 40


def random_goods(random, count, outside, units=1.0, profile="mixed"):
    """Goods of very different sizes, some of which cannot be had. The first is the outside good, if there is one."""
    shape = CASES, count
    utility = np.where(random.random(shape) < 0.2, -np.inf, random.normal(0, 2, shape))
    utility[:, 0] = 0
    alpha = {
        "gamma": np.zeros(shape),
        "common": np.broadcast_to(random.uniform(-2, 0.9, (CASES, 1)), shape),
        "mixed": 1 - 10 ** random.uniform(-2, 0.5, shape),
    }[profile]
    gamma, price = units * 10 ** random.uniform(-3, 3, shape), 10 ** random.uniform(-2, 2, shape)
    if outside:
        gamma[:, 0] = price[:, 0] = 1
        utility[:, 0] = (1 - alpha[:, 0]) * np.log(units)
    return Goods(
        utility, gamma, alpha, price, random.uniform(0.2, 2, CASES), units * 10 ** random.uniform(-2, 4, CASES)
    )


def log_psi(goods, uniforms):
    return goods.utility - goods.sigma[:, None] * np.log(-np.log(uniforms))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    count=st.sampled_from([2, 3, 8, 150]),
    outside=st.booleans(),
    units=st.sampled_from([1e-9, 1.0, 1e12]),
    profile=st.sampled_from(["gamma", "common", "mixed"]),
)
def test_amounts_use_up_the_budget_and_are_optimal(seed, count, outside, units, profile):
    random = np.random.default_rng(seed)
    goods, uniforms = random_goods(random, count, outside, units, profile), random.random((CASES, count))
    found = demand([goods], ErrorDraws.single(uniforms), 0 if outside else None)
    x = found.amounts[0]
    assert (x >= 0).all() and (x[np.isinf(goods.utility)] == 0).all()
    np.testing.assert_allclose((goods.price * x).sum(axis=1), goods.budget, rtol=1e-13)

    satiation = np.log1p(x / goods.gamma)
    if outside:
        with np.errstate(divide="ignore"):
            satiation[:, 0] = np.where(x[:, 0] > 1e-300, np.log(x[:, 0]), np.nan)  # it may underflow
    marginal = log_psi(goods, uniforms) + (goods.alpha - 1) * satiation - np.log(goods.price)
    level = np.nanmin(np.where(x > 0, marginal, np.inf), axis=1)
    assert (np.nanmax(marginal, axis=1) - level < 1e-9).all()  # so it is the same for all goods consumed
    assert (found.consuming[0, :, outside:] == (x > 0)[:, outside:]).all()


def utility_of(goods, x, uniforms, outside):
    sizes = x / goods.gamma + 1
    if outside:
        sizes[:, 0] = x[:, 0]
    return (np.exp(log_psi(goods, uniforms)) * goods.gamma * special.boxcox(sizes, goods.alpha)).sum(axis=1)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), outside=st.booleans(), profile=st.sampled_from(["gamma", "common", "mixed"]))
def test_paying_the_surplus_restores_utility(seed, outside, profile):
    random = np.random.default_rng(seed)
    before, uniforms = random_goods(random, 5, outside, profile=profile), random.random((CASES, 5))
    changes = random.normal(0, 0.5, (3, CASES, 5))
    changes[:, :, 0] = 0
    after = before._replace(
        utility=np.where(changes[0] > 0.6, -np.inf, before.utility + changes[1]),
        price=before.price * np.exp(changes[2]),
        budget=before.budget * 1.1,
    )
    errors, slot = ErrorDraws.single(uniforms), 0 if outside else None
    found = demand([before, after], errors, slot)
    surplus, wanted = found.surplus[:, 0], utility_of(before, found.amounts[0], uniforms, outside)
    assert not np.isnan(surplus).any()

    def reached(budget):
        return utility_of(after, demand([after._replace(budget=budget)], errors, slot).amounts[0], uniforms, outside)

    needed = np.minimum(after.budget - surplus, 1e200)
    slack, rounding = 1e-8 * (needed + after.budget), 1e-12 * np.abs(wanted)
    assert (reached(needed + slack) >= wanted - rounding)[needed < 1e200].all()
    assert (reached(np.maximum(needed - slack, 1e-300)) <= wanted + rounding)[needed > slack].all()


def test_a_general_optimiser_finds_nothing_better():
    gamma, alpha, price = np.array([1, 2, 0.5, 4]), np.array([0.3, 0, -1, 0.6]), np.array([1, 2, 0.5, 3])
    goods = Goods(np.array([[0, 0.5, 0.2, -3]]), gamma[None], alpha[None], price[None], np.ones(1), np.array([10.0]))
    uniforms = np.array([[0.4, 0.5, 0.6, 0.3]])
    best = optimize.minimize(
        lambda x: -utility_of(goods, x[None], uniforms, True)[0],
        np.ones(4),
        bounds=[(1e-9, None)] * 4,
        constraints={"type": "eq", "fun": lambda x: price @ x - 10},
        tol=1e-13,
    )
    assert demand([goods], ErrorDraws.single(uniforms), 0).amounts[0, 0] == pytest.approx(best.x, abs=1e-4)


@pytest.mark.parametrize("outside", [0, None])
def test_a_gain_beyond_all_range_is_worth_the_whole_budget(outside):
    random = np.random.default_rng(1)
    goods = random_goods(random, 4, outside == 0, profile="gamma")
    better = goods._replace(utility=np.where(np.arange(4) == 1, 5000.0, goods.utility))
    draws = ErrorDraws(random.random((4, 16)), 1, np.zeros(CASES, int), random.random((CASES, 4)))
    assert demand([goods, better], draws, outside).surplus.mean(axis=1) == pytest.approx(goods.budget)


def test_no_change_is_worth_exactly_nothing():
    random = np.random.default_rng(1)
    goods = random_goods(random, 6, True)
    assert not demand([goods, goods], ErrorDraws.single(random.random((CASES, 6))), 0).surplus.any()


def test_errors_given_the_amounts_have_their_true_distribution():
    """Drawing amounts, and then errors given those, must forecast a change as fresh errors do."""
    random, count = np.random.default_rng(2), 20_000
    ones = np.ones((count, 1))
    before = Goods(
        ones * [0, -1, -2], ones * [1, 2, 3], ones * [0.2, 0, 0.4], ones * [1, 1, 2], 0.7 * ones[:, 0], 9 * ones[:, 0]
    )
    after = before._replace(utility=ones * [0, -1, 0], sigma=1.4 * ones[:, 0])
    x, changed = demand([before, after], ErrorDraws.single(random.random((count, 3))), 0).amounts
    satiation = np.column_stack([np.log(x[:, 0]), np.log1p(x / before.gamma)[:, 1:]])
    appeal = (before.utility + (before.alpha - 1) * satiation - np.log(before.price)) / 0.7
    errors = ErrorDraws.single(random.random((count, 3)))
    errors = errors._replace(consumed=1.0 * (x > 0), log_shares=special.log_softmax(appeal, axis=1))
    again, changed_given = demand([before, after], errors, 0).amounts
    np.testing.assert_allclose(again, x, atol=1e-10)
    for slot in range(3):
        assert stats.ks_2samp(changed[:, slot], changed_given[:, slot]).statistic < 0.015
