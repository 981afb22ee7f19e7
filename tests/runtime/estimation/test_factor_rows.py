"""Moving in the rows of a covariance's Cholesky factor. The data are simulated."""

import sys

import numpy as np
import polars as pl
import pytest
from simulated import likelihood_of, points_of, wide_panel

import choicelang
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.integration.pool import reflected

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
NORMALS = "random p, q ~ normal"


def text(*lines, extra=""):
    block = f"choice picked {{\nalternatives a, b, c\nutility = p * x_{{alt}} + q * y_{{alt}}{extra}\n}}"
    return "\n".join(["person id", *lines, "correlate p, q", block])


@pytest.mark.parametrize(
    ("model", "spreads"),
    [
        (text(NORMALS), ["p.sd", "q.sd"]),
        (text("random p ~ -lognormal", "random q ~ normal"), ["p.sigma", "q.sd"]),
        (text("random p ~ normal", "random q ~ uniform"), ["p.sd"]),
        (text(NORMALS, "param p.sd = 1 fixed"), ["q.sd"]),
        (text(NORMALS, "param corr[p,q] = 0.3 fixed"), []),
        (text("param s = 1", "random p ~ normal(sd = s * age)", "random q ~ normal"), ["q.sd"]),
        (text("param s = 1", "random p, q ~ normal(sd = s)"), []),
        (text(NORMALS, extra=" + q.sd * x_{alt}^2"), ["p.sd"]),
        (text(NORMALS, extra=" + corr[p,q] * x_{alt}^2"), []),
    ],
)
def test_a_spread_joins_a_row_only_where_the_model_stays_the_same(model, spreads):
    likelihood = likelihood_of(model + "\ndraws 20 sobol", wide_panel(20))
    coordinates, points = Coordinates(likelihood.parameters, likelihood.row_spreads), points_of(likelihood)
    assert [likelihood.parameters.names[row.spread] for row in coordinates.rows] == spreads
    objective = Objective(likelihood, coordinates, points)
    x = coordinates.of(coordinates.initial) + np.linspace(0.2, 0.5, len(coordinates.free)) * coordinates.free
    np.testing.assert_allclose(coordinates.of(coordinates.values(x)), x)
    x[[row.spread for row in coordinates.rows]] *= -1
    position = objective.at(x)
    loglik, scores = likelihood.evaluate(coordinates.values(x), reflected(points, coordinates.reflected(x)))
    np.testing.assert_allclose(position.loglik, loglik)
    free = coordinates.free
    np.testing.assert_allclose(position.scores[:, free], (scores @ coordinates.jacobian(x))[:, free], atol=1e-10)
    changes = [objective.at(x - step).gradient - objective.at(x + step).gradient for step in 1e-5 * np.eye(len(x))]
    np.testing.assert_allclose(objective.hessian(position), np.array(changes) * np.outer(free, free) / 2e-5, atol=1e-5)


def test_a_spread_of_zero_with_a_correlation_of_the_wrong_sign_is_no_maximum():
    data, model = wide_panel(200, 8, spreads=(1.0, 0.5)), choicelang.Model(text(NORMALS))
    best = model.fit(data)
    wrong = -0.9 * np.sign(best.parameters["corr[p,q]"].estimate)
    starts = ("param p.mean = -1", "param q.mean = 1", "param p.sd = 1", "param q.sd = 1e-6")
    found = choicelang.Model(text(NORMALS, *starts, f"param corr[p,q] = {wrong}")).fit(data)
    assert found.converged and found.loglik == pytest.approx(best.loglik, abs=0.02)


def test_rows_give_the_estimates_and_errors_that_spreads_and_correlations_do():
    data = wide_panel(200, 8, spreads=(1.0, 0.8))
    bounded = ("param p.sd = 1 in [0, 50]", "param q.sd = 1 in [0, 50]")
    rows, polar = (choicelang.Model(text(NORMALS, *lines)).fit(data).parameters for lines in ((), bounded))
    for name, found in rows.items():
        assert found.estimate == pytest.approx(polar[name].estimate, abs=0.1 * found.error)
        assert found.error == pytest.approx(polar[name].error, rel=0.02)


def test_variables_that_do_not_vary_have_spreads_of_zero_and_any_correlation():
    one = wide_panel(1, 30)
    data = pl.concat(one.with_columns(id=pl.lit(person)) for person in range(40))
    fit = choicelang.Model(text(NORMALS)).fit(data)
    assert fit.converged and fit.parameters["corr[p,q]"].undetermined and fit.parameters["p.mean"].error > 0
    assert all(fit.parameters[name].at_bound and fit.parameters[name].estimate == 0 for name in ("p.sd", "q.sd"))


@pytest.mark.parametrize("seed", range(4))
def test_the_reported_values_give_the_log_likelihood_on_the_draws_asked_for(seed, tmp_path):
    data = wide_panel(150, 6, spreads=(0.1, 0.8), seed=seed)
    fit = choicelang.Model(text(NORMALS, "draws 30 halton")).fit(data)
    fit.save(tmp_path / "fit.json")
    afresh = choicelang.load_fit(tmp_path / "fit.json", data).people()["loglik"].sum()
    assert fit.converged and afresh == pytest.approx(fit.loglik, abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_a_variable_that_does_not_vary_has_no_certain_correlation(seed):
    found = choicelang.Model(text(NORMALS)).fit(wide_panel(300, 8, spreads=(0.0, 0.8), seed=seed)).parameters
    assert found["corr[p,q]"].error is None or abs(found["corr[p,q]"].z) < 3


def test_a_spread_that_is_fixed_at_zero_leaves_its_correlations_open():
    fit = choicelang.Model(text(NORMALS, "param p.sd = 0 fixed")).fit(wide_panel(100, 8, spreads=(0.0, 0.8)))
    assert fit.parameters["corr[p,q]"].undetermined and "with a spread of zero" in "".join(fit.warnings)


@pytest.mark.parametrize(
    "line", ["random p ~ normal", "param m\nparam s = 0\nrandom z ~ normal(0, 1)\nlet p = m + s * z"]
)
def test_a_saddle_at_no_variation_is_not_called_converged(line, monkeypatch):
    monkeypatch.setattr(sys.modules["choicelang.runtime.estimation.search"], "off_saddles", lambda _, x, seed: x * 0)
    model = choicelang.Model(text(line, "param q").replace("correlate p, q", ""))
    fit = model.fit(wide_panel(200, 8, spreads=(1.0, 0.0)))
    assert not fit.converged and "maximum" in fit.reason
