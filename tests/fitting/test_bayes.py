import json
import re

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.special import expit, logsumexp
from simulated import wide_panel

import choicelang
from choicelang.cli import choice
from choicelang.runtime.bayes import chains, density, people_window
from choicelang.runtime.execution import chain_kernel, threads

BINARY = """
method bayes
person id
random b ~ normal
prior b.mean ~ normal(0, 1.5)
prior b.sd ~ normal(0, 1.5)
outcome yes ~ logit(b * x)
"""
CHOICE = """
choice picked {
  alternatives a, b, c
  available = av_{alt}
  utility = b_x * x_{alt} + b_y * y_{alt}
}
"""
LOGIT = "method bayes\nperson id\nparam b_x, b_y\n" + CHOICE
MIXED = "method bayes\nperson id\nrandom b_x, b_y ~ normal\ncorrelate all\n" + CHOICE
CLASSES = "method bayes\nperson id\nclasses 2\nparam b_x per class\nparam b_y\n" + CHOICE
PEOPLE, TASKS = 30, 6


def binary_panel(spread):
    random = np.random.default_rng(3)
    x = random.normal(size=(PEOPLE, TASKS))
    yes = random.random(x.shape) < expit((1 + spread * random.normal(size=(PEOPLE, 1))) * x)
    return pl.DataFrame({"id": np.repeat(np.arange(PEOPLE), TASKS), "x": x.ravel(), "yes": yes.ravel().astype(int)})


class Exact:
    """The posterior of `BINARY` on a grid of means and spreads, each with a grid of coefficients."""

    def __init__(self, frame):
        self.means, self.spreads = (a.ravel() for a in np.meshgrid(np.arange(-1, 4, 0.06), np.arange(0.03, 5, 0.06)))
        self.tastes = np.arange(-20, 25, 0.02)
        signed = (frame["x"] * (2 * frame["yes"] - 1)).to_numpy().reshape(PEOPLE, TASKS, 1)
        self.likelihoods = expit(signed * self.tastes).prod(axis=1)
        self.population = np.exp(-(((self.tastes - self.means[:, None]) / self.spreads[:, None]) ** 2) / 2)
        self.population /= self.population.sum(axis=1, keepdims=True)
        self.logliks = np.log(self.population @ self.likelihoods.T)
        logs = self.logliks.sum(axis=1) - (self.means**2 + self.spreads**2) / (2 * 1.5**2)
        self.weights = np.exp(logs - logsumexp(logs))

    def people(self):
        """Each person's probability of each coefficient."""
        return (self.weights[:, None] / np.exp(self.logliks)).T @ self.population * self.likelihoods


@pytest.fixture(scope="module", params=[0.0, 1.5], ids=["no spread", "wide spread"])
def solved(request):
    frame = binary_panel(request.param)
    return choicelang.Model(BINARY).fit(frame, iterations=600), Exact(frame)


@pytest.fixture(scope="module")
def mixed():
    frame = wide_panel(60, 12, spreads=(1.5, 0.5))
    training, held = (frame.filter((pl.col("task") % 12 < 8) == first) for first in (True, False))
    model = choicelang.Model(MIXED + "derive ratio = b_x.mean / b_x.sd")
    return model.fit(training), training, held


def test_the_posterior_is_the_exact_one(solved):
    fit, exact = solved
    for name, grid in (("b.mean", exact.means), ("b.sd", exact.spreads)):
        found, mean = fit.parameters[name], exact.weights @ grid
        spread = np.sqrt(exact.weights @ (grid - mean) ** 2)
        assert found.ess > 400
        assert found.estimate == pytest.approx(mean, abs=4 * spread / np.sqrt(found.ess))
        assert found.se == pytest.approx(spread, rel=0.1)


def test_part_worths_and_their_intervals_are_the_exact_ones(solved):
    fit, exact = solved
    people, shares = fit.people(), exact.people()
    means = shares @ exact.tastes
    spreads = np.sqrt(shares @ exact.tastes**2 - means**2)
    assert np.abs((people["b.mean"].to_numpy() - means) / spreads).max() < 0.25
    for end, level in (("low", 0.025), ("high", 0.975)):
        quantiles = exact.tastes[(shares.cumsum(axis=1) < level).sum(axis=1)]
        assert np.abs((people[f"b.{end}"].to_numpy() - quantiles) / spreads).mean() < 0.15


def test_waic_is_the_exact_one(solved):
    fit, exact = solved
    variances = exact.weights @ (exact.logliks - exact.weights @ exact.logliks) ** 2
    expected = -2 * (np.log(exact.weights @ np.exp(exact.logliks)) - variances).sum()
    assert fit.posterior.waic == pytest.approx(expected, abs=1.0)


def test_a_default_run_goes_on_until_it_passes(mixed):
    fit = mixed[0]
    assert fit.converged and "the diagnostics pass" in str(fit)
    assert all(found.rhat < 1.01 and min(found.ess, found.ess_tail) > 400 for found in fit.parameters.values())
    assert [prior.default for prior in fit.posterior.priors] == [True] * 5


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_confirms_the_diagnostics(mixed):
    arviz, fit = pytest.importorskip("arviz"), mixed[0]
    data = fit.to_arviz()
    for name, found in fit.parameters.items():
        assert found.ess == pytest.approx(float(arviz.ess(data)[name]), rel=0.01)
        assert found.rhat == pytest.approx(float(arviz.rhat(data)[name]), abs=1e-6)


def test_a_saved_result_gives_figures_from_the_draws(mixed, tmp_path):
    fit, training, _ = mixed
    fit.save(tmp_path / "fit.json")
    again = choicelang.load_fit(tmp_path / "fit.json", training)
    assert str(again) == str(fit) and again.posterior_draws().equals(fit.posterior_draws())
    ratios = again.posterior_draws().select(pl.col("b_x.mean") / pl.col("b_x.sd")).to_series()
    ratio = again.derived["ratio"]
    assert [ratio.low, ratio.high] == pytest.approx(np.quantile(ratios, [0.025, 0.975]), abs=0.1 * ratios.std())
    assert set(again.krinsky_robb(50)["parameters"]["b_x.sd"]) <= set(fit.posterior_draws()["b_x.sd"])
    assert all(share.se > 0 for share in again.shares().values())
    page = again.report().to_html()
    assert "Traces" in page and "Posterior densities" in page


def test_own_tastes_predict_held_out_tasks_better_than_the_populations(mixed):
    fit, _, held = mixed
    own, new = (fit.held_out(tasks)["picked"] for tasks in (held, held.with_columns(pl.col("id") + 1000)))
    assert own.given_answers and not new.given_answers and own.choices == 240
    assert own.log_score > new.log_score > new.chance_log_score and own.hit_rate > new.hit_rate


def test_held_out_scores_of_a_logit_are_those_by_hand():
    fit, held = choicelang.Model(LOGIT).fit(wide_panel(), method="likelihood"), wide_panel(seed=1)
    table = fit.predict(held).with_columns(best=pl.col("probability") == pl.col("probability").max().over("row"))
    chosen, score = table.filter(pl.col("observed") == 1), fit.held_out(held)["picked"]
    assert score.hit_rate == pytest.approx(chosen["best"].mean())
    assert score.log_score == pytest.approx(chosen["probability"].log().mean())


def test_waic_favours_the_model_that_made_the_data(mixed):
    fit, training, _ = mixed
    found = choicelang.compare(fit, choicelang.Model(LOGIT).fit(training), names=["mixed", "logit"])
    assert [(test.test, test.favours) for test in found.tests] == [("WAIC", "mixed")]
    with pytest.raises(choicelang.ChoiceError, match="two maxima"):
        choicelang.compare(fit, fit, names=["one", "other"], tests=["lr"])
    for refused in (fit.bootstrap, fit.validate):
        with pytest.raises(choicelang.ChoiceError, match="Bayesian"):
            refused()


@pytest.mark.parametrize("own_dimensions", [0, 24])
def test_threads_do_not_change_the_draws_but_the_seed_does(monkeypatch, own_dimensions):
    monkeypatch.setattr(people_window, "OWN_DIMENSIONS", own_dimensions)
    monkeypatch.setattr(density, "APART_NUMBERS", 0)
    monkeypatch.setattr(threads, "WAKING_SECONDS", 1e-12)
    monkeypatch.setattr(chain_kernel, "CACHED_NUMBERS", 1)
    model, frame = choicelang.Model(MIXED), wide_panel(40, ragged=True, spreads=(1, 0.5))
    one, three, other = (model.fit(frame, iterations=20, threads=t, seed=s) for t, s in ((1, 1), (3, 1), (1, 2)))
    assert np.array_equal(one.posterior.draws, three.posterior.draws)
    assert not np.array_equal(one.posterior.draws, other.posterior.draws)
    assert one.posterior.priors == other.posterior.priors


@pytest.mark.parametrize("limit", ["OWN_DIMENSIONS", "ALL_SHIFTS"])
def test_the_motion_that_people_share_in_a_large_model_serves_too(monkeypatch, mixed, limit):
    monkeypatch.setattr(people_window, limit, 0)
    usual, training, _ = mixed
    fit = choicelang.Model(MIXED).fit(training)
    for name, found in fit.parameters.items():
        assert found.estimate == pytest.approx(usual.parameters[name].estimate, abs=0.3 * found.se)
        assert found.se == pytest.approx(usual.parameters[name].se, rel=0.2)
    assert fit.converged


def test_default_priors_follow_the_units():
    frame = wide_panel(12, 3)
    cents = frame.with_columns(pl.col("^y_.*$") * 1e4)
    first, second = (choicelang.Model(LOGIT).fit(data).parameters["b_y"] for data in (frame, cents))
    assert 1e4 * second.estimate == pytest.approx(first.estimate, abs=0.2 * first.se)
    assert 1e4 * second.se == pytest.approx(first.se, rel=0.15)


def test_a_default_prior_leaves_room_for_a_constant_beside_years():
    random = np.random.default_rng(0)
    year = random.integers(2020, 2025, 400)
    frame = pl.DataFrame({"year": year, "yes": (random.random(400) < expit(0.5 * (year - 2022))).astype(int)})
    model = choicelang.Model("param a, b\noutcome yes ~ logit(a + b * year)")
    maximum, posterior = (model.fit(frame, method=method).parameters["b"] for method in ("likelihood", "bayes"))
    assert posterior.estimate == pytest.approx(maximum.estimate, abs=0.25 * maximum.se)


def test_perfect_prediction_has_a_finite_answer():
    frame = pl.DataFrame({"x": [0, 0, 0, 1] * 10, "yes": [0, 1, 0, 1] * 10})
    fit = choicelang.Model("method bayes\nparam a, b\noutcome yes ~ logit(a + b * x)").fit(frame)
    assert fit.converged and 0 < fit.parameters["b"].low < fit.parameters["b"].high < 40
    assert "rests on its prior" in "".join(fit.warnings)


def test_a_singular_covariance_has_a_finite_answer():
    model = choicelang.Model(MIXED)
    frame = model.simulate(
        wide_panel(80, 8),
        values={"b_x.mean": 1, "b_y.mean": -0.5, "b_x.sd": 1.5, "b_y.sd": 1.5, "corr[b_x,b_y]": 0.9999},
        seed=2,
    )
    fit = model.fit(frame)
    assert fit.converged and 0.6 < fit.parameters["corr[b_x,b_y]"].low < fit.parameters["corr[b_x,b_y]"].high < 1


def test_the_base_of_an_effects_coding_has_draws_and_an_interval():
    model = LOGIT.replace("param b_x", "param k per alternative effects\nparam b_x").replace("= b_x", "= k + b_x")
    fit = choicelang.Model(model).fit(wide_panel(), iterations=100)
    draws = fit.posterior_draws().select("k[a]", "k[b]", "k[c]")
    assert np.abs(draws.sum_horizontal().to_numpy()).max() < 1e-12
    for column in draws:
        found = fit.parameters[column.name]
        assert [found.low, found.high] == pytest.approx(np.quantile(column, [0.025, 0.975]))
    assert "implied" in str(fit)


def two_classes(people, gap):
    halves = [wide_panel(people, 6, seed=at, means=(mean, -0.5)) for at, mean in enumerate((gap, -gap))]
    return pl.concat([halves[0], halves[1].with_columns(pl.col("id", "task") + 10_000)])


def test_classes_of_one_size_keep_their_labels():
    draws = choicelang.Model(CLASSES).fit(two_classes(20, 0.4), iterations=250).posterior_draws()
    larger = (draws["b_x[1]"] > draws["b_x[2]"]).mean()
    assert max(larger, 1 - larger) > 0.9


def test_a_class_that_never_picks_one_alternative_has_a_finite_answer_and_keeps_its_label():
    never = pl.when(pl.col("id") > 10_000).then(pl.col("picked").replace("c", "a")).otherwise("picked")
    model = CLASSES.replace("param b_x per", "param b_x, k per").replace("y_{alt}", "y_{alt}\n  utility c += k")
    fit = choicelang.Model(model).fit(two_classes(50, 1.0).with_columns(picked=never))
    label = 1 if fit.parameters["b_x[1]"].estimate < 0 else 2
    assert fit.converged and -40 < fit.parameters[f"k[{label}]"].low < fit.parameters[f"k[{label}]"].high < -2
    assert max(fit.parameters[name].se for name in ("b_x[1]", "b_x[2]", f"k[{3 - label}]")) < 0.3


@pytest.mark.parametrize("sign", [1, -1])
def test_stated_priors_give_classes_their_labels(sign):
    priors = f"prior b_x[1] ~ normal({sign}, 0.5)\nprior b_x[2] ~ normal({-sign}, 0.5)"
    fit = choicelang.Model(CLASSES + priors).fit(two_classes(30, 1.5), iterations=50)
    assert sign * fit.parameters["b_x[1]"].estimate > 1 and sign * fit.parameters["b_x[2]"].estimate < -1


def test_a_run_that_does_not_pass_says_so_and_exits_3(tmp_path):
    wide_panel().write_csv(tmp_path / "data.csv")
    (tmp_path / "m.choice").write_text('data "data.csv"\n' + LOGIT.replace("method bayes", "chains 2"))
    files = ["--json", tmp_path / "fit.json", "--draws-to", tmp_path / "draws.csv"]
    words = ["fit", tmp_path / "m.choice", "--method", "bayes", "--iterations", 30, *files]
    run = CliRunner().invoke(choice, [*map(str, words)])
    assert run.exit_code == 3 and "effective draws" in run.output
    assert json.loads((tmp_path / "fit.json").read_text())["converged"] is False
    assert pl.read_csv(tmp_path / "draws.csv").shape == (60, 4)


@pytest.mark.parametrize(
    ("model", "line", "code"),
    [
        (LOGIT, "prior b_z ~ normal(0, 1)", "bad-prior"),
        (LOGIT, "prior b_x ~ normal(0, -1)", "bad-prior"),
        (LOGIT, "prior b_x ~ uniform(2, 1)", "bad-prior"),
        (LOGIT, "prior b_x ~ normal(0)", "wrong-arguments"),
        (LOGIT, "prior b_x ~ normal(b_y, 1)", "not-a-number"),
        (LOGIT, "prior b_x ~ gaussian(0, 1)", "unknown-function"),
        (LOGIT, "prior b_x, b_x ~ normal(0, 1)", "repeated"),
        (LOGIT + "weight age\n", "errors hessian", "not-bayesian"),
        (LOGIT, "errors bhhh", "not-bayesian"),
        (LOGIT, "iterations 3", "setting-range"),
        (LOGIT.replace("method bayes", ""), "method bays", "unknown-method"),
        (MIXED, "frequency 2.5", "not-bayesian"),
        (MIXED, "prior b_x ~ normal(0, 1)", "bad-prior"),
        (MIXED, "prior b_x.sd ~ uniform(-2, -1)", "bad-prior"),
        (MIXED, "prior corr[b_x,b_y] ~ normal(0, 1)", "bad-prior"),
        (MIXED.replace("correlate all", ""), "correlate all ~ inverse_wishart(1, 1)", "bad-prior"),
        (MIXED.replace("all", "all ~ inverse_wishart(4, 4)"), "prior b_x.sd ~ normal(0, 1)", "bad-prior"),
    ],
)
def test_a_mistake_is_refused_at_its_line(model, line, code):
    with pytest.raises(choicelang.ChoiceError) as refused:
        choicelang.Model(choicelang.dsl.diagnostics.Source(model + line)).check(wide_panel())
    first = refused.value.diagnostics[0]
    assert first.code == code and first.span.start >= len(model)


def test_a_prior_under_maximum_likelihood_is_pointed_out():
    fit = choicelang.Model(LOGIT + "prior b_x ~ normal(0, 1)").fit(wide_panel(), method="likelihood")
    assert "prior-unused" in "".join(fit.warnings)
    with pytest.raises(choicelang.ChoiceError, match="no-posterior"):
        fit.posterior_draws()


def robust_and_stretched(text, frame):
    model = choicelang.Model(text)
    return model.fit(frame, method="likelihood"), model.fit(frame, iterations=400)


@pytest.mark.parametrize(
    ("text", "spreads"),
    [
        (LOGIT + "weight exp(8 * age)", None),
        (LOGIT.replace("person", "cluster"), (1.5, 0)),
        (LOGIT + "errors robust", (1.5, 0)),
        (LOGIT.replace("param b_x,", "random b_x ~ normal\nparam") + "weight exp(8 * age)", (1.0, 0)),
    ],
    ids=["weight", "cluster", "robust", "weight and tastes"],
)
def test_weights_and_clusters_give_the_spread_of_the_sandwich(text, spreads):
    frame = wide_panel(500, 8, **({"spreads": spreads} if spreads else {}))
    maximum, posterior = robust_and_stretched(text, frame)
    assert max(found.se_robust / found.se for found in maximum.parameters.values()) > 1.3
    assert "stretched" in str(posterior)
    for name, found in maximum.parameters.items():
        assert posterior.parameters[name].estimate == pytest.approx(found.estimate, abs=0.35 * found.se_robust)
        assert posterior.parameters[name].se == pytest.approx(found.se_robust, rel=0.1)


def test_a_frequency_stands_for_people_with_tastes_of_their_own():
    frame = binary_panel(1.5).filter(pl.col("id") < 10).with_columns(times=pl.col("id") % 3 + 2)
    copies = (
        frame.with_columns(copy=pl.int_ranges("times")).explode("copy").with_columns(pl.col("id") + 10 * pl.col("copy"))
    )
    counted, listed = choicelang.Model(BINARY + "frequency times").fit(frame), choicelang.Model(BINARY).fit(copies)
    for name, found in listed.parameters.items():
        assert counted.parameters[name].estimate == pytest.approx(found.estimate, abs=0.25 * found.se)
        assert counted.parameters[name].se == pytest.approx(found.se, rel=0.2)
    assert counted.posterior.waic == pytest.approx(listed.posterior.waic, abs=1.5)


def test_partly_fixed_correlations_have_their_prior_where_answers_say_nothing():
    """With one correlation at 0, the other two are uniform on a disc, and the bound keeps half of it."""
    text = """
    method bayes
    person id
    random p, q, r ~ normal(0, 0.001)
    correlate all
    param corr[p,q] = 0 fixed
    param corr[p,r] between 0 and 1
    param b
    outcome yes ~ logit((b + p) * x + q + r * x^2)
    """
    fit = choicelang.Model(text).fit(binary_panel(0), allow_unidentified=True, iterations=1000)
    fixed, bounded, free = (fit.posterior_draws()[f"corr[{pair}]"].to_numpy() for pair in ("p,q", "p,r", "q,r"))
    assert not fixed.any() and bounded.min() > 0 and (bounded**2 + free**2).max() < 1
    assert [bounded.mean(), free.mean(), free.std()] == pytest.approx([4 / (3 * np.pi), 0, 0.5], abs=0.05)


def test_classes_and_variants_are_ranked_by_waic():
    fits = choicelang.Model(CLASSES).fit_classes([1, 2], two_classes(30, 1.5))
    assert fits.table()["waic"].to_list() == [fit.posterior.waic for fit in fits.values()]
    assert "lowest WAIC" in repr(fits) and "BIC" not in repr(fits)
    text = LOGIT.replace("b_y * y_{alt}", "(if with_y == 1 then b_y * y_{alt} else 0)") + "option with_y = [0, 1]"
    found = choicelang.Model(text).search(wide_panel())
    assert [row.options["with_y"] for row in found.models] == [1, 0] and found.models[0].waic < found.models[1].waic
    assert "best WAIC first" in str(found)


def interrupt_after(monkeypatch, sweeps):
    draw = chains.Chains.draw

    def interrupted(self, count):
        draw(self, sweeps)
        raise KeyboardInterrupt

    monkeypatch.setattr(chains.Chains, "draw", interrupted)


def test_ctrl_c_keeps_the_draws_so_far(monkeypatch, tmp_path):
    frame = wide_panel(30, spreads=(1, 0.5))
    frame.write_csv(tmp_path / "data.csv")
    (tmp_path / "m.choice").write_text('data "data.csv"\n' + MIXED)
    whole = choicelang.load(tmp_path / "m.choice").fit(iterations=40)
    interrupt_after(monkeypatch, 25)
    run = CliRunner().invoke(choice, ["fit", str(tmp_path / "m.choice"), "--json", str(tmp_path / "fit.json")])
    assert run.exit_code == 130 and "The 100 draws so far are saved" in run.output
    kept = choicelang.load_fit(tmp_path / "fit.json")
    assert not kept.converged and "interrupted" in str(kept)
    assert np.array_equal(kept.posterior.draws, whole.posterior.draws[:, :25])


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
def test_the_prior_of_a_separated_count_does_not_overrule_the_data():
    closed = np.arange(200) < 30
    frame = pl.DataFrame({"closed": closed * 1, "n": np.random.default_rng(0).poisson(1000 * ~closed)})
    fit = choicelang.Model("method bayes\nparam a, b\noutcome n ~ poisson(a + b * closed)").fit(frame)
    assert fit.converged and 30 * np.exp(fit.parameters["a"].estimate + fit.parameters["b"].estimate) < 1


def test_a_utility_that_reads_a_correlation_is_refused():
    with pytest.raises(choicelang.ChoiceError, match="reads a correlation"):
        choicelang.Model(MIXED.replace("y_{alt}\n", "y_{alt}\n  utility a += corr[b_x,b_y]\n")).fit(wide_panel())


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
def test_an_overdispersed_panel_is_warned_of_and_robust_errors_leave_its_waic():
    random, owners = np.random.default_rng(0), np.repeat(np.arange(80), 5)
    frame = pl.DataFrame({"id": owners, "n": random.poisson(random.gamma(3, 3, 80)[owners])})
    text = "method bayes\nperson id\nparam a\noutcome n ~ poisson(a)\n"
    plain, robust = (choicelang.Model(text + line).fit(frame) for line in ("", "errors robust"))
    assert "overdispersed" in " ".join(plain.warnings) and robust.parameters["a"].se > 3 * plain.parameters["a"].se
    assert robust.posterior.waic == pytest.approx(plain.posterior.waic, abs=0.1)


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
def test_robust_errors_narrow_a_posterior_of_shares():
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    frame = pl.DataFrame({"x": x, "y": expit(x + random.normal(0, 0.3, 300))})
    model = choicelang.Model("errors robust\nparam b\noutcome y ~ fractional_logit(b * x)")
    sampled, maximised = (model.fit(frame, method=method).parameters["b"] for method in ("bayes", "likelihood"))
    assert maximised.error < maximised.se / 4 and sampled.se < maximised.se / 3


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
def test_units_only_shift_the_prior_of_a_lognormals_mu():
    model = choicelang.Model("method bayes\niterations 20\nperson id\nrandom b ~ lognormal\noutcome yes ~ logit(b * x)")
    fits = (model.fit(binary_panel(0.5).with_columns(pl.col("x") * unit)) for unit in (1, 100))
    first, second = (np.array(re.findall(r"-?[\d.]+", fit.posterior.priors[0].distribution), float) for fit in fits)
    np.testing.assert_allclose(first - second, [np.log(100), 0], atol=0.15)
