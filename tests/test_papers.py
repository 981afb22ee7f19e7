"""The papers' examples, at a reduced size, and the findings that their pages report."""

import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize_scalar

import choicelang

PAPERS = Path(__file__).parents[1] / "specs" / "papers"

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

DIRECT_UTILITIES = {  # of trips, other goods and quality, without the non-use term
    "linear": lambda x, y, r: r * x + np.log(y),
    "product": lambda x, y, r: 0.3 * r * x * y + y,
    "quadratic": lambda x, y, r: r * (2 * x - 0.05 * x**2) + 2 * y + 0.01 * x * y - 0.05 * y**2,
}


def test_upland_prefers_three_classes_and_the_models_agree_on_surplus():
    script = runpy.run_path(PAPERS / "upland" / "run.py")
    fits, counts, comparison = script["run"](print, **script["QUICK"])
    assert counts[3].caic < counts[2].caic
    assert sorted(fits, key=lambda name: fits[name].aic) == ["classes", "component", "random", "covariance"]
    bounds = [test for test in comparison.tests if test.test == "Ben-Akiva-Swait" and "classes" in test.models]
    assert [test.favours for test in bounds] == ["classes"] * 3
    assert min(test.p for test in comparison.poe_tests) > 0.05
    for policy, true in {"agri_environment": 4.76, "environment_only": 7.76, "no_support": -1.66}.items():
        surplus = fits["classes"].states[policy]["surplus"]
        assert surplus["low"] < true < surplus["high"]
    held_out = {name: sum(fold.loglik for fold in comparison.validation[name]) for name in list(fits)[1:]}
    assert held_out["component"] > held_out["random"] > held_out["covariance"]
    described = script["describe"](fits, counts, comparison)
    assert described.count("heather_{a,b,current}") >= 1 + 6  # side by side, and for each pair


def test_certainty_needs_a_model_of_how_each_person_uses_the_scale(tmp_path):
    study = choicelang.study(PAPERS / "certainty" / "study.toml", tmp_path, replications=1, workers=1)
    assert study.fits["converged"].to_list() == [True] * 11
    aic = dict(study.fits.filter(pl.col("candidate") != "binary").select("candidate", "aic").rows())
    first, second, third, *_ = sorted(aic, key=aic.get)
    assert (first, second) == ("thresholds", "components") and aic[third] > aic[second] + 100
    values = study.estimates.filter(quantity="value_of_hour")
    assert len(values) == 11 and ((values["estimate"] - 12).abs() < 3 * values["se"]).all()


def test_the_two_nested_forms_coincide_with_equal_lambdas():
    data = choicelang.load(PAPERS / "certainty" / "true.choice").simulate(people=200)
    texts = (str(choicelang.load(PAPERS / "certainty" / f"{name}.choice")) for name in ("nested", "nonnormalized"))
    nested, other = (choicelang.Model(text.replace("for_b", "for_b(for_a.lambda)")).fit(data) for text in texts)
    assert nested.loglik == pytest.approx(other.loglik, abs=1e-6)
    rescaled = other.parameters["b_cost"].estimate * other.parameters["for_a.lambda"].estimate
    assert nested.parameters["b_cost"].estimate == pytest.approx(rescaled, rel=1e-3)


def test_a_share_on_its_bound_is_explained():
    data = choicelang.load(PAPERS / "certainty" / "true.choice").simulate()
    with pytest.warns(choicelang.ChoiceWarning, match="no share left in one of its nests"):
        choicelang.load(PAPERS / "certainty" / "cross-nested.choice").fit(data)


def test_housing_finds_the_screens_from_default_starts():
    script = runpy.run_path(PAPERS / "housing" / "run.py")
    fits = script["run"](3, print)
    logit, screening = (fits.filter(model=name) for name in ("logit", "screening"))
    assert fits["converged"].all() and (screening["aic"] < logit["aic"] - 200).all()
    assert screening["least_traffic.mean"].to_list() == pytest.approx([3.5] * 3, abs=0.4)
    assert screening["b_traffic"].max() < 0.2 < logit["b_traffic"].min()  # the truth is 0.1
    assert "Screening has the lower aic in 3 of those" in script["describe"](fits)


@pytest.mark.parametrize("name", DIRECT_UTILITIES)
def test_the_referendum_follows_from_the_direct_utility(name):
    def best(income, price, quality):
        def loss(other):
            return -DIRECT_UTILITIES[name]((income - other) / price, other, quality)

        least = 1e-6 if name == "linear" else -10  # the closed forms ignore corner solutions
        return np.exp(quality) - minimize_scalar(loss, bounds=(least, 30), options={"xatol": 1e-9}).fun

    model = choicelang.load(PAPERS / "referendum" / f"true-{name}.choice")
    people = model.simulate(people=10, true=["before", "after", "wtp"])
    for income, price, fee, *true in people["income", "trip_price", "fee", "true.before", "true.after"].rows():
        assert true == pytest.approx([best(income, price, 1), best(income - fee, price, 1.25)])
    for income, price, wtp in people["income", "trip_price", "true.wtp"].rows():
        assert best(income - wtp, price, 1.25) == pytest.approx(best(income, price, 1))


def test_the_spline_loses_the_referendum_by_leaving_out_income(tmp_path):
    only = {"utility": "linear", "beta": 1, "variance": 0.36}
    study = choicelang.study(PAPERS / "referendum" / "study.toml", tmp_path, replications=8, only=only, workers=1)
    errors = dict(study.summary.filter(statistic="wtp_normalised_error").select("candidate", "value").rows())
    assert errors["probit"] == pytest.approx(errors["logit"], rel=0.15)
    assert errors["spline"] > 1.5 * errors["logit"]
    assert errors["spline"] == pytest.approx(errors["logit-fee"], rel=0.05)
    assert study.estimates.filter(candidate="spline")["quantity"].unique().to_list() == ["constant"]
