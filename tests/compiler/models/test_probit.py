"""Multinomial probit, against SciPy, one-dimensional integrals and simulated normal errors. Data are simulated."""

import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats
from simulated import central_differences, likelihood_of

import choicelang
from choicelang import ChoiceError
from choicelang.compiler.lowering.program import lower
from choicelang.runtime.data.sample import FINENESS
from choicelang.runtime.likelihood import Likelihood
from choicelang.runtime.problem import prepare

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

LABELS = "abcdefgh"


def covariance_of(size, seed=0):
    """Of the errors' differences from the first, with the first row zero and the second variance 1."""
    loadings = np.random.default_rng(seed).normal(size=(size, 2)) * 0.6
    differences = np.eye(size) - np.eye(size)[0]
    matrix = differences @ (loadings @ loadings.T + np.eye(size)) @ differences.T
    return matrix / matrix[1, 1]


def values_of(covariance):
    sd = np.sqrt(covariance.diagonal())
    pairs = itertools.combinations(range(1, len(sd)), 2)
    return {f"y.sd[{LABELS[at]}]": sd[at] for at in range(1, len(sd))} | {
        f"y.corr[{LABELS[i]},{LABELS[j]}]": covariance[i, j] / sd[i] / sd[j] for i, j in pairs
    }


def normal_errors(covariance, count, rng):
    return np.pad(rng.multivariate_normal(np.zeros(len(covariance) - 1), covariance[1:, 1:], count), ((0, 0), (1, 0)))


def choices(covariance, tasks, seed=0, offered=1.0, slopes=1.0, each=1):
    """Wide data. An alternative that is not offered has a blank attribute."""
    rng, size = np.random.default_rng(seed), len(covariance)
    x, available = rng.normal(size=(tasks, size)), rng.random((tasks, size)) < offered
    available[np.arange(tasks), rng.integers(size, size=tasks)] = True
    utility = np.where(available, np.reshape(slopes, (-1, 1)) * x + normal_errors(covariance, tasks, rng), -np.inf)
    columns = {"id": np.arange(tasks) // each, "t": np.arange(tasks), "y": np.array([*LABELS])[utility.argmax(axis=1)]}
    for at, label in enumerate(LABELS[:size]):
        columns |= {f"x_{label}": np.where(available[:, at], x[:, at], np.nan), f"on_{label}": available[:, at]}
    return pl.DataFrame(columns, nan_to_null=True)


def text_of(size, taste="param b", lines="", head="y"):
    body = f"alternatives {', '.join(LABELS[:size])}\navailable = on_{{alt}}\nutility = b * x_{{alt}}\n{lines}"
    return f"{taste}\nchoice {head} ~ probit {{\n{body}\n}}\n"


def with_values(text, values):
    return text + "".join(f"param {name} = {float(value)!r}\n" for name, value in values.items())


def chance(utility, covariance, pick):
    """By SciPy. An alternative whose utility is NaN is not on offer."""
    rivals = [at for at in np.flatnonzero(~np.isnan(utility)) if at != pick]
    if not rivals:
        return 1.0
    against = np.eye(len(utility))[rivals] - np.eye(len(utility))[pick]
    normal = stats.multivariate_normal(cov=against @ covariance @ against.T, abseps=1e-6, releps=1e-6, seed=1)
    return normal.cdf(utility[pick] - utility[rivals])


def attributes(frame):
    return frame.select(pl.col("^x_.$")).to_numpy()


def theta_of(likelihood, values):
    return np.array([values[name] for name in likelihood.parameters.names])


@pytest.mark.parametrize(("size", "tolerance"), [(2, 1e-12), (3, 1e-5), (4, 1e-5), (6, 2e-3)])
def test_probabilities_and_scores_with_varying_choice_sets(size, tolerance):
    covariance = covariance_of(size)
    frame = choices(covariance, 40, offered=0.75)
    likelihood = likelihood_of(text_of(size, "param b = 0.8"), frame)
    theta = theta_of(likelihood, {"b": 0.8, **values_of(covariance)})
    loglik, scores = likelihood.evaluate(theta)
    rows = zip(0.8 * attributes(frame), frame["y"], strict=True)
    expected = [chance(utility, covariance, LABELS.index(label)) for utility, label in rows]
    np.testing.assert_allclose(np.exp(loglik), expected, atol=tolerance)
    np.testing.assert_allclose(scores, central_differences(lambda at: likelihood.evaluate(at)[0], theta), atol=1e-6)


def log_chance_by_one_factor(utility, loadings):
    """For errors of variance 1 whose differences from the first alternative's share one factor, it is one integral."""
    grid = np.linspace(-60, 60, 24001)[:, None]
    inner = special.log_ndtr((utility[0] - utility[1:] - loadings * grid) / np.sqrt(1 - loadings**2)).sum(axis=1)
    return special.logsumexp(inner + stats.norm.logpdf(grid[:, 0])) + np.log(grid[1, 0] - grid[0, 0])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.floats(-0.85, 0.85), min_size=3, max_size=3), st.lists(st.floats(-4, 25), min_size=3, max_size=3))
def test_far_tails_keep_their_logs(loadings, leads):
    loadings, utility = np.array(loadings), np.array([0.0, *leads])
    covariance = np.pad(np.outer(loadings, loadings) + np.diag(1 - loadings**2), ((1, 0), (1, 0)))
    row = {"y": "a"} | {f"x_{label}": utility[at] for at, label in enumerate("abcd")}
    likelihood = likelihood_of(text_of(4).replace("on_{alt}", "1"), pl.DataFrame([row]))
    loglik, scores = likelihood.evaluate(theta_of(likelihood, {"b": 1.0, **values_of(covariance)}))
    assert loglik[0] == pytest.approx(log_chance_by_one_factor(utility, loadings), rel=5e-3, abs=1e-7)
    assert np.isfinite(scores).all()


def test_a_formula_reads_a_correlation_and_not_its_factor():
    text = text_of(4) + "derive r = y.corr[c,d]"
    fit = choicelang.Model(text).fit(choices(covariance_of(4), 600))
    assert fit.derived["r"].estimate == pytest.approx(fit.parameters["y.corr[c,d]"].estimate)
    assert fit.derived["r"].se == pytest.approx(fit.parameters["y.corr[c,d]"].se, rel=1e-4)


@pytest.mark.parametrize("size", [3, 6])
def test_an_undefined_utility_has_no_probability(size):
    likelihood = likelihood_of(text_of(size, "param k\nlet b = sqrt(k)"), choices(covariance_of(size), 5))
    assert np.isnan(likelihood.evaluate(theta_of(likelihood, {"k": -1.0, **values_of(covariance_of(size))}))[0]).all()


def test_a_singular_covariance_is_an_ordinary_point():
    """With two factors among four alternatives, the probability is an integral over a plane."""
    loadings = np.array([[0, 0], [1, 0], [0.2, 1.1], [0.9, -0.7]])
    covariance = loadings @ loadings.T
    frame = choices(covariance, 12, seed=4)
    likelihood = likelihood_of(text_of(4), frame)
    loglik = likelihood.evaluate(theta_of(likelihood, {"b": 1.0, **values_of(covariance)}))[0]
    errors = special.ndtri(stats.qmc.Sobol(2, seed=1).random_base2(17)) @ loadings.T
    for found, utility, label in zip(loglik, attributes(frame), frame["y"], strict=True):
        assert np.exp(found) == pytest.approx(
            ((utility + errors).argmax(axis=1) == LABELS.index(label)).mean(), abs=5e-4
        )


@pytest.mark.parametrize("size", [4, 6])
def test_a_long_layout_in_any_order_gives_the_same_likelihood(size):
    frame = choices(covariance_of(size), 60, offered=0.7)
    rows = [
        frame.filter(f"on_{label}").select("id", "t", alt=pl.lit(label), y=pl.col("y") == label, x=f"x_{label}")
        for label in LABELS[:size]
    ]
    text = text_of(size).replace("on_{alt}", "1").replace("x_{alt}", "x")
    long = likelihood_of(
        "person id\ntask t\nalternative alt\n" + text, pl.concat(rows).sample(fraction=1, shuffle=True, seed=1)
    )
    wide = likelihood_of("person id\n" + text_of(size), frame)
    theta = theta_of(wide, {"b": 0.8, **values_of(covariance_of(size))})
    for found, expected in zip(long.evaluate(theta), wide.evaluate(theta), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_few_alternatives_in_each_task_need_no_simulation():
    covariance = covariance_of(7)
    frame = choices(covariance, 200, offered=0.3).filter(pl.sum_horizontal(pl.col("^on_.$")) <= 4)[:40]
    likelihood = likelihood_of(text_of(7), frame)
    rows = zip(attributes(frame), frame["y"], strict=True)
    expected = [chance(utility, covariance, LABELS.index(label)) for utility, label in rows]
    found = likelihood.evaluate(theta_of(likelihood, {"b": 1.0, **values_of(covariance)}))[0]
    np.testing.assert_allclose(np.exp(found), expected, atol=1e-5)


def assert_recovered(fit, truth):
    assert fit.converged
    for name, found in fit.parameters.items():
        assert found.fixed or abs(found.estimate - truth[name]) < 4 * found.se, name


def test_eight_alternatives_are_recovered_and_the_simulation_error_is_honest():
    covariance = covariance_of(8)
    truth = {"b": 1.0, **values_of(covariance)}
    frame = choices(covariance, 4000)
    fit = choicelang.Model(text_of(8)).fit(frame)
    assert_recovered(fit, truth)
    assert 0 < fit.simulation.loglik_error < 0.15
    finest = prepare(choicelang.Model(f"seed 2\n{text_of(8)}").checked, frame)
    finest.sample.coding.update(fit.coding | {FINENESS: 64})
    exact = Likelihood(lower(finest.program.model, finest.sample), finest.sample).evaluate(fit.values)[0].sum()
    assert abs(fit.loglik - exact) < 3 * fit.simulation.loglik_error


@pytest.mark.parametrize(
    ("taste", "truth"),
    [
        ("random b ~ normal", {"b.mean": 1.0, "b.sd": 0.5}),
        ("classes 2\nparam b per class", {"b[1]": 1.2, "b[2]": -0.6, "membership[1]": np.log(0.7 / 0.3)}),
    ],
)
def test_tastes_are_recovered(taste, truth):
    rng, covariance = np.random.default_rng(1), covariance_of(3)
    slopes = rng.normal(1, 0.5, 300) if "b.sd" in truth else np.where(rng.random(300) < 0.7, 1.2, -0.6)
    frame = choices(covariance, 1800, slopes=slopes.repeat(6), each=6, offered=0.9)
    assert_recovered(choicelang.Model("person id\n" + text_of(3, taste)).fit(frame), truth | values_of(covariance))


@pytest.mark.parametrize(("size", "tolerance"), [(2, 1e-4), (4, 5e-4), (6, 1e-3)])
def test_forecasts_and_the_expected_maximum_match_simulated_errors(size, tolerance):
    covariance = covariance_of(size)
    frame = choices(covariance, 6, offered=0.8).drop("y")
    model = choicelang.Model(with_values(text_of(size, ""), {"b": 0.8, **values_of(covariance)}))
    table = model.predict(frame, utilities=True)
    normals = special.ndtri(stats.qmc.Sobol(size - 1, seed=1).random_base2(18))
    errors = np.pad(normals @ np.linalg.cholesky(covariance[1:, 1:]).T, ((0, 0), (1, 0)))
    for utility, rows in zip(0.8 * attributes(frame), table.partition_by("person", "task"), strict=True):
        drawn = np.nan_to_num(utility, nan=-np.inf) + errors
        shares = np.bincount(drawn.argmax(axis=1), minlength=size) / len(drawn)
        np.testing.assert_allclose(
            rows["probability"], shares[[*map(LABELS.index, rows["alternative"])]], atol=tolerance
        )
        assert rows["probability"].sum() == pytest.approx(1, abs=1e-12)
        assert rows["logsum"][0] == pytest.approx(drawn.max(axis=1).mean(), abs=tolerance)


def test_the_surplus_from_a_small_change_is_the_share_times_its_worth():
    covariance = covariance_of(3)
    text = text_of(3) + "price x_{alt}\nscenario dearer { x_b = x_b + 0.001 }"
    fit = choicelang.Model(text).fit(choices(covariance, 300, slopes=-1.0))
    scenario = fit.scenarios["dearer"]
    assert scenario.surplus.estimate == pytest.approx(
        -0.0005 * (scenario.shares["b"] + scenario.base_shares["b"]), rel=1e-5
    )
    assert "multinomial probit" in str(fit.explain())


def test_simulated_choices_have_the_right_shares():
    covariance = covariance_of(5)
    design = choices(covariance, 1).drop("y", "id", "t")
    model = choicelang.Model(with_values(text_of(5, ""), {"b": 1.0, **values_of(covariance)}))
    drawn = model.simulate(design=pl.concat([design] * 5000), seed=1)["y"]
    for at, label in enumerate(LABELS[:5]):
        expected = chance(attributes(design)[0], covariance, at)
        assert abs((drawn == label).mean() - expected) < 4 * np.sqrt(expected * (1 - expected) / 5000) + 1e-3


def test_counts_fit_as_the_same_choices_listed_singly():
    base = choices(covariance_of(3), 12).drop("y")
    counts = np.random.default_rng(0).integers(1, 9, (12, 3))
    counted = base.with_columns(**{f"n_{label}": counts[:, at] for at, label in enumerate("abc")})
    singly = base[np.arange(12).repeat(counts.sum(axis=1))].with_columns(y=np.tile([*"abc"], 12).repeat(counts.ravel()))
    theta = np.array([0.4, 1, 1.3, 0.2])
    sums = [
        [part.sum(axis=0) for part in likelihood_of(text_of(3, head=head), frame).evaluate(theta)]
        for head, frame in (("n_{alt} counts", counted), ("y", singly))
    ]
    np.testing.assert_allclose(np.hstack(sums[0]), np.hstack(sums[1]), atol=1e-6)


def test_consideration_sums_the_probit_over_sets():
    covariance = covariance_of(4)
    frame = choices(covariance, 10)
    likelihood = likelihood_of(text_of(4, lines="consider b = 0.6"), frame)
    found = likelihood.evaluate(theta_of(likelihood, {"b": 1.0, **values_of(covariance)}))[0]
    for loglik, utility, label in zip(found, attributes(frame), frame["y"], strict=True):
        pick = LABELS.index(label)
        without = 0 if label == "b" else chance(utility * [1, np.nan, 1, 1], covariance, pick)
        assert np.exp(loglik) == pytest.approx(0.6 * chance(utility, covariance, pick) + 0.4 * without, abs=1e-5)


def test_the_posterior_agrees_with_the_maximum():
    frame = choices(covariance_of(3), 1500)
    best, sampled = (choicelang.Model(text_of(3) + more).fit(frame) for more in ("", "method bayes"))
    assert sampled.converged
    for name, found in best.parameters.items():
        assert found.fixed or abs(sampled.parameters[name].estimate - found.estimate) < 0.4 * found.se


def test_a_fixed_correlation_leaves_a_singular_maximum_within_reach():
    covariance = covariance_of(4)
    covariance[3], covariance[:, 3] = covariance[2], covariance[:, 2]
    covariance[3, 3] = covariance[2, 2]  # `c` and `d` have one error
    frame = choices(covariance, 300)
    free = choicelang.Model(text_of(4)).fit(frame)
    line = f"param y.corr[b,c] = {free.parameters['y.corr[b,c]'].estimate!r} fixed"
    held = choicelang.Model(text_of(4) + line).fit(frame)
    assert held.converged and "[singular-correlations]" in "".join(held.warnings)
    assert held.loglik == pytest.approx(free.loglik, abs=1e-3)


@pytest.mark.parametrize(
    ("kept", "words"),
    [
        ("not on_a", "no task offers `a`"),
        ("not (on_a and on_b)", "`a` and `b` together.*\n(.*\n)*.*begin `alternatives`"),
        ("not (on_b and on_c)", r"`b` and `c` together.*\n(.*\n)*.*`param y.corr\[b,c\] fixed`"),
    ],
)
def test_alternatives_that_are_never_compared_are_named(kept, words):
    frame = choices(covariance_of(3), 600, offered=0.6)
    with pytest.raises(ChoiceError, match=words):
        choicelang.Model(f"{text_of(3)}keep {kept}").fit(frame)


def test_fixing_the_whole_covariance_gives_independent_errors():
    frame = choices((np.eye(4) + 1) / 2 * np.outer([0, 1, 1, 1], [0, 1, 1, 1]), 30)
    fit = choicelang.Model(text_of(4) + "param y.sd, y.corr fixed").fit(frame)
    assert fit.n_parameters == 1

    def independent(utility, pick):
        def integrand(z):
            return stats.norm.pdf(z) * special.ndtr(z + np.sqrt(2) * (utility[pick] - np.delete(utility, pick))).prod()

        return integrate.fixed_quad(np.vectorize(integrand), -8, 8, n=60)[0]

    rows = zip(fit.values[0] * attributes(frame), frame["y"], strict=True)
    assert fit.loglik == pytest.approx(sum(np.log(independent(row, LABELS.index(y))) for row, y in rows), abs=1e-6)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (text_of(3, lines="nest pair = a, b"), "rule-without-nests"),
        (text_of(3, lines="sample 1"), "cannot-sample"),
        (text_of(3) + "param y.corr[b,c] = 2", "start-out-of-bounds"),
        (text_of(3, "param b per alternative base a").replace("b * x_{alt}", "b"), "not-identified"),
        (text_of(3) + "classes 2\nparam y.sd per class", "bad-clause"),
        (text_of(3, "param b\nrandom e ~ normal(0)", "utility b, c += e"), "too-many-components"),
        (text_of(3, "param b, k", "scale = exp(k)"), "free-scale"),
        (text_of(3).replace("a, b, c", "a, b, c, 1..28"), "too-many-alternatives"),
    ],
)
def test_mistakes_are_named(text, code):
    with pytest.raises(ChoiceError) as refusal:
        choicelang.Model(text).fit(choices(covariance_of(3), 300))
    assert refusal.value.diagnostics[0].code == code
