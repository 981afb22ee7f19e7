"""Conjoint statements from end to end: simulated, fitted, forecast and explained, and refused where misused."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax
from simulated import LABELS, long_panel, matrix, wide_panel

import choicelang
from choicelang import ChoiceError, Model

HEAD = """
person id
task task
alternative alt
levels brand = ["acme", "bolt", "core"]
levels cost = [1, 2, 3, 4]
levels age = [0, 1] each person
param b_cost = -0.8
price cost
"""
EFFECTS = "param u per brand effects base acme\nparam u[bolt] = 0.9\nparam u[core] = -0.3"
RANDOM = "random u ~ normal per brand base acme\nparam u.mean = 0.5\nparam u.sd = 1.2\ndraws 64 sobol"


def study(top, head, *lines):
    body = "\n".join(["alternatives 1..4", "utility = u + b_cost * cost", *lines])
    return f"{HEAD}{top}\nchoice {head} {{\n{body}\n}}\n"


STUDIES = {
    "effects": study(EFFECTS + "\nderive money = -u / b_cost", "y"),
    "levels": study(RANDOM + "\ncorrelate u\nparam corr[u[bolt],u[core]] = 0.4", "y"),
    "outside": study(
        EFFECTS + "\nparam none = -1\nscenario dear { cost = cost + 1 }", "y", "outside no", "utility no = none"
    ),
    "counts": study(EFFECTS + "\nlevels y = [0, 3]", "y counts"),
    "shares": study(EFFECTS, "y shares"),
    "market counts": study(EFFECTS + "\nparam none = -1", "y counts", "outside no (total = 9)", "utility no = none"),
    "market shares": study(EFFECTS + "\nparam none = -1", "y shares", "outside no", "utility no = none"),
    "maxdiff": study(EFFECTS, "y, least ~ maxdiff"),
    "nested ranks": study(EFFECTS + "\nparam n.lambda = 0.6", "y ~ ranked", "nest n = 1, 2"),
    "attend": study(
        EFFECTS + "\nparam g = 1\nattend u = logistic(g * age)\nattend b_cost\nparam b_cost.attendance = 0.7", "y"
    ),
}


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_recovers_its_truth_and_is_forecast_and_explained(name, tmp_path):
    model = Model(STUDIES[name])
    data = model.simulate(people=300, tasks=8, seed=2)
    fit = model.fit(data)
    assert fit.converged and not fit.result.figures.not_computed
    for item in fit.fitted.problem.program.parameters.items:
        found = fit.parameters[item.name]
        assert item.fixed or abs(found.estimate - item.start) < 4 * found.error
    shares = fit.shares()
    assert sum(share.predicted for share in shares.values()) == pytest.approx(1)
    assert all(abs(share.predicted - share.observed) < 0.03 for share in shares.values())
    assert fit.wtp["brand[bolt]"].base == "acme"
    words = fit.explain(person=1).to_markdown()
    assert f"So log L is {fit.people()['loglik'][0]:.6f}" in words
    fit.save(tmp_path / "fit.json")
    forecast = choicelang.load_fit(tmp_path / "fit.json").predict(data.drop("y", "least", strict=False))
    np.testing.assert_allclose(forecast["probability"], fit.predict()["probability"], atol=2e-3)


def test_effects_coding_is_dummy_coding_about_the_mean():
    effects = Model(STUDIES["effects"])
    data = effects.simulate(people=100, seed=1)
    fit, dummies = (
        effects.fit(data),
        Model(study("param u per brand base acme\nderive base = -(u[bolt] + u[core]) / 3", "y")).fit(data),
    )
    implied = fit.parameters["u[acme]"]
    assert implied.implied and not implied.fixed and fit.n_parameters == 3
    assert (implied.estimate, implied.error) == pytest.approx(
        (dummies.derived["base"].estimate, dummies.derived["base"].error), rel=1e-4
    )
    assert fit.wtp["brand[core]"].estimate == pytest.approx(dummies.wtp["brand[core]"].estimate, rel=1e-4)
    assert fit.derived["money[acme]"].estimate == pytest.approx(-implied.estimate / fit.parameters["b_cost"].estimate)
    assert list(fit.derived) == ["money[acme]", "money[bolt]", "money[core]"]
    assert fit.krinsky_robb(4000)["parameters"]["u[acme]"].std() == pytest.approx(implied.error, rel=0.1)
    assert fit.estimates.filter("implied")["parameter"].to_list() == ["u[acme]"]


def test_attendance_given_answers_tells_who_ignored_the_price():
    model = Model(STUDIES["attend"])
    data = model.simulate(people=300, tasks=8, seed=2)
    fit = model.fit(data)
    people = fit.people().join(data.unique("id"), on="id")
    # At the maximum, a free probability is the mean of people's posterior ones.
    assert people["b_cost.attendance"].mean() == pytest.approx(fit.attendance["b_cost"].estimate, abs=1e-4)
    assert fit.attendance["b_cost"].se == pytest.approx(fit.parameters["b_cost.attendance"].error, rel=1e-3)
    assert np.corrcoef(people["b_cost.attendance"], people["true.b_cost.attendance"])[0, 1] > 0.5
    given, plain = (fit.predict(given_answers=flag).filter(observed=1)["probability"] for flag in (True, False))
    assert given.log().sum() > fit.loglik > plain.log().sum()
    gap = fit.parameters["u[bolt]"].estimate - fit.parameters["u[acme]"].estimate
    assert fit.wtp["brand[bolt]"].estimate == pytest.approx(-gap / fit.parameters["b_cost"].estimate)


def test_an_outside_alternative_has_no_row_and_no_attributes():
    model = Model(STUDIES["outside"])
    fit = model.fit(model.simulate(people=50, seed=1))
    assert set(fit.predict().filter(pl.col("row").is_null())["alternative"]) == {"no"}
    assert set(fit.elasticities(columns="cost")["of"]) == {"1", "2", "3", "4"}


def test_counts_without_person_are_drawn_from_the_mixed_probability():
    text = "random b ~ normal(1, 3)\nchoice n_{alt} counts {\nalternatives a, b\nutility a = b\n}"
    drawn = Model(text).simulate(pl.DataFrame({"n_a": [10**6] * 3, "n_b": [0] * 3}), seed=1)
    z, weights = np.polynomial.hermite_e.hermegauss(80)
    np.testing.assert_allclose(drawn["n_a"] / 10**6, np.average(expit(1 + 3 * z), weights=weights), atol=0.003)
    assert (drawn["n_a"] + drawn["n_b"] == 10**6).all()


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
@pytest.mark.parametrize("form", ["counts", "shares"])
def test_a_market_mixes_its_classes(form):
    text = f"""
    classes 2
    param b per class
    param asc
    choice n_{{alt}} {form} {{
      alternatives a, b
      outside no (total = 100000)
      utility = asc + b * x_{{alt}}
    }}"""
    truth = {"b[1]": -3, "b[2]": -0.3, "membership[1]": 0.5, "asc": 2}
    x = np.random.default_rng(0).uniform(0, 4, (40, 2))
    data = Model(text).simulate(pl.DataFrame(x, ["x_a", "x_b"]), values=truth, seed=1)
    counts = data.select("n_a", "n_b", no=100000 - pl.col("n_a") - pl.col("n_b")).to_numpy()

    def chances(first, second, odds, asc):
        each = softmax(np.pad(asc + np.multiply.outer([first, second], x), [(0, 0), (0, 0), (0, 1)]), axis=2)
        return np.tensordot(softmax([odds, 0]), each, 1)

    np.testing.assert_allclose(counts / 100000, chances(*truth.values()), atol=0.01)
    fit = Model(text).fit(data)
    found = [fit.parameters[name].estimate for name in truth]
    assert fit.converged
    assert fit.classes.entropy is None
    assert "true.class" not in data.columns
    assert found == pytest.approx(list(truth.values()), abs=0.05)
    amounts = counts if form == "counts" else counts / 100000
    assert fit.loglik == pytest.approx((amounts * np.log(chances(*found))).sum())
    np.testing.assert_allclose(fit.predict()["probability"], chances(*found).ravel())
    assert "each P is a mean over the classes" in " ".join(str(fit.explain(person=1)).split())


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
def test_a_bootstrap_of_counts_says_that_it_resamples_tasks():
    fit = Model(f"{ROLES}param b\nchoice sold counts {{ utility = b * x }}").fit(LONG.filter(pl.col("id") <= 3))
    assert "With so few tasks" in str(fit.bootstrap(5))


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
@pytest.mark.parametrize("layout", ["labels", "marks"])
def test_blanks_are_not_taken_for_a_none_that_the_data_spell_out(layout):
    answer = pl.col("task") % 3
    if layout == "labels":
        text = "param b\nchoice picked {\nalternatives a, b, c\noutside no\nutility = b * x_{alt}\n}\n"
        data = WIDE.with_columns(picked=pl.when(answer == 0).then(pl.lit("no")).when(answer == 1).then("picked"))
    else:
        text = block("param b", "picked", "outside no") + "\n"
        data = LONG.with_columns(picked=pl.when(answer == 0).then(0).when(answer == 1).then(pl.col("picked").cast(int)))
    with pytest.raises(ChoiceError) as caught:
        Model(text).check(data)
    (fault,) = caught.value.diagnostics
    assert (fault.code, fault.span.text) == ("bad-outside", "picked")
    assert Model(text + fault.fix.split("`")[1]).check(data).sample.tasks == WIDE.filter(answer < 2).height


def test_effects_coding_of_many_items_and_the_best_of_a_pair():
    lines = "alternatives 1..30\navailable = shown_{alt} or {alt} < 3\nutility = u"
    text = (
        f"levels shown_{{alt}} = [0, 1]\nparam u = 0.02 per alternative effects\nchoice y, z ~ maxdiff {{\n{lines}\n}}"
    )
    data = Model(text).simulate(people=400, seed=1)
    fit = Model(text).fit(data)
    dummies = Model(text.replace("= 0.02 per alternative effects", "per alternative base 1")).fit(data)
    assert fit.loglik == pytest.approx(dummies.loglik)
    shown = np.array([data[f"shown_{item}"][0] or item < 3 for item in range(1, 31)])
    odds = np.exp(fit.result.values[:, None] - fit.result.values) * np.outer(shown, shown) * (1 - np.eye(30))
    np.testing.assert_allclose(fit.predict()["probability"][:30], odds.sum(axis=1) / odds.sum(), atol=1e-12)


WIDE = wide_panel(people=30)
LONG = long_panel(WIDE).with_columns(sold=(pl.col("y") * 1.5).floor(), w=1 + pl.col("id") % 3, kind=pl.col("alt"))
ROLES = "task task\nalternative alt\n"


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
@pytest.mark.parametrize("top", ["param b", "param b\nweight w", "person id\nparam b\nweight w", "random b ~ normal"])
def test_counts_equal_the_same_choices_listed_singly(top):
    choices = LONG.select("task", mark="alt", copy=pl.int_ranges("sold")).explode("copy").drop_nulls().with_row_index()
    singly = choices.join(LONG, on="task").with_columns(task="index", picked=pl.col("mark") == pl.col("alt"))
    fixed = "\nparam b.sd = 0.8 fixed" * ("random" in top)
    counted = Model(f"{ROLES}{top}{fixed}\nchoice sold counts {{ utility = b * x }}").fit(LONG)
    listed = Model(f"{ROLES}{top}{fixed}\nchoice picked {{ utility = b * x }}").fit(singly)
    for key in ("loglik", "loglik_null", "loglik_constants", "n_tasks", "n_persons", "bic"):
        assert getattr(counted, key) == pytest.approx(getattr(listed, key), rel=1e-4 if fixed else 1e-9), key
    assert counted.result.errors == listed.result.errors
    for name, key in product(list(counted.parameters)[:1], ("error", "se_robust", "se_bhhh")):
        assert counted.parameters[name][key] == pytest.approx(listed.parameters[name][key], rel=1e-3), key
    assert counted.shares()["a"].observed == pytest.approx(listed.shares()["a"].observed)
    assert counted.shares()["a"].predicted == pytest.approx(listed.shares()["a"].predicted, rel=1e-3)


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
@pytest.mark.parametrize("frame", [WIDE, WIDE.filter(av_c=1), WIDE.filter(pl.col("picked") != "c")])
def test_the_constants_only_log_likelihood(frame):
    lines = "alternatives a, b, c\navailable = av_{alt}\nutility = b * x_{alt}"
    text = f"person id\nweight age\nparam b\nchoice picked {{\n{lines}\n}}"
    weights = frame["age"].to_numpy() / frame.unique("id")["age"].mean()
    picked = [LABELS.index(label) for label in frame["picked"]]

    def loss(constants):
        logsums = logsumexp(np.where(matrix(frame, "av") == 1, constants, -np.inf), axis=1)
        return weights @ (logsums - constants[picked])

    fit = Model(text).fit(frame)
    assert fit.loglik_constants == pytest.approx(-minimize(loss, np.zeros(3)).fun, abs=1e-4)
    assert "with constants only" in fit.to_markdown()


def test_two_tasks_of_counts_can_identify_four_parameters(recwarn):
    columns = {"task": [1] * 4 + [2] * 4, "alt": list("abcd") * 2, "x": [1, 2, 3, 4, 2, 1, 5, 1]}
    frame = pl.DataFrame(columns | {"sold": [100, 50, 20, 9, 60, 120, 3, 70]})
    fit = Model(block("param b\nparam k per alternative base a", "sold counts", utility="k + b * x")).fit(frame)
    assert fit.converged and not recwarn.list
    assert fit.parameters["b"].se_robust == pytest.approx(fit.parameters["b"].se, rel=0.2)


def test_constants_only_among_many_alternatives():
    text = "levels on_{alt} = [0, 1]\nparam k = 0.3 per alternative base 1\nchoice y {\nalternatives 1..12\n"
    model = Model(text + "available = on_{alt} or {alt} == 1\nutility = k\n}")
    fit = model.fit(model.simulate(people=400, seed=1))
    assert fit.loglik_constants == pytest.approx(fit.loglik, abs=1e-6)


def block(top, head="picked", *lines, utility="b * x"):
    return f"{ROLES}{top}\nchoice {head} {{\nutility = {utility}\n" + "".join(f"{line}\n" for line in lines) + "}"


@pytest.mark.parametrize("coding", ["base a", "effects", "effects base a"])
def test_a_level_that_nothing_reads_has_no_variable(coding):
    frame = LONG.with_columns(
        kind=pl.when(alt="c").then(pl.lit("none")).when(pl.col("x") > 0).then(pl.lit("a")).otherwise(pl.lit("b"))
    )
    text = block(f"person id\nrandom b ~ normal per kind {coding}", "picked", "utility c = 0", utility="b")
    drawn = "a" if coding == "effects" else "b"
    assert Model(text).check(frame).parameters == [f"b.mean[{drawn}]", f"b.sd[{drawn}]"]
    assert Model(text.replace("random b ~ normal", "param b")).check(frame).parameters == [f"b[{drawn}]"]


@pytest.mark.parametrize(
    ("text", "code", "marked"),
    [
        (block("param b per kind effects base a\nparam b[a] = 1"), "bad-clause", "b[a]"),
        (block("classes 2\nparam b per class effects"), "bad-clause", "per class effects"),
        (block("random b ~ normal per kind base z"), "unknown-label", "z"),
        (block("random b ~ normal per kind base a\ncorrelate b[a], b[b]"), "correlate-not-random", "b[a]"),
        (block("random b ~ normal per kind base a\ncorrelate b, b[c]"), "repeated", "b[c]"),
        (block("random b ~ normal\ncorrelate all"), "correlate-levels", "correlate all"),
        (block("random b ~ normal", utility="b[a] * x"), "unknown-label", "b[a]"),
        (block("param b", "x counts"), "bad-tally", "x"),
        (block("param b\nlet none = 0 * x", "none shares"), "bad-tally", "none"),
        (block("param b", "sold counts ~ ranked"), "bad-tally", "counts"),
        (block("param b\nattend b", "sold counts"), "bad-tally", "counts"),
        (block("param b", "sold counts", "available = x < 1"), "chosen-unavailable", "available = x < 1"),
        (block("param b", "picked", "outside c"), "bad-outside", "c"),
        (block("param b", "sold counts", "outside no"), "bad-outside", "no"),
        (block("param b", "sold shares", "outside no"), "bad-tally", "no"),
        (block("param b", "sold counts", "outside no (total = 0.5)"), "bad-tally", "0.5"),
        (block("param b", "sold counts", "outside no (total = x)"), "varies-within", "x"),
        (block("param b", "picked", "outside no (total = 9)"), "bad-outside", "9"),
        (block("param b", "picked", "outside no", "utility no = b * y"), "bad-outside", "y"),
        (block("param b\nkeep x < 1", "picked", "outside no"), "bad-outside", "keep x < 1"),
        (block("param b", "picked", "outside no", "outside other"), "repeated", "outside other"),
        (block("param b", "picked ~ maxdiff"), "wrong-columns", "picked"),
        (block("param b", "sold ~ ranked"), "bad-ranking", "sold"),
        (block("param b\nattend x"), "bad-attend", "x"),
        (block("param b\nlet z = x\nattend z", utility="b * z"), "bad-attend", "attend z"),
        (block("param b\nattend b, b"), "repeated", "b"),
        (block("person id\nparam b\nattend b = logistic(y)"), "varies-within", "logistic(y)"),
        (block("param b\nattend b = 1.5"), "out-of-range", "1.5"),
        (block("param {0}\nattend {0}".format(", ".join("bcdefghijkl"))), "bad-attend", "l"),
    ],
)
def test_a_misuse_is_refused_in_its_place(text, code, marked):
    with pytest.raises(ChoiceError) as caught:
        Model(text).check(LONG)
    found = caught.value.diagnostics[0]
    assert (found.code, found.span.text) == (code, marked)
