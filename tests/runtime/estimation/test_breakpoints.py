"""Estimated breakpoints, on simulated data."""

import warnings

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_expit

import choicelang


def fitted(declarations, utility, x, yes, seed=1, **columns):
    text = f"{declarations}\nchoice yes {{\n  alternatives 0, 1\n  utility = {utility}\n}}"
    with warnings.catch_warnings(action="ignore"):
        frame = pl.DataFrame({"x0": x[0], "x1": x[1], "yes": yes.astype(int), **columns})
        return choicelang.Model(text).fit(frame, seed=seed)


def answers(utility, random):
    return utility[1] - utility[0] + random.logistic(size=utility.shape[1]) > 0


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_breakpoint_reaches_the_best_of_a_grid(seed):
    """The true utility falls and then rises, so one breakpoint can serve it in two ways."""
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, size=(2, 1500))
    utility = -0.035 * x + 0.4 * (x - 85).clip(0)
    yes = answers(utility, random)

    def profile(k):
        gaps = np.where(yes, 1, -1) * np.diff((x - k).clip(0), axis=0)[0]
        return -minimize_scalar(lambda a: -log_expit(a * gaps).sum()).fun

    fit = fitted("param a, k", "a * max(0, x{alt} - k)", x, yes, seed=seed)
    assert fit.loglik > max(map(profile, range(0, 100, 2))) - 0.05


@pytest.mark.parametrize("seed", range(6))
def test_a_slight_breakpoint_among_few_levels_is_found_within_the_data(seed):
    random = np.random.default_rng(seed)
    x = 10.0 * random.integers(1, 13, size=(2, 1500))
    utility = -0.03 * x + 0.01 * (x - 95).clip(0)
    yes = answers(utility, random)

    def profile(k):
        gaps = np.where(yes, 1, -1) * np.diff([x, (x - k).clip(0)], axis=1)[:, 0] / 30
        return -minimize(lambda b: -log_expit(b @ gaps).sum(), [0, 0]).fun

    fit = fitted("param a, b, k", "b * x{alt} + a * max(0, x{alt} - k)", x, yes)
    assert fit.loglik > max(map(profile, range(20, 120, 5))) - 0.05
    assert 10 < fit.parameters["k"].estimate < 120


@pytest.fixture(scope="module")
def two_groups():
    """Columns, answers and people. A third of the people have a breakpoint at 70, and the rest at 30."""
    random = np.random.default_rng(1)
    x, person = random.integers(0, 100, size=(2, 6000)), np.arange(6000) // 20
    utility = -0.02 * x + np.where(person % 3, -0.1 * (x - 30).clip(0), 0.2 * (x - 70).clip(0))
    return x, answers(utility, random), person


BENT = "b * x{alt} + a * max(0, x{alt} - k)"
CLASSES = "person id\nclasses 2\nparam b\nparam a, k per class\n"


def test_each_class_recovers_its_own_breakpoint(two_groups):
    x, yes, person = two_groups
    fit = fitted(CLASSES, BENT, x, yes, id=person)
    assert fit.converged
    assert [fit.parameters[f"k[{label}]"].estimate for label in (1, 2)] == pytest.approx([30, 70], abs=5)


def test_each_class_keeps_to_its_own_bounds(two_groups):
    x, yes, person = two_groups
    fit = fitted(CLASSES + "param k[1] between 5 and 20\nparam k[2] between 80 and 95", BENT, x, yes, id=person)
    assert [fit.parameters[f"k[{label}]"].estimate for label in (1, 2)] == [20, 80]
    assert fit.parameters["k[1]"].at_bound and fit.parameters["k[1]"].se is None


def test_each_level_of_a_column_recovers_its_own_breakpoint(two_groups):
    x, yes, person = two_groups
    fit = fitted("param b\nparam a, k per group", BENT, x, yes, group=person % 3)
    assert fit.converged
    assert [fit.parameters[f"k[{level}]"].estimate for level in range(3)] == pytest.approx([70, 30, 30], abs=6)


def test_a_breakpoint_in_two_columns_is_tried_along_both():
    random = np.random.default_rng(0)
    x, far = random.uniform(0, 100, size=(2, 3000)), random.uniform(80, 200, size=(2, 3000))
    yes = answers(-0.02 * x - 0.08 * (x - 30).clip(0) - 0.01 * far, random)
    fit = fitted("param a, b, c, k", BENT + " + c * max(0, far{alt} - k)", x, yes, far0=far[0], far1=far[1])
    assert fit.parameters["k"].estimate == pytest.approx(30, abs=5)


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_breakpoint_that_the_data_lack_does_not_run_off_to_a_fit_that_is_rounding(seed):
    random = np.random.default_rng(seed)
    x, person = random.uniform(0, 100, size=(2, 3000)), np.arange(3000) // 10
    utility = np.where(person % 3, -0.04 * x, 0.02 * x)
    yes = answers(utility, random)
    fit = fitted("person id\nclasses 2\nparam a, k per class", "a * max(0, x{alt} - k)", x, yes, seed, id=person)
    knowing_the_classes = log_expit(np.where(yes, 1, -1) * (utility[1] - utility[0])).sum()
    assert fit.converged and fit.loglik < knowing_the_classes


@pytest.mark.parametrize("seed", range(1, 4))
def test_two_levels_cannot_place_a_breakpoint(seed):
    random = np.random.default_rng(seed)
    x = 10.0 * random.integers(1, 3, size=(2, 3000))
    fit = fitted("param a, b, k", BENT, x, answers(-0.05 * x, random), seed)
    assert not fit.converged and fit.loglik < -2000


def test_an_ideal_point_may_lie_outside_the_data():
    random = np.random.default_rng(0)
    x = random.uniform(0, 100, size=(2, 6000))
    fit = fitted("param a, k", "a * abs(x{alt} - k) ^ 2", x, answers(-4e-4 * (x - 130) ** 2, random))
    assert fit.converged and fit.parameters["k"].estimate == pytest.approx(130, abs=15)


@pytest.mark.parametrize("declaration", ["b = 0.5", "b between 1 and 3"])
def test_a_coefficient_whose_product_is_compared_with_zero_is_no_breakpoint(declaration):
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 3000))
    fit = fitted(f"param {declaration}", "abs(b * x{alt})", x, answers(np.abs(2 * x), random))
    assert fit.converged and abs(fit.parameters["b"].estimate) == pytest.approx(2, abs=0.2)


def test_a_few_rows_beyond_the_rest_are_no_perfect_prediction():
    """A breakpoint just above those rows would predict them perfectly, but it is free to lie elsewhere."""
    random = np.random.default_rng(0)
    x = random.uniform(6, 12, size=(2, 1500)).round(1)
    yes = (x[0] - x[1]) / 2 + random.logistic(size=1500) > 0
    x[0, :3], yes[:3] = [0.3, 0.4, 0.5], False
    fit = fitted("param a, b, k", "b * x{alt} + a * min(0, x{alt} - k)", x, yes)
    assert fit.loglik >= fitted("param b", "b * x{alt}", x, yes).loglik
