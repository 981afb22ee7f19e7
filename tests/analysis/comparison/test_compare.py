import json
import math
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulated import LABELS, long_panel, matrix, naive_logliks, wide_panel

import choicelang
from choicelang.analysis.comparison.pairs import NamedFit
from choicelang.analysis.comparison.poe import share_below
from choicelang.analysis.comparison.validation import assign_folds
from choicelang.cli import choice

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*no-person")

FRAME = wide_panel(people=150, spreads=(1, 0)).with_columns(
    mood=(pl.col("x_a").mean().over("id") * 2).round().clip(-1, 1), w=1 + pl.col("id") % 2
)


def model(declarations, utility="bx * x_{alt} + by * y_{alt}", person="person id", lines=""):
    body = f"alternatives a, b, c\navailable = av_{{alt}}\nutility = {utility}\n{lines}"
    return f"{person}\n{declarations}\nchoice picked {{\n{body}\n}}\n"


MODELS = {
    "logit": model("param bx, by\nprice y_{alt}"),
    "unpooled": model("param bx, by", person=""),
    "x": model("param slope", "slope * x_{alt}"),
    "y": model("param by", "by * y_{alt}"),
    "cubed": model("param by, k\nparam bx", "bx * x_{alt}^3 + by * y_{alt} + k * y_{alt}^2"),
    "specific": model("param cx per alternative\nparam cy", "cx * x_{alt} + cy * y_{alt}"),
    "nested": model("param bx, by", lines="nest near = a, b"),
    "mixed": model("param by\nrandom bx ~ normal\nprice y_{alt}"),
    "lognormal": model("param by\nrandom bx ~ lognormal"),
    "classes": model("param by\nparam bx per class\nclasses 2"),
    "hybrid": model("param by, l\nlatent bx ~ normal\nmeasure mood ~ normal(l * bx)"),
    "weighted": model("param bx, by\nweight w"),
    "weighted x": model("param bx\nweight w", "bx * x_{alt}"),
    "some": model("param bx, by\nkeep id > 75\nprice y_{alt}"),
}


@cache
def fit(name):
    return choicelang.Model(MODELS[name]).fit(FRAME)


def compare(*names, **options):
    return choicelang.compare(*map(fit, names), names=names, **options)


def linear(frame, bx, by):
    return (bx * matrix(frame, "x") + by * matrix(frame, "y"))[None]


@pytest.mark.parametrize(
    ("small", "large", "df", "boundary"),
    [
        ("x", "logit", 1, False),
        ("logit", "specific", 2, False),
        ("logit", "nested", 1, False),
        ("unpooled", "mixed", 1, True),
        ("logit", "lognormal", 1, True),
        ("x", "mixed", 2, True),
    ],
)
def test_likelihood_ratio_finds_nesting_whatever_the_names(small, large, df, boundary):
    found = compare(large, small)
    (test,) = found.tests
    statistic = 2 * (fit(large).loglik - fit(small).loglik)
    assert (test.test, test.df, test.statistic) == ("likelihood ratio", df, pytest.approx(statistic))
    p = stats.chi2.sf(statistic / test.design_effect, df) / (2 if boundary and df == 1 else 1)
    assert test.p == pytest.approx(p, rel=1e-9, abs=0)
    assert any("boundary" in note for note in test.notes) == boundary
    assert [refusal.test for refusal in found.refused] == ["Ben-Akiva-Swait", "Vuong"]


@pytest.mark.parametrize(
    ("names", "test", "reason"),
    [
        (("logit", "cubed"), "lr", "not nested"),
        (("x", "y"), "lr", "not nested"),
        (("mixed", "specific"), "lr", "not nested"),
        (("logit", "classes"), "lr", "numbers of classes"),
        (("logit", "classes"), "vuong", "fewer classes"),
        (("x", "logit"), "vuong", "special case"),
        (("x", "logit"), "bas", "special case"),
        (("logit", "unpooled"), "vuong", "cannot be told apart"),
        (("mixed", "hybrid"), "lr", "different measures"),
        (("weighted x", "weighted"), "lr", "sampling weights"),
        (("logit", "weighted"), None, "different weights"),
        (("logit", "some"), None, "different answers"),
        (("logit", "x"), "poe", "no WTP or surplus in common"),
        (("logit", "x"), "wald", "not a test"),
        (("logit",), None, "two or more"),
    ],
)
def test_refusals(names, test, reason):
    with pytest.raises(choicelang.ChoiceError, match=reason):
        compare(*names, tests=test)


def test_a_fit_that_did_not_converge_is_refused():
    stuck = choicelang.Model(MODELS["x"]).fit(FRAME)
    stuck.fitted.result = replace(stuck.result, converged=False, reason="it ran out of steps")
    with pytest.raises(choicelang.ChoiceError, match="did not converge.*ran out of steps"):
        choicelang.compare(stuck, fit("logit"))


def test_vuong_and_ben_akiva_swait_by_their_formulas():
    swait, vuong = compare("x", "y").tests
    (bx,), (by,) = fit("x").result.values, fit("y").result.values
    gaps = naive_logliks(FRAME, linear(FRAME, bx, 0)) - naive_logliks(FRAME, linear(FRAME, 0, by))
    assert vuong.statistic == pytest.approx(math.sqrt(len(gaps)) * gaps.mean() / gaps.std())
    assert (vuong.favours, compare("y", "x").tests[1].statistic) == ("x", pytest.approx(-vuong.statistic))
    swait, better, worse = compare("cubed", "logit", tests="bas").tests[0], fit("logit"), fit("cubed")
    z = better.rho_squared_adjusted - worse.rho_squared_adjusted
    assert (swait.statistic, swait.favours) == (pytest.approx(-math.sqrt(-2 * z * better.loglik_null + 2 - 3)), "logit")


def test_tasks_are_gathered_into_the_people_of_the_other_model():
    shuffled = FRAME.sample(fraction=1, shuffle=True, seed=1)
    unpooled, cubed = (choicelang.Model(MODELS[name]).fit(shuffled) for name in ("unpooled", "cubed"))
    expected = compare("logit", "cubed", tests="vuong").tests[0].statistic
    assert choicelang.compare(unpooled, cubed, tests="vuong").tests[0].statistic == pytest.approx(expected, rel=1e-5)
    with pytest.raises(choicelang.ChoiceError, match="different orders"):
        choicelang.compare(unpooled, fit("cubed"), tests="vuong")


def test_the_sample_is_the_same_in_any_layout():
    text = "person id\ntask task\nalternative alt\nparam k\nchoice picked {\nutility = k * x\n}"
    found = choicelang.compare(choicelang.Model(text).fit(long_panel(FRAME)), fit("logit"), tests="lr")
    assert found.tests[0].statistic == pytest.approx(2 * (fit("logit").loglik - fit("x").loglik))


@pytest.mark.parametrize("name", ["logit", "unpooled"])
def test_the_same_answers_in_other_tasks_are_another_sample(name):
    swapped = FRAME.with_columns(pl.col("picked", "av_c").reverse())
    text = MODELS[name].replace("av_{alt}", "1")
    with pytest.raises(choicelang.ChoiceError, match="different samples"):
        choicelang.compare(fit(name), choicelang.Model(text).fit(swapped))


def test_a_saved_result_knows_its_data(tmp_path):
    fit("unpooled").save(tmp_path / "r.json")
    assert choicelang.load_fit(tmp_path / "r.json", FRAME.reverse()).fitted.problem.likelihood.n_tasks == len(FRAME)
    with pytest.raises(choicelang.ChoiceError, match="differs in `x_b`"):
        choicelang.load_fit(tmp_path / "r.json", FRAME.with_columns(x_b=-pl.col("x_b"))).explain()
    found = choicelang.compare(choicelang.load_fit(tmp_path / "r.json"), fit("x"))
    assert not found.tests
    assert all("needs the data" in refusal.reason for refusal in found.refused)


def test_a_hybrid_is_compared_by_its_choices():
    lines = [" ".join(line.split()) for line in str(compare("mixed", "hybrid")).splitlines()]
    assert f"Log-likelihood of the choices alone {fit('mixed').loglik:.3f} {fit('hybrid').loglik_choices:.3f}" in lines
    assert not any(line.startswith("AIC") for line in lines)


@given(*[st.lists(st.integers(-4, 4), min_size=1, max_size=20)] * 2)
def test_share_below_counts_all_pairs(first, second):
    expected = (1 - np.sign(np.subtract.outer(first, second)).mean()) / 2
    assert share_below(np.array(first), np.array(second)) == pytest.approx(expected)


def test_poe_agrees_with_the_delta_method_across_samples():
    others = choicelang.Model(MODELS["some"].replace(">", "<=")).fit(FRAME)
    test = choicelang.compare(fit("some"), others, tests="poe").poe_tests[0]
    first, second = (each.wtp[test.amount.removeprefix("WTP for ")] for each in (fit("some"), others))
    z = (second["estimate"] - first["estimate"]) / math.hypot(first["se"], second["se"])
    assert test.below == pytest.approx(stats.norm.cdf(z), abs=0.04)


def test_validation_is_a_fit_to_the_other_people():
    folds = fit("logit").validate(3).validation["model"]
    dealt = assign_folds(NamedFit("", fit("logit").fitted), 3, fit("logit").settings.seed)
    assert np.bincount(dealt).tolist() == [fold.n_persons for fold in folds] == [50, 50, 50]
    for number, fold in enumerate(folds):
        held = dealt[FRAME["id"].to_numpy() - 1] == number
        tested = FRAME.filter(held)
        utilities = linear(tested, *choicelang.Model(MODELS["logit"]).fit(FRAME.filter(~held)).result.values)
        assert fold.loglik == pytest.approx(naive_logliks(tested, utilities).sum(), abs=1e-3)
        odds = np.exp(utilities[0]) * matrix(tested, "av")
        gaps = (odds / odds.sum(axis=1)[:, None]).mean(axis=0) - [
            (tested["picked"] == label).mean() for label in LABELS
        ]
        assert fold.squared_deviance == pytest.approx(np.square(100 * gaps).sum(), abs=1e-2)


def test_all_models_are_validated_on_the_same_people():
    found = compare("unpooled", "logit", "mixed", "hybrid", folds=2).validation
    logliks = {name: np.array([fold.loglik for fold in folds]) for name, folds in found.items()}
    assert logliks["unpooled"] == pytest.approx(logliks["logit"])
    assert logliks["logit"].sum() < logliks["mixed"].sum() < fit("mixed").loglik
    assert logliks["hybrid"] == pytest.approx(logliks["mixed"], abs=3)


def test_the_command(tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(choice, ["compare", "x.choice", "logit.json", *arguments])

    monkeypatch.chdir(tmp_path)
    FRAME.write_csv("d.csv")
    (tmp_path / "x.choice").write_text('data "d.csv"\n' + MODELS["x"])
    choicelang.Model(MODELS["logit"]).fit("d.csv").save("logit.json")
    found = json.loads(run("--json", "-", "--split-half").stdout)
    assert (found["tests"][0]["favours"], len(found["validation"]["x"])) == ("logit", 2)
    assert "| x | logit | likelihood ratio |" in run("--format", "md").stdout
    failing = [("--test", "vuong"), ("--folds", "151"), ("-o", "t.doc"), ("--format", "xlsx")]
    assert [run(*arguments).exit_code for arguments in failing] == [1, 1, 1, 2]
