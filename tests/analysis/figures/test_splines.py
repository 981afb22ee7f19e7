"""Splines against scipy's smoothing spline, and against curves that the data were drawn from."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import interpolate
from simulated import central_differences, long_panel, wide_panel

import choicelang
from choicelang import ChoiceError
from choicelang.compiler.graph.algebra import element
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import PERSON, Axis, array, constant, leaf
from choicelang.compiler.models.spline_basis import basis_for, knots_among
from choicelang.compiler.passes.signature import Output
from choicelang.runtime.execution.kernel import Kernel


def curve_at(basis, coefficients, x):
    columns = Axis("coefficient", len(coefficients) - 1)
    return basis.value(x, constant(coefficients[0]), array(coefficients[1:], (columns,)), columns)


def values_at(basis, coefficients, x):
    return evaluate(curve_at(basis, coefficients, array(x, (Axis("x", len(x)),))), Panel(np.zeros(1, int)))


@settings(max_examples=20)
@given(st.integers(3, 300), st.floats(0.1, 2), st.sampled_from([1e-6, 1, 1e7]))
def test_the_basis_is_a_centred_natural_cubic_spline_with_its_roughness(count, skew, unit):
    rng = np.random.default_rng(count)
    x = unit * rng.lognormal(0, skew, count)
    knots = knots_among(x)
    basis, coefficients = basis_for(knots, x, np.ones(count)), rng.normal(size=len(knots) - 1)
    exact = interpolate.CubicSpline(knots, values_at(basis, coefficients, knots), bc_type="natural")
    found = values_at(basis, coefficients, x)
    size = np.abs(found).max()
    np.testing.assert_allclose(found, exact(x), atol=1e-5 * size)
    assert abs(found.mean()) < 1e-5 * size
    bends = exact(knots, 2)
    roughness = np.diff(knots) @ (bends[:-1] ** 2 + bends[:-1] * bends[1:] + bends[1:] ** 2) / 3
    assert np.array(basis.roughness) @ coefficients**2 == pytest.approx(roughness, rel=1e-4)
    ends, beyond = knots[[0, -1]], np.array([-3, 2]) * np.ptp(knots)
    line = exact(ends) + beyond * exact(ends, 1)
    np.testing.assert_allclose(values_at(basis, coefficients, ends + beyond), line, rtol=1e-4)


def test_the_slope_is_right_at_the_knots_and_beyond_them():

    knots, coefficients = np.array([0.0, 1, 3, 4, 8]), np.array([1.0, -2, 0.5, 1])
    basis, x, one = basis_for(knots, knots, np.ones(5)), np.r_[-2, knots, 2.5, 11], Axis("parameter", 1)
    moved = array(x, (PERSON,)) + element(leaf("input", "theta", (one,), active=True), one, 0)
    kernel = Kernel([Output(curve_at(basis, coefficients, moved))], Panel(np.arange(len(x) + 1)), gradient=True)
    expected = central_differences(lambda step: values_at(basis, coefficients, x + step), np.zeros(1))
    np.testing.assert_allclose(kernel.run({"theta": np.zeros(1)})[1], expected, rtol=1e-6)


def test_a_regression_is_scipys_smoothing_spline(tmp_path):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 10, 40))
    y = np.sin(x) + rng.normal(size=40)
    model = choicelang.Model("param a\noutcome y ~ normal(a + spline(x, smoothing = 2), 1)")
    fit = model.fit(pl.DataFrame({"x": x, "y": y}))
    curve = fit.splines["x"]["curve"]
    expected = interpolate.make_smoothing_spline(x, y, lam=2)(curve["x"])
    np.testing.assert_allclose(fit.parameters["a"].estimate + np.array(curve["estimate"]), expected, atol=1e-5)

    smoothers = [interpolate.make_smoothing_spline(x, unit, lam=2) for unit in np.eye(40)]
    hat = np.array([smoother(x) for smoother in smoothers])
    assert fit.splines["x"]["edf"] == pytest.approx(np.trace(hat) - 1, abs=1e-4)
    assert fit.aic == pytest.approx(2 * np.trace(hat) - 2 * fit.loglik, abs=1e-3)
    assert curve["high"][0] - curve["estimate"][0] == pytest.approx(1.959964 * np.sqrt(hat[0, 0] - 1 / 40), rel=1e-4)
    assert "spline(x).1" not in str(fit) and "Effective df" in str(fit)

    fit.save(tmp_path / "fit.json")  # other data keep the knots and the centring
    part = choicelang.load_fit(tmp_path / "fit.json").fitted.on(pl.DataFrame({"x": x[:5], "y": y[:5]}))
    whole = fit.fitted.problem.likelihood.evaluate(fit.values)[0]
    np.testing.assert_allclose(part.likelihood.evaluate(fit.values)[0], whole[:5])


@pytest.mark.parametrize("criterion", ["reml", "gcv", "ubre"])
def test_each_criterion_finds_a_wave(criterion):
    rng = np.random.default_rng(1)
    x = rng.choice(np.linspace(0, 7, 16), 3000)
    frame = pl.DataFrame({"x": x, "y": 1.5 * np.sin(x) + rng.logistic(size=3000) > 0})
    fit = choicelang.Model(f'param a\noutcome y ~ logit(a + spline(x, "{criterion}"))').fit(frame)
    curve = {key: np.array(values) for key, values in fit.splines["x"]["curve"].items()}
    truth = 1.5 * (np.sin(curve["x"]) - np.sin(x).mean())
    assert fit.converged and 4 < fit.splines["x"]["edf"] < 12
    assert ((curve["low"] < truth) & (truth < curve["high"])).mean() > 0.85
    assert np.abs(curve["estimate"] - truth).mean() < 0.12


def test_one_curve_serves_all_alternatives_in_either_layout():
    wide = wide_panel(200, 5)
    wide = wide.with_columns(pl.when(pl.col("av_c") == 1).then("y_c").otherwise(999).alias("y_c"))
    block = "choice picked {\nalternatives a, b, c\nutility = b * x_{alt} + f\navailable = av_{alt}\n}"
    first = choicelang.Model("person id\nparam b\nlet f = spline(y_{alt}, 1)\n" + block).fit(wide)
    long_text = "person id\nparam b\ntask task\nalternative alt\nchoice picked {\nutility = b * x + spline(y, 1)\n}"
    second = choicelang.Model(long_text).fit(long_panel(wide))
    assert first.loglik == pytest.approx(second.loglik, abs=1e-5)
    for key, values in second.splines["y"]["curve"].items():
        np.testing.assert_allclose(first.splines["y_{alt}"]["curve"][key], values, atol=1e-4)


@pytest.mark.parametrize(
    ("term", "code"),
    [
        ("spline(y)", "too-few-values"),
        ("spline(a * x)", "not-data"),
        ("spline(spline(x))", "not-data"),
        ('spline(x, "aic")', "bad-smoothing"),
        ("spline(x, -1)", "bad-smoothing"),
        ("spline(gappy)", "missing-value"),
        ("spline()", "wrong-arguments"),
    ],
)
def test_mistakes_are_refused(term, code):
    frame = pl.DataFrame({"x": [1.0, 2, 3, 4], "gappy": [1.0, 2, None, 4], "y": [0, 1, 0, 1]})
    with pytest.raises(ChoiceError) as refusal:
        choicelang.Model(f"param a\noutcome y ~ logit(a + {term})").fit(frame)
    assert refusal.value.diagnostics[0].code == code
