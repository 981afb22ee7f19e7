"""Which errors a fit's tests rest on, and whether they can be trusted. All data are simulated."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import stats
from simulated import wide_panel

import choicelang
from choicelang.cli import choice

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

BLOCK = "\nchoice picked {\n alternatives a, b, c\n available = av_{alt}\n utility = b * x_{alt} + c * y_{alt}\n}"
PANEL = wide_panel(60, 6, spreads=(1.5, 0.0)).with_columns(w=1 + pl.col("id") % 3, town=pl.col("task") % 55)


def fitted(head, data=PANEL, **options):
    return choicelang.Model(f"param b, c\n{head}{BLOCK}").fit(data, **options)


@pytest.mark.parametrize(
    ("head", "data", "errors"),
    [
        ("", PANEL, "hessian"),
        ("frequency w", PANEL, "hessian"),
        ("person task", PANEL, "hessian"),
        ("person id", PANEL.with_columns(id=1), "hessian"),
        ("person id", PANEL, "robust"),
        ("weight w", PANEL, "robust"),
        ("cluster town", PANEL, "robust"),
        ("person id\nerrors hessian", PANEL, "hessian"),
        ("errors bhhh", PANEL, "bhhh"),
    ],
)
def test_tests_intervals_and_draws_follow_the_errors(head, data, errors):
    fit = fitted(head + "\nderive twice = 2 * b", data)
    b = fit.parameters["b"]
    assert fit.errors == errors and fit.degrees_of_freedom is None
    assert b.error == {"hessian": b.se, "robust": b.se_robust, "bhhh": b.se_bhhh}[errors]
    assert (b.low, b.high) == pytest.approx(stats.norm.interval(0.95, b.estimate, b.error))
    assert fit.derived["twice"]["high"] == pytest.approx(2 * b.high)
    assert fit.krinsky_robb(20_000)["parameters"]["b"].std() == pytest.approx(b.error, rel=0.02)
    assert {"hessian": "from the Hessian", "robust": "are robust", "bhhh": "BHHH"}[errors] in " ".join(str(fit).split())


def test_the_command_takes_errors_and_a_start(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PANEL.write_csv("d.csv")
    (tmp_path / "m.choice").write_text('data "d.csv"\nperson id\nparam b, c' + BLOCK)
    for options in ("--json a.json", "--errors bhhh --start a.json --json b.json"):
        assert CliRunner().invoke(choice, f"fit m.choice {options}").exit_code == 0
    first, second = choicelang.load_fit("a.json"), choicelang.load_fit("b.json")
    assert (first.errors, second.errors) == ("robust", "bhhh")
    assert second.search.iterations < first.search.iterations


def test_forty_like_clusters_take_the_usual_factor_and_students_t():
    fit = fitted("person id\nderive same = b", PANEL.filter(pl.col("id") <= 40))
    b = fit.parameters["b"]
    assert b.error == pytest.approx(b.se_robust * np.sqrt(40 / 39))
    assert b.p == pytest.approx(2 * stats.t.sf(abs(b.z), 39))
    assert (b.low, b.high) == pytest.approx(stats.t.interval(0.95, 39, b.estimate, b.error))
    assert fit.derived["same"].low == pytest.approx(b.low)
    assert "only 40 clusters" in " ".join(str(fit).split())


@pytest.mark.parametrize(("groups", "largest"), [(12, 0), (35, 700)])
def test_few_or_unequal_clusters_take_the_errors_of_leaving_each_out(groups, largest, tmp_path):
    random = np.random.default_rng(3)
    group = np.r_[np.arange(700) % groups, np.zeros(largest, int)]
    x = random.normal(size=len(group)) + random.normal(size=groups)[group]
    y = x + random.normal(size=len(group)) + random.normal(size=groups)[group]
    model = choicelang.Model("cluster g\nparam a, b\nparam y.sd = 1 fixed\noutcome y ~ normal(a + b * x)")
    model.fit(pl.DataFrame({"g": group, "x": x, "y": y})).save(tmp_path / "fit.json")
    fit = choicelang.load_fit(tmp_path / "fit.json")
    slopes = np.array([np.polyfit(x[group != left], y[group != left], 1)[0] for left in range(groups)])
    expected = np.sqrt((groups - 1) / groups * np.square(slopes - np.polyfit(x, y, 1)[0]).sum())
    assert fit.parameters["b"].error == pytest.approx(expected, rel=1e-4)
    assert "jackknife" in str(fit)


def test_robust_errors_of_a_spline_allow_for_its_smoothing():
    """Where the model is right they agree with the Hessian's, even for the parts that are smoothed away."""
    text = "person id\nparam b" + BLOCK.replace("c * y_{alt}", "spline(y_{alt})")
    found = choicelang.Model(text).fit(wide_panel(600, 4)).estimates
    assert found["se_robust"].to_numpy() == pytest.approx(found["se"].to_numpy(), rel=0.15)


def test_one_cluster_gives_no_tests():
    fit = fitted("cluster town", PANEL.with_columns(town=1))
    assert fit.parameters["b"].p is None and "more than one cluster" in str(fit)


def test_intervals_cover_on_a_panel_whose_tastes_vary():
    model = choicelang.Model("person id\nparam b, c" + BLOCK)
    truth = model.fit(wide_panel(20_000, 12, seed=999, spreads=(2.0, 0.0))).parameters["b"].estimate
    found = [model.fit(wide_panel(40, 12, seed, spreads=(2.0, 0.0))).parameters["b"] for seed in range(150)]
    assert np.mean([b.low <= truth <= b.high for b in found]) >= 0.92
    assert np.mean([abs(b.estimate - truth) <= 1.96 * b.se for b in found]) < 0.8


def test_the_likelihood_ratio_allows_for_clusters():
    """Repeating every answer five times adds no information."""
    text = "person id\nparam a, b, c" + BLOCK.replace("\n}", "\n utility a += a\n}")
    once, repeated = (
        choicelang.compare(fitted("person id", data), choicelang.Model(text).fit(data), tests="lr").tests[0]
        for data in (PANEL, pl.concat([PANEL] * 5))
    )
    assert repeated.statistic == pytest.approx(5 * once.statistic, rel=1e-4)
    assert repeated.p == pytest.approx(once.p, rel=1e-3)
    assert once.p == pytest.approx(choicelang.Model(text).fit(PANEL).parameters["a"].p, rel=0.1)
    with pytest.raises(choicelang.ChoiceError, match="same `person`"):
        choicelang.compare(fitted("person id"), choicelang.Model(text).fit(PANEL, errors="hessian"), tests="lr")


def test_intervals_stay_in_range():
    head = "person id\nparam m between 0.9 and 1.3\nrandom b ~ normal(m)\nrandom c ~ normal\ncorrelate b, c"
    head += "\nderive spread = b.sd"
    fit = choicelang.Model(head + BLOCK).fit(wide_panel(60, 4, seed=2, spreads=(0.3, 0.5)))
    ranges = {"m": (0.9, 1.3), "b.sd": (0, np.inf), "c.sd": (0, np.inf), "corr[b,c]": (-1, 1)}
    tested = [(found, *ranges[name]) for name, found in fit.parameters.items() if name in ranges and found.error]
    assert all(low <= found.low < found.high <= high for found, low, high in tested)
    assert fit.derived["spread"].low == pytest.approx(fit.parameters["b.sd"].low, abs=1e-9)
    assert fit.parameters["b.sd"].low == 0
    assert any(found.low == low or found.high == high for found, low, high in tested)


def test_wtp_in_wtp_space_has_the_interval_of_its_parameter():
    head = "person id\nprice y_{alt}\nrandom w ~ normal\nrandom r ~ lognormal\nlet b = r * w\nlet c = -r"
    fit = choicelang.Model(head + BLOCK).fit(wide_panel(100, 6, means=(1.0, -1.0), spreads=(0.8, 0.3)))
    wtp = next(found for name, found in fit.wtp.items() if name.startswith("x_"))
    mean = fit.parameters["w.mean"]
    assert (wtp.low, wtp.high) == pytest.approx((mean.low, mean.high), rel=1e-3)


def test_blanks_are_not_counted():
    random = np.random.default_rng(0)
    ids = np.repeat(np.arange(90), 3)
    answers = np.where((ids < 20) | (random.random(270) < 0.2), np.nan, random.integers(2, size=270))
    frame = pl.DataFrame({"id": ids, "x": random.normal(size=270), "y": answers}).fill_nan(None)
    model = choicelang.Model("person id\nparam a, b\noutcome y ~ logit(a + b * x)")
    with_blanks, without = model.fit(frame), model.fit(frame.drop_nulls())
    for key in ("n_persons", "n_tasks", "bic", "caic", "rho_squared_adjusted"):
        assert getattr(with_blanks, key) == pytest.approx(getattr(without, key))
    assert with_blanks.sample.clusters == without.sample.clusters <= 70
    assert sum(fold.n_tasks for fold in with_blanks.validate(2).validation["model"]) == without.n_tasks
    assert "with no answer" in str(with_blanks)
