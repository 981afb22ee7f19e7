"""Fits at a limit or with singular correlations, from the warning to the saved result. The data are simulated."""

import numpy as np
import polars as pl
import pytest

import choicelang

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
LABELS = ("a", "b", "c")


def choices(tastes, tasks, barred=None):
    """Each person's `tastes` for x and y. Those who are `barred` never pick `c`."""
    random = np.random.default_rng(5)
    people = np.arange(len(tastes)).repeat(tasks)
    x, y = random.normal(size=(2, len(people), 3))
    utility = tastes[people, :1] * x + tastes[people, 1:] * y + random.gumbel(size=x.shape)
    if barred is not None:
        utility[barred[people], 2] = -np.inf
    columns = {f"{name}_{label}": one[:, at] for name, one in (("x", x), ("y", y)) for at, label in enumerate(LABELS)}
    return pl.DataFrame({"id": people, "picked": np.array(LABELS)[utility.argmax(axis=1)], **columns})


def model(*lines, utility="p * x_{alt} + q * y_{alt}"):
    block = f"choice picked {{\n alternatives a, b, c\n utility = {utility}\n}}"
    return choicelang.Model("\n".join(["person id", *lines, block]))


@pytest.fixture(scope="module")
def barred():
    """The smaller of two classes never picks `c`."""
    second = np.arange(120) >= 80
    data = choices(np.where(second[:, None], [-1.0, -1.0], [-1.0, 1.5]), 20, second)
    derived = ("derive ratio = k / p", "derive other = q / p", "derive odds = exp(k)", "price x_{alt}")
    lines = ("classes 2", "param p, q, k per class", *derived)
    return model(*lines, utility='p * x_{alt} + q * y_{alt} + k * ({alt} == "c")').fit(data), data


def test_a_class_that_never_picks_an_alternative_is_a_result(barred):
    fit, _ = barred
    (warning,) = (text for text in fit.warnings if "[at-limit]" in text)
    assert fit.converged and "`k[2]` goes to -inf: nobody in class 2 picks `c`" in warning
    without = fit.estimates.filter(pl.col("error").is_null() & ~pl.col("fixed"))
    assert without.select("parameter", "limit", "undetermined").rows() == [("k[2]", "-inf", True)]
    assert str(fit).count("-> -inf") == 2 and "at a limit" in str(fit)


def test_only_figures_that_read_the_limit_lose_their_intervals(barred, tmp_path):
    fit, data = barred
    fit.save(tmp_path / "fit.json")
    saved = choicelang.load_fit(tmp_path / "fit.json", data)
    open_figures = {"ratio[2]", "odds[2]"}
    for name, found in saved.derived.items():
        ends = [found.error, found.low, found.krinsky_robb.low]
        assert [end is None for end in ends] == [name in open_figures] * 3
    draws = saved.krinsky_robb(50)["derived"]
    assert {name for name in draws.columns if draws[name].is_nan().all()} == open_figures
    assert saved.wtp["y_a"].low < saved.wtp["y_a"].estimate
    assert all(share.se > 0 for share in saved.classes.shares.values())
    assert np.isfinite(saved.people()["loglik"].sum())


def test_a_class_that_chooses_without_error_is_named_and_its_wtp_has_no_interval():
    second = np.arange(60) >= 50
    data = choices(np.where(second[:, None], [-1e6, -2e6], [-1.0, 1.0]), 10)
    fit = model("classes 2", "param p, q per class", "price x_{alt}").fit(data)
    assert fit.converged and "of class 2's 100 choices are predicted with certainty" in " ".join(fit.warnings)
    by_class = fit.wtp["y_a"].classes
    assert by_class["2"].low is None and fit.wtp["y_a"].low is None and by_class["1"].low is not None


def test_a_class_without_error_that_one_group_never_joins_has_both_limits():
    sure = np.arange(80) >= 68
    data = choices(np.where(sure[:, None], [-1e6, -2e6], [-1.0, 1.0]), 10)
    lines = "classes 2", "param p, q per class", "param g, h per class base 2", "membership g + h * (id >= 40)"
    fit = model(*lines).fit(data)
    limits = {name: found.limit for name, found in fit.parameters.items() if found.undetermined}
    assert fit.converged and limits == {"p[2]": "-inf", "q[2]": "-inf", "g[1]": "+inf", "h[1]": "-inf"}


def test_a_perfect_correlation_has_no_error_and_the_fit_stays_usable(tmp_path):
    shared = np.random.default_rng(3).normal(size=(150, 1))
    data = choices([-1.0, 1.0] + shared * [1.0, 1.0], 8)
    fit = model("random p, q ~ normal", "correlate p, q").fit(data)
    found = fit.parameters["corr[p,q]"]
    assert fit.converged and found.estimate > 0.999 and found.at_bound and found.error is found.z is None
    assert "among `p` and `q`, one is a combination" in " ".join(fit.warnings)
    assert fit.estimates["error"].null_count() == 1
    fit.save(tmp_path / "fit.json")
    saved = choicelang.load_fit(tmp_path / "fit.json", data)
    assert saved.krinsky_robb(200)["parameters"]["corr[p,q]"].is_between(0.99, 1).all()
    assert saved.people()["loglik"].sum() == pytest.approx(fit.loglik, abs=0.05)
    assert saved.predict()["probability"].sum() == pytest.approx(len(data))


def test_a_lognormal_that_vanishes_leaves_its_spread_and_correlations_open():
    tastes = np.random.default_rng(3).normal([-1.0, -0.3], [1.0, 0.0], size=(100, 2))
    fit = model("random p ~ normal", "random q ~ lognormal", "correlate p, q").fit(choices(tastes, 8))
    assert fit.converged and fit.parameters["q.mu"].limit == "-inf"
    assert fit.estimates.filter("undetermined")["parameter"].sort().to_list() == ["corr[p,q]", "q.mu", "q.sigma"]
    assert fit.parameters["p.sd"].error > 0 and "singular" not in " ".join(fit.warnings)


def test_a_bootstrap_and_a_report_show_no_number_for_a_limit(barred):
    fit, _ = barred
    summary = fit.bootstrap(4).summary
    assert not summary.failed and "k[2]" not in summary.parameters and summary.derived["ratio[2]"].low is None
    assert "-> -inf" in str(fit.report())


def test_a_nest_within_which_the_better_always_wins_has_a_lambda_of_zero():
    random = np.random.default_rng(1)
    data = choices(np.tile([1.0, -1.0], (600, 1)), 1)
    a, b, c = (data[f"x_{label}"].to_numpy() - data[f"y_{label}"].to_numpy() for label in LABELS)
    picked = np.where(np.maximum(a, b) + random.logistic(size=600) > c, np.where(a > b, "a", "b"), "c")
    nested = model("param p", utility="p * (x_{alt} - y_{alt})\n nest ab = a, b")
    fit = nested.fit(data.with_columns(picked=picked))
    assert fit.converged and fit.parameters["ab.lambda"].limit == "0"
    # In the limit it is a binary logit between `c` and the better of the nest.
    gap = np.maximum(a, b) - c
    inside = 1 / (1 + np.exp(-fit.parameters["p"].estimate * gap))
    assert fit.parameters["p"].se == pytest.approx((inside * (1 - inside) @ gap**2) ** -0.5, rel=1e-3)
    assert abs(((picked != "c") - inside) @ gap) < 0.05
    free = model("param p, q", utility="p * x_{alt} + q * y_{alt}\n nest ab = a, b").fit(
        data.with_columns(picked=picked)
    )
    assert free.converged and free.estimates.filter("undetermined")["limit"].to_list() == ["0"]
    # Choices within the nest may pin q / p, so the error of p is between the binary logit's with and without that.
    better = np.where(a > b, 0, 1)
    x, y = (data.select(f"{name}_{label}" for label in LABELS).to_numpy() for name in "xy")
    gaps = np.column_stack([one[np.arange(600), better] - one[:, 2] for one in (x, y)])
    tastes = np.array([free.parameters[name].estimate for name in "pq"])
    inside = 1 / (1 + np.exp(-gaps @ tastes))
    information = gaps.T * inside * (1 - inside) @ gaps
    pinned = tastes[0] / np.sqrt(tastes @ information @ tastes)
    assert 0.99 * pinned < free.parameters["p"].se < 1.01 * np.sqrt(np.linalg.inv(information)[0, 0])
