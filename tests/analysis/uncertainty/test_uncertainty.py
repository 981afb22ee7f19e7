import json
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import stats
from simulated import wide_panel

import choicelang
from choicelang.analysis.uncertainty import interval, krinsky_robb
from choicelang.analysis.uncertainty.bootstrap import percentile_tail, resampled_frequencies
from choicelang.cli import choice
from choicelang.runtime.results.result import Constraints, Covariances, Estimate

DATA = wide_panel(150, 4).with_columns(town=pl.col("id") % 30, many=pl.col("id") % 3 + 1)
BLOCK = """
person id
choice picked {
  alternatives a, b, c
  available = av_{alt}
  utility = b * x_{alt} + c * y_{alt}
}
"""


def fitted(head, data=DATA):
    return choicelang.Model(head + BLOCK).fit(data)


def test_draws_have_the_covariance_of_the_estimates():
    result = fitted("param b, c").result
    draws = krinsky_robb(result, 200_000, 1)
    assert draws.mean(axis=0) == pytest.approx(result.values, abs=1e-3)
    assert np.cov(draws.T) == pytest.approx(result.covariance, abs=5e-5)
    assert (draws[:10] == krinsky_robb(result, 10, 1)).all()


def test_draws_stay_valid_however_wide_the_errors():
    head = "param k = 0.1 fixed\nparam m between 0 and 2\nrandom b ~ normal(m)\nrandom c ~ normal\ncorrelate b, c"
    result = fitted(head + "\nderive d = k", wide_panel(200, 6, spreads=(0.8, 0.8))).result
    wide = replace(result, covariances=replace(result.covariances, robust=400 * result.covariance))
    draws = dict(zip(result.parameters, krinsky_robb(wide, 2000, 0).T, strict=True))
    assert (draws["k"] == 0.1).all()
    for name, low, high in (("m", 0, 2), ("b.sd", 0, np.inf), ("corr[b,c]", -1, 1)):
        assert low <= draws[name].min() < draws[name].max() - 1 < high - 1 + 1e-12


def test_draws_near_a_bound_keep_their_tie_with_the_others():
    result = fitted("param b between 0 and 50\nparam c").result
    b, c = result.values
    tied = np.outer([b, c], [b, c]) + 1e-8 * np.eye(2)  # b may well be 0, but c is then 0 too
    draws = krinsky_robb(replace(result, covariances=replace(result.covariances, robust=tied)), 20_000, 0)
    assert np.quantile(draws[:, 1] / draws[:, 0], [0.01, 0.99]) == pytest.approx([c / b] * 2, rel=0.02)
    assert np.quantile(draws[:, 0], 0.1) == pytest.approx(stats.truncnorm.ppf(0.1, -1, np.inf, b, b), rel=0.05)


def test_draws_are_found_with_many_spreads_near_zero_and_loose_correlations():
    spreads, entries = 10, 45
    values = {f"p{at}": Estimate(0.01 if at < spreads else 0.2) for at in range(spreads + entries)}
    ties = Constraints({f"p{at}": [0, None] for at in range(spreads)}, [], [], [list(range(spreads, len(values)))])
    result = replace(fitted("param b, c").result, parameters=values, constraints=ties)
    draws = krinsky_robb(replace(result, covariances=Covariances(None, 0.1 * np.eye(len(values)), None)), 2000, 0)
    matrices = np.tile(np.eye(spreads), (len(draws), 1, 1))
    matrices[:, *np.tril_indices(spreads, -1)] = draws[:, spreads:]
    assert draws[:, :spreads].min() > 0 and np.linalg.eigvalsh(matrices).min() > 0
    assert np.quantile(draws[:, :spreads], 0.975) == pytest.approx(0.01 + 1.96 * 0.1**0.5, rel=0.05)


def test_a_figure_that_is_a_parameter_has_its_interval():
    result = fitted("param b, c").result
    thetas, b = krinsky_robb(result, 500, 0), result.parameters["b"]
    assert interval(-2 * thetas[:, 0], result, thetas) == pytest.approx({"low": -2 * b.high, "high": -2 * b.low})
    assert interval(thetas[:, 0] / thetas[:, 1], result, thetas) == interval(thetas[:, 0] / thetas[:, 1])


def test_without_errors_there_are_no_draws():
    fit = fitted("param b, c = 1 fixed\nderive d = b + c")
    assert (fit.derived["d"].estimate, fit.derived["d"].se) == (2, None)
    for attempt in (fit.krinsky_robb, fit.bootstrap):
        with pytest.raises(choicelang.ChoiceError, match="estimated nothing"):
            attempt()


def test_a_replicate_is_a_fit_to_the_resampled_people():
    fit = fitted("param b, c")
    counts = resampled_frequencies(fit.fitted.problem.likelihood, np.random.default_rng([5, 1])).astype(int)
    rows = np.repeat(np.arange(DATA.height), counts[DATA["id"] - 1])
    assert fit.bootstrap(2, seed=5).estimates.row(1) == pytest.approx(
        fitted("param b, c", DATA[rows]).result.values, 1e-4
    )


@pytest.mark.parametrize("line", ["", "cluster town", "frequency many", "weight many"])
def test_the_bootstrap_agrees_with_the_sandwich(line):
    fit = fitted(f"param b, c\n{line}")
    summary = fit.bootstrap(300).summary
    assert (summary["failed"], summary["resampled"]) == (0, "clusters" if "cluster" in line else "people")
    for name, entry in summary["parameters"].items():
        assert entry["se"] == pytest.approx(fit.parameters[name].se_robust, rel=0.15)


def test_tasks_are_plain_data_with_the_same_results():
    def elsewhere(function, tasks):
        return [function(task) for task in pickle.loads(pickle.dumps(tasks))]

    fit = fitted("keep id > 20\nrandom b ~ normal\nparam c", wide_panel(120, 6, spreads=(1, 0)))
    assert fit.bootstrap(3, map=elsewhere).estimates.equals(fit.bootstrap(3).estimates)


def test_the_command_bootstraps_a_saved_result(tmp_path):
    DATA.write_csv(tmp_path / "data.csv")
    fit = fitted("param b, c\nprice y_{alt}\nderive d = -b / c\nscenario s { x_a = 0 }", tmp_path / "data.csv")
    fit.save(saved := tmp_path / "fit.json")
    ran = CliRunner().invoke(choice, ["bootstrap", str(saved), "-n", "20", "--json", "-"])
    summary = json.loads(ran.stdout)
    assert summary == fit.bootstrap(20).summary
    assert summary["wtp"]["x_a"] == pytest.approx(summary["derived"]["d"])
    assert summary["surplus"]["s"]["estimate"] == fit.scenarios["s"]["surplus"]["estimate"]


def test_derived_intervals_stay_in_range_and_agree_with_other_figures():
    head = """param b, c
derive odds = exp(b)
derive small = (b - 0.95 * B)^2 + (c - 0.95 * C)^2
derive ratio = b / c
price y_{alt}"""
    b, c = fitted("param b, c").values
    fit = fitted(head.replace("B", str(b)).replace("C", str(c)))
    odds, small, ratio = fit.derived.values()
    assert [odds.low, odds.high] == pytest.approx(np.exp([fit.parameters["b"].low, fit.parameters["b"].high]))
    assert small.estimate - 1.96 * small.error < 0 < small.low == small.krinsky_robb.low
    assert ratio.high - ratio.estimate == pytest.approx(1.96 * ratio.error, rel=1e-3)
    assert [-ratio.krinsky_robb.high, -ratio.krinsky_robb.low] == pytest.approx(
        [fit.wtp["x_a"].low, fit.wtp["x_a"].high]
    )


def test_bootstrap_intervals_of_a_mean_cover_with_few_clusters():
    random = np.random.default_rng(0)
    samples = random.normal(size=(2000, 8))
    means = samples @ random.multinomial(8, [1 / 8] * 8, 400).T / 8

    def coverage(tail):
        return np.mean([ends["low"] < 0 < ends["high"] for ends in (interval(row, tail=tail) for row in means)])

    assert coverage(0.025) < 0.9 and coverage(percentile_tail(8)) > 0.92
    few = fitted("param b, c\ncluster town").bootstrap(100)
    assert few.summary["tail"] == percentile_tail(30) < percentile_tail(50) == 0.025
    assert few.summary["parameters"]["b"]["low"] == np.sort(few.estimates["b"])[1]
