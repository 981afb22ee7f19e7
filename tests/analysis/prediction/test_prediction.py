import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import special, stats
from simulated import LABELS, long_panel, matrix, wide_panel

import choicelang
from choicelang.cli import choice

WIDE = wide_panel(60, 4, ragged=True)
LONG = long_panel(WIDE)
BLOCK = """
param b = 0.8 fixed
param c = -0.6 fixed
{head}
choice picked {rule} {{
  alternatives a, b, c
  available = av_{{alt}}
  utility = b * x_{{alt}} + c * log(y_{{alt}}) {more}
  {lines}
}}
"""


def model(head="", rule="", more="", lines=""):
    return BLOCK.format(head=head, rule=rule, more=more, lines=lines)


def fitted(text, data=WIDE):
    return choicelang.Model(text).fit(data)


CLASSES = "person id\nclasses 2\nmembership if {class} == 1 then 2 * c * age else 0"
RULES = {
    "logit": model(),
    "nested": model(lines="nest n(lambda = 0.6) = a, b"),
    "heterogeneous": model(lines="nest n(lambda = exp(c * age)) = a, b\n scale = 1 + age"),
    "cross-nested": model(lines="nest n(lambda = 0.6) = a, b share 0.3\n nest m(lambda = 0.8) = b share 0.7, c"),
    "nonnormalized": model(rule="~ nonnormalized", lines="nest n(lambda = 0.6) = a, b"),
    "hev": model(rule='~ hev(if {alt} == "a" then 1 else 0.6 + age)'),
    "ogev": model(rule="~ ogev(0.7)"),
    "regret": model(rule="~ regret"),
    "screened": model("threshold t ~ normal(-0.5, 1)", lines="screen x_{alt} >= t"),
    "screened nests": model(lines="consider a = logistic(age + y_a)\n nest n(lambda = 0.6) = a, b"),
}
MIXTURES = {
    "latent": model("person id\nlatent u ~ normal(c * age, 1)", more="+ u * y_{alt}"),
    "each task": model("person id\nrandom u ~ normal(0, 1) each task", more="+ u * y_{alt}"),
    "classes": model(CLASSES, more="+ {class} * b * y_{alt}"),
}
RANKS = WIDE.with_columns(av_c=1, second=pl.col("picked").replace({"a": "b", "b": "c", "c": "a"}))
RANKINGS = {rule: model(rule=f", second ~ {rule}") for rule in ("ranked", "best_worst")}


def predicted(fit, data):
    return np.array([entry["predicted"] for entry in fit.shares(data).values()])


def assert_matches_differences(fit, data, column, rows=True, of=None):
    found = fit.elasticities(columns=column).filter(pl.col("of").eq_missing(of))

    def slope(direction):
        moved = (data.with_columns(pl.col(column) + step * direction * rows) for step in (1e-5, -1e-5))
        return np.subtract(*(predicted(fit, frame) for frame in moved)) / 2e-5

    assert found["marginal_effect"].to_numpy() == pytest.approx(slope(pl.lit(1.0)), abs=2e-7)
    assert found["elasticity"].to_numpy() == pytest.approx(slope(pl.col(column)) / predicted(fit, data), abs=2e-6)
    assert found["marginal_effect"].abs().max() > 1e-4


@pytest.mark.parametrize("name", [*RULES, *MIXTURES, *RANKINGS])
def test_elasticities_match_finite_differences(name):
    text, data = (RULES | MIXTURES | RANKINGS)[name], RANKS if name in RANKINGS else WIDE
    fit = fitted(text, data)
    for column in ["x_a", "y_c"] + ["age"] * ("age" in text):
        assert_matches_differences(fit, data, column)


@pytest.mark.parametrize("name", RULES)
def test_predictions_reproduce_the_likelihood(name):
    fit = fitted(RULES[name])
    frame = fit.predict()
    assert np.log(frame.filter(observed=1)["probability"].to_numpy()).sum() == pytest.approx(fit.loglik, abs=1e-6)
    assert frame.group_by("row").agg(pl.sum("probability"))["probability"].to_numpy() == pytest.approx(1)


LONG_MODEL = (
    "person id\ntask task\nalternative alt\nweight age\nparam b, c\nchoice picked { utility = b * x + c * y^2 }"
)


def test_long_layout_with_absent_rows_and_weights():
    data = LONG.filter((pl.col("alt") != "a") | pl.col("picked") | (pl.col("task") % 3 > 0)).reverse()
    fit = fitted(LONG_MODEL, data)
    frame = fit.predict()
    source = data[frame["row"] - 1]
    assert frame["alternative"].to_list() == source["alt"].to_list()
    assert frame["task"].to_list() == source["task"].cast(pl.String).to_list()
    observed = np.average(WIDE["picked"] == "c", weights=WIDE["age"])
    assert fit.shares()["c"]["observed"] == pytest.approx(observed)
    assert_matches_differences(fit, data, "y", pl.col("alt") == "b", "b")


def test_rows_point_into_the_data_before_keep():
    frame = fitted(model("keep x_a > 0")).predict()
    assert frame["row"].unique().sort().to_list() == (np.flatnonzero(WIDE["x_a"] > 0) + 1).tolist()


def test_given_answers_follows_bayes_rule():
    fit = fitted(MIXTURES["classes"])
    x, y, offered = (matrix(WIDE, name) for name in ("x", "y", "av"))
    utility = [np.where(offered, 0.8 * x - 0.6 * np.log(y) + k * 0.8 * y, -np.inf) for k in (1, 2)]
    within = special.softmax(utility, axis=2)
    chosen = within[:, np.arange(len(x)), [LABELS.index(label) for label in WIDE["picked"]]]
    owner = WIDE["id"].to_numpy() - 1
    evidence = np.array([np.bincount(owner, np.log(row))[owner] for row in chosen])
    prior = np.array([-1.2 * WIDE["age"].to_numpy(), 0 * owner])
    for given, logs in ((False, prior), (True, prior + evidence)):
        expected = (special.softmax(logs, axis=0)[..., None] * within).sum(axis=0)
        assert fit.predict(given_answers=given)["probability"].to_numpy() == pytest.approx(expected.ravel())


@pytest.mark.parametrize("head", ["", "random u ~ normal(0, 1)", "random u ~ normal(0, 1)\ndraws 40 halton"])
def test_new_tasks_without_answers_use_the_fitted_ones(head):
    fit = fitted(model(f"{CLASSES}\n{head}", more="+ {class} * y_{alt} * " + ("u" if head else "b")))
    later = WIDE.filter(pl.col("id") > 30, pl.col("task") % 2 == 0)
    expected = fit.predict(given_answers=True).filter(pl.col("row").is_in((later["task"] + 1).implode()))
    found = fit.predict(later.drop("picked"), given_answers=True)
    assert found["probability"].to_numpy() == pytest.approx(expected["probability"].to_numpy())
    with pytest.raises(choicelang.ChoiceError, match="no-answers"):
        fit.predict(later.with_columns(pl.col("id") + 100, picked=None), given_answers=True)


@pytest.mark.parametrize(
    ("family", "mean"),
    [
        ("normal(b * x_a, 2)", lambda mu: mu),
        ("lognormal(b * x_a, 0.5)", lambda mu: stats.lognorm(0.5).mean() * np.exp(mu)),
        ("weibull(b * x_a, 0.5)", lambda mu: stats.weibull_min(2).mean() * np.exp(mu)),
        ("loglogistic(b * x_a, 0.5)", lambda mu: stats.fisk(2).mean() * np.exp(mu)),
    ],
)
def test_means_of_amounts(family, mean):
    frame = fitted(f"param b = 0.3 fixed\noutcome y_a ~ {family}").predict()
    assert frame["mean"].to_numpy() == pytest.approx(mean(0.3 * WIDE["x_a"].to_numpy()))


def test_levels_of_outcomes_and_measures():
    data = WIDE.with_columns(score=pl.col("y_a").round(), old=pl.col("age") > 0.5)
    fit = fitted("person id\nparam b, c\noutcome score ~ ordered_probit(b * x_a)\nmeasure old ~ logit(c)", data)
    frame = fit.predict()
    assert np.log(frame.filter(observed=1)["probability"].to_numpy()).sum() == pytest.approx(fit.loglik)
    assert list(fit.shares()) == ["score.1", "score.2", "score.3", "old.0", "old.1"]
    assert fit.shares()["old.1"]["predicted"] == pytest.approx(fit.shares()["old.1"]["observed"], abs=1e-4)


CATEGORY = model("param g per kind base home", lines="utility a += g")
KINDS = WIDE.with_columns(kind=pl.Series(np.resize(["work", "home", "shop"], WIDE.height)))


def test_coding_is_frozen_and_answers_may_be_absent():
    fit = fitted(CATEGORY, KINDS)
    new = fit.predict(KINDS.filter(kind="work").drop("picked"))
    assert "observed" not in new.columns
    assert new["probability"].to_numpy() == pytest.approx(fit.predict().filter(pl.col("row") % 3 == 1)["probability"])
    with pytest.raises(choicelang.ChoiceError, match="new-level"):
        fit.predict(KINDS.with_columns(kind=pl.lit("gym")))


def test_a_category_changes_against_its_base():
    fit = fitted(CATEGORY, KINDS)
    work, home = (predicted(fit, KINDS.with_columns(kind=pl.lit(kind))) for kind in ("work", "home"))
    effects = fit.elasticities(columns="kind").filter(level="work")
    assert effects["marginal_effect"].to_numpy() == pytest.approx(work - home)
    with pytest.raises(choicelang.ChoiceError, match="did you mean `kind`"):
        fit.elasticities(columns="kinds")


def test_a_spline_has_elasticities():
    assert_matches_differences(fitted(model(more="+ spline(y_{alt}, 5)")), WIDE, "y_a")


def test_the_command_predicts_from_a_saved_result(tmp_path):
    WIDE.write_csv(tmp_path / "data.csv")
    fit = fitted(RULES["logit"], tmp_path / "data.csv")
    fit.save(saved := tmp_path / "fit.json")
    arguments = ["predict", saved, "--elasticities", "-o", tmp_path / "p.csv", "--json", tmp_path / "p.json"]
    ran = CliRunner().invoke(choice, list(map(str, arguments)))
    assert ran.exit_code == 0 and "Elasticities of picked" in ran.output
    assert json.loads((tmp_path / "p.json").read_text())["shares"] == fit.shares()
    assert pl.read_csv(tmp_path / "p.csv")["probability"].to_numpy() == pytest.approx(fit.predict()["probability"])
