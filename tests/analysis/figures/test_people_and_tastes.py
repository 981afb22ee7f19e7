"""What follows from the estimates: tastes over the population, class shares, and each person's posterior."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from forms import CASES
from scipy import optimize, stats
from scipy.special import expit, softmax
from simulated import long_panel, wide_panel

import choicelang
from choicelang.cli import choice
from choicelang.fitting.class_counts import with_class_counts

SHARES = np.arange(1, 100) / 100


def test_tastes_are_those_of_each_distribution():
    case = CASES["distributions"]
    p, tastes = case.estimates, case.fit.tastes
    exact = {
        "by": stats.uniform(p["by.mean"] - p["by.spread"], 2 * p["by.spread"]),
        "bu": stats.triang(0.5, p["bu.mean"] - p["bu.spread"], 2 * p["bu.spread"]),
        "bv": stats.logistic(p["bv.mean"], p["bv.sigma"]),
    }
    for name, law in exact.items():
        found = [tastes[name][key] for key in ("mean", "median", "sd", "share_positive")]
        np.testing.assert_allclose(found, [law.mean(), law.median(), law.std(), law.sf(0)], atol=2e-4)
        np.testing.assert_allclose(tastes[name]["percentiles"], law.ppf(SHARES), atol=1e-3)
    size = stats.lognorm(p["bx.sigma"], scale=np.exp(p["bx.mu"]))
    found = [tastes["bx"][key] for key in ("mean", "median", "sd", "share_positive")]
    np.testing.assert_allclose(found, [-size.mean(), -size.median(), size.std(), 0], atol=2e-4)


def test_tastes_mix_over_covariates():
    case = CASES["correlated_with_covariates"]
    p, d, taste = case.estimates, case.design, case.fit.tastes["bx"]
    means, spreads = p["m"] + p["m_age"] * d.age, np.exp(p["s"] + p["s_female"] * d.female)
    assert taste["mean"] == pytest.approx(means.mean())
    assert taste["sd"] == pytest.approx(np.sqrt(means.var() + (spreads**2).mean()))
    reached = [stats.norm.cdf(x, means, spreads).mean() for x in taste["percentiles"]]
    np.testing.assert_allclose(reached, SHARES, atol=0.005)


def test_tastes_mix_over_classes_and_over_variables_in_their_means():
    p, taste = CASES["random_within_classes"].estimates, CASES["random_within_classes"].fit.tastes["bx"]
    shares = softmax([p["membership[1]"], 0])
    means, spreads = (np.array([p[f"bx.{key}[{c}]"] for c in (1, 2)]) for key in ("mean", "sd"))
    median = optimize.brentq(lambda x: shares @ stats.norm.cdf(x, means, spreads) - 0.5, -5, 5)
    assert (taste["mean"], taste["median"]) == pytest.approx((shares @ means, median), abs=1e-3)
    assert (taste["classes"]["2"]["mean"], taste["classes"]["2"]["sd"]) == pytest.approx((means[1], spreads[1]))

    p, taste = CASES["each_task"].estimates, CASES["each_task"].fit.tastes["bx"]
    law = stats.norm(p["usual.mean"], np.hypot(p["usual.sd"], p["bx.sd"]))
    assert (taste["mean"], taste["sd"]) == pytest.approx((law.mean(), law.std()))
    np.testing.assert_allclose(law.cdf(taste["percentiles"]), SHARES, atol=0.01)


def test_class_shares_and_their_errors():
    fit = CASES["random_within_classes"].fit
    constant, share = fit.parameters["membership[1]"], fit.classes["shares"]["1"]
    assert share["estimate"] == pytest.approx(expit(constant.estimate))
    assert share["se"] == pytest.approx(share["estimate"] * (1 - share["estimate"]) * constant.error)
    assert (share["low"], share["high"]) == pytest.approx(expit([constant.low, constant.high]))

    case = CASES["hybrid_classes"]  # membership depends on a latent variable, and so on age
    prior, _ = case.on_grid(case.estimates, only=[])
    assert case.fit.classes["shares"]["1"]["estimate"] == pytest.approx(prior[0].sum(axis=0).mean(), abs=1e-6)


def test_the_choices_alone():
    case = CASES["hybrid_classes"]
    joint, _ = case.on_grid(case.estimates, only=["picked"])
    assert case.fit.loglik_choices == pytest.approx(np.log(joint.sum(axis=(0, 1))).sum(), abs=0.02)
    chance = -case.people * case.tasks * np.log(3)
    assert case.fit.rho_squared_choices == pytest.approx(1 - case.fit.loglik_choices / chance)
    assert "of the choices alone" in str(case.fit)


def test_posteriors_are_the_naive_ones():
    case = CASES["hybrid_classes"]
    p, people = case.estimates, case.fit.people()
    joint, z = case.on_grid(p)
    posterior = joint / joint.sum(axis=(0, 1))
    care, first = p["g"] * case.design.age.ravel() + z, posterior[0].sum(axis=0)
    mean = (posterior * care).sum(axis=(0, 1))
    expected = {
        "id": np.arange(case.people),
        "loglik": np.log(joint.sum(axis=(0, 1))),
        "probability[1]": first,
        "care.mean": mean,
        "care.sd": np.sqrt((posterior * (care - mean) ** 2).sum(axis=(0, 1))),
        "bx.mean": first * p["bx[1]"] + (1 - first) * p["bx[2]"],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(people[name], values, atol=2e-3, err_msg=name)
    assert (people["class"] == "1").to_list() == (first > 0.5).tolist()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = CASES["random_within_classes"]
    frame = case.frame.filter(pl.col("id") < 150).with_columns(id="p" + pl.col("id").cast(pl.String))
    frame.reverse().write_csv("data.csv")
    block = "choice picked {\nalternatives a, b, c\nutility = bx * x_{alt} + by * y_{alt}\n}\n"
    (tmp_path / "m.choice").write_text(
        f'data "data.csv"\nperson id\nclasses 3\nstarts 4\nparam bx, by per class\n{block}'
        "param m, m_age per class base 3\nmembership m + m_age * age\n"
    )
    return tmp_path


def test_people_from_a_fit_and_from_its_saved_result(project):
    run = CliRunner().invoke
    assert run(choice, ["fit", "m.choice", "--json", "r.json", "--people", "fresh.csv"]).exit_code == 0
    assert run(choice, ["people", "r.json"]).stdout == (project / "fresh.csv").read_text()
    people = pl.read_csv("fresh.csv")
    assert people["id"].to_list() == [f"p{at}" for at in reversed(range(150))]
    assert people["loglik"].sum() == pytest.approx(choicelang.load_fit("r.json").loglik)


def test_a_range_of_class_counts(project):
    done = CliRunner().invoke(choice, ["classes", "m.choice", "1..3", "--json", "-"])
    one, two, three = json.loads(done.stdout)["counts"]
    assert [row["n_parameters"] for row in (one, two, three)] == [2, 6, 10]
    text = (project / "m.choice").read_text()
    assert two["loglik"] == choicelang.Model(text.replace(" 3", " 2")).fit().loglik
    plain = "\n".join(line for line in text.splitlines() if "m_age" not in line and "classes" not in line)
    assert one["loglik"] == pytest.approx(choicelang.Model(plain.replace(" per class", "")).fit().loglik)
    assert two["bic"] == pytest.approx(6 * np.log(1200) - 2 * two["loglik"])
    assert one["entropy"] is None and 0.5 < two["entropy"] < 1


@pytest.mark.parametrize(
    ("classes", "base", "count", "expected"),
    [
        ("3", "3", 5, "classes 5\nparam b per class base 5"),
        ("3", "1", 5, "classes 5\nparam b per class base 1"),
        ("3", "2", 1, "classes 1\nparam b per class base 1"),
        ("rich, poor", "poor", 3, "classes rich, poor, 3\nparam b per class base 3"),
        ("rich, poor", "poor", 1, "classes rich\nparam b per class base rich"),
    ],
)
def test_the_base_follows_the_number_of_classes(classes, base, count, expected):

    model = choicelang.Model(f"classes {classes}\nparam b per class base {base}\noutcome y ~ logit(b)").checked
    assert with_class_counts(model, [count])[count].source.text.startswith(expected)


@pytest.mark.parametrize(("counts", "status"), [("0..2", 1), ("3..1", 1), ("1..99999", 1), ("two", 2)])
def test_bad_class_counts_are_refused(project, counts, status):
    done = CliRunner().invoke(choice, ["classes", "m.choice", counts])
    assert done.exit_code == status and "error" in done.stderr.lower()


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
def test_an_empty_class_is_named():
    text = "person id\nclasses usual, odd\nparam b per class\nparam b[odd] = -50 fixed\nstarts 1\n"
    fit = choicelang.Model(text + "choice picked {\nalternatives a, b, c\nutility = b * x_{alt}\n}").fit(
        wide_panel(40, 9)
    )
    assert fit.classes["empty"] == ["odd"] and "Class odd is empty" in str(fit)


def test_variables_for_each_alternative_are_the_same_in_both_layouts():
    wide = wide_panel(100, 6, spreads=(0.5, 0.5))
    start = "person id\nparam b\nparam s = 0.5 per alternative fixed\nrandom e ~ normal(0, s) each alternative\n"
    block = "choice picked {\nalternatives a, b, c\nutility = e + b * x_{alt}\navailable = av_{alt}\n}"
    long_block = "task task\nalternative alt\nchoice picked {\nutility = e + b * x\n}"
    first, second = (
        choicelang.Model(start + text).fit(frame).people().drop("always")
        for text, frame in ((block, wide), (long_block, long_panel(wide)))
    )
    assert first.columns == second.columns and "e[c].mean" in first.columns
    np.testing.assert_allclose(first.to_numpy(), second.to_numpy(), atol=1e-3)
