import io

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal
from scipy import stats

from choicelang import ChoiceError, Model
from choicelang.cli import choice
from choicelang.compiler.models.distributions import DISTRIBUTIONS
from choicelang.compiler.models.families import all_families
from choicelang.compiler.models.rules import all_rules

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

WIDE = "levels x_{alt}, w_{alt} = -2..2\nparam b = 0.8\n"
LONG = "task t\nalternative option\nlevels x = -2..2\nparam b = 0.8\n"
PANEL = "person id\n" + WIDE
INDEX = "levels x = -2..2\nparam a = 0.4\nparam b = 0.6\n"
CUTS = "param y.t1 = -0.5\nparam y.t2 = 0.3\nparam y.t3 = 1.5\n"


def block(head="y", extra="", utility="b * x_{alt}"):
    return f"choice {head} {{\n alternatives p, q, r, s\n utility = {utility}\n{extra}\n}}\n"


def mixed(distribution, location, spread):
    values = f"param c.{location} = 0.3\nparam c.{spread} = 0.7\n"
    return PANEL + f"random c ~ {distribution}\n" + values + block(utility="b * x_{alt} + c * w_{alt}")


MODELS = {
    "logit": WIDE + block(extra="available s = w_s > 0"),
    "logit long": LONG + block(utility="b * x"),
    "logit marks": WIDE + block("y_{alt}"),
    "logit nested": WIDE + "param n.lambda = 0.5\n" + block(extra="nest n = p, q"),
    "logit screened": WIDE
    + "threshold T ~ normal\nparam T.mean = -0.5\nparam T.sd = 1\n"
    + block(extra="screen w_{alt} >= T"),
    "logit pooled": WIDE + "param k = 1.6\n" + block("y when w_p > 0") + block("y when w_p <= 0", "scale = k"),
    "nonnormalized": WIDE + "param n.lambda = 0.5\n" + block("y ~ nonnormalized", "nest n = p, q"),
    "hev": WIDE + "param k = 1.6\n" + block('y ~ hev(if {alt} == "q" then k else 1)'),
    "ogev": WIDE + "param y.lambda = 0.5\n" + block("y ~ ogev"),
    "regret": WIDE + block("y ~ regret"),
    "ranked": WIDE + block("first, second ~ ranked"),
    "ranked long": LONG + block("rank ~ ranked", "available s = x > -1", "b * x"),
    "best_worst": WIDE + block("best, worst ~ best_worst"),
    "maxdiff": WIDE + block("best, worst ~ maxdiff"),
    "mdcev": WIDE + "param g = 2\n" + block("y_{alt} ~ mdcev(g, budget = 10)"),
    "mdcev long": LONG + "param g = 2\n" + block("y ~ mdcev(g, budget = 10)", "outside rest", "b * x"),
    "logit answer": INDEX + "outcome y ~ logit(a + b * x)",
    "probit": INDEX + "let yes = vote == 2\nlevels vote = [1, 2]\noutcome yes ~ probit(a + b * x)",
    "ordered_logit": "levels x = -2..2\nparam b = 0.6\n" + CUTS + "outcome y ~ ordered_logit(b * x)",
    "ordered_probit": INDEX + 'outcome y ~ ordered_probit(b * x, [0, a], levels = ["no", "maybe", "sure"])',
    **{
        family: INDEX + f"param k = 0.7\noutcome y ~ {family}(a + b * x, k)"
        for family in ("normal", "logistic", "lognormal", "loglogistic", "weibull")
    },
    "probit choice": WIDE + "param y.sd = 1\nparam y.corr = 0.5\nparam y.corr[r,s] = 0.8\n" + block("y ~ probit"),
    "poisson": INDEX + "outcome y ~ poisson(a + b * x)",
    "negative_binomial": INDEX + "param y.dispersion = 0.5\noutcome y ~ negative_binomial(a + b * x, least = 1)",
    "fractional_logit": INDEX + "outcome y ~ fractional_logit(a + b * x, trials = 10)",
    "likelihood": INDEX + "let p = logistic(a + b * x)\noutcome y ~ likelihood(if y then p else 1 - p)",
    "lognormal interval": """levels bid = [4, 8, 16]
        param wtp.mu = 2
        param wtp.sigma = 0.7
        let low = if first then (if second then 2 * bid else bid) else if second then bid / 2 else 0
        let high = if first then (if second then inf else 2 * bid) else if second then bid else bid / 2
        outcome wtp between low and high ~ lognormal""",
    "normal after a choice": WIDE + block() + 'param c = 1.5\noutcome z ~ normal(c * (y == "p"), 1) when y != "s"',
    **{f"{name} taste": mixed(name, each.location, each.spread) for name, each in DISTRIBUTIONS.items()},
    "correlated": "person id\nlevels x_{alt}, w_{alt} = -2..2\nrandom b, c ~ normal\ncorrelate b, c\n"
    "param b.mean, c.mean, b.sd, c.sd = 0.7\nparam corr[b,c] = -0.6\n" + block(utility="b * x_{alt} + c * w_{alt}"),
    "each task": PANEL
    + "random e ~ normal(0) each task\nparam e.sd = 1\n"
    + block(utility="b * x_{alt} + e * w_{alt}"),
    "classes": "person id\nlevels x_{alt} = -2..2\nlevels age = -1..1 each person\nclasses 2\nparam b per class\n"
    "param b[1] = 1.5\nparam b[2] = -0.5\nparam g = 0.8\nmembership if {class} == 1 then 1 + g * age else 0\n"
    + block(),
    "hybrid": PANEL
    + CUTS
    + "param g, l = 1\nlatent care ~ normal(0, 1)\nmeasure y ~ ordered_logit(l * care)\n"
    + block("picked", utility="b * x_{alt} + g * care * w_{alt}"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_recovers_the_truth(name):
    model = Model(MODELS[name])
    sample = model.simulate(people=500 if "person" in MODELS[name] else 4000)
    fit = model.fit(sample)
    assert fit.converged
    items = fit.fitted.problem.program.parameters.items
    free = [at for at, item in enumerate(items) if not item.fixed]
    errors = (fit.result.values - [item.start for item in items])[free]
    wald = errors @ np.linalg.solve(fit.covariance[np.ix_(free, free)], errors)
    assert stats.chi2.sf(wald, len(free)) > 0.001
    assert max(fit.parameters[items[at].name].se for at in free) < 0.25


def test_every_rule_and_family_is_tried():
    assert {name.split()[0] for name in MODELS} >= {*all_rules(), *all_families()}


def test_choices_follow_each_persons_true_values():
    sample = Model(MODELS["correlated"]).simulate(people=4000, tasks=3)
    people = sample.unique("id")
    assert people.height == sample.n_unique(["id", "true.b", "true.c"]) == 4000
    assert stats.kstest(people["true.b"], stats.norm(0.7, 0.7).cdf).pvalue > 0.001
    assert np.corrcoef(people["true.b"], people["true.c"])[0, 1] == pytest.approx(-0.6, abs=0.04)
    utilities = np.column_stack(
        [sample["true.b"] * sample[f"x_{a}"] + sample["true.c"] * sample[f"w_{a}"] for a in "pqrs"]
    )
    chance = np.exp(utilities[:, 0]) / np.exp(utilities).sum(axis=1)
    for part in np.array_split(np.argsort(chance), 5):
        spread = np.sqrt((chance * (1 - chance))[part].sum())
        assert abs((sample["y"].to_numpy() == "p")[part].sum() - chance[part].sum()) < 3.5 * spread


def test_the_true_class_is_the_one_that_chose():
    sample = Model(MODELS["classes"]).simulate(values={"b[1]": 50, "b[2]": -50})
    x = sample.select(f"x_{a}" for a in "pqrs").to_numpy()
    chosen = x[np.arange(len(x)), ["pqrs".index(label) for label in sample["y"]]]
    assert (chosen == np.where(sample["true.class"] == 1, x.max(axis=1), x.min(axis=1))).all()


def test_an_interval_holds_the_true_amount():
    sample = Model(MODELS["lognormal interval"]).simulate()
    second_bid = sample["bid"] * (0.5 + 1.5 * sample["first"])
    assert (sample["first"] == (sample["true.wtp"] > sample["bid"])).all()
    assert (sample["second"] == (sample["true.wtp"] > second_bid)).all()


def test_lets_and_variables_of_each_alternative_are_kept():
    model = Model(PANEL + "random e ~ normal(0, b) each alternative\nlet twice = 2 * b * x_p\n" + block(utility="e"))
    sample = model.simulate(true=["twice"], people=50)
    assert np.allclose(sample["true.twice"], 1.6 * sample["x_p"])
    assert sample["true.e.p"].n_unique() == 50 and (sample["true.e.p"] != sample["true.e.q"]).all()


def test_the_seed_decides_everything():
    model = Model(MODELS["hybrid"])
    assert_frame_equal(model.simulate(seed=4), model.simulate(seed=4))
    assert not model.simulate(seed=4).equals(model.simulate(seed=5))


def test_values_override_a_result_and_it_the_model(tmp_path):
    model = Model(INDEX + "let both = 100 * a + b\noutcome y ~ logit(a + b * x)")
    fit = model.fit(model.simulate())
    fit.save(tmp_path / "fit.json")
    found = model.simulate(result=tmp_path / "fit.json", values={"a": 3}, true=["both"])["true.both"][0]
    assert found == pytest.approx(300 + fit.parameters["b"].estimate)


def test_a_column_of_its_own_replaces_a_template():
    text = PANEL + 'levels x_s = [0]\nlevels town = ["north", "south"] each person\n' + block()
    sample = Model(text).simulate(people=40, tasks=5)
    assert sample.height == 200 and set(sample["x_s"]) == {0} and set(sample["x_p"]) == {-2, -1, 0, 1, 2}
    assert sample.n_unique(["id", "town"]) == 40 and set(sample["town"]) == {"north", "south"}


CARDS = pl.DataFrame({"id": [7, 7, 7, 9, 9, 9], "card": range(6), "x": [1.0, 2, 3, 4, 5, 6]})
ASKED = "person id\nparam b = 0.2\noutcome y ~ logit(b * x)\n"


@pytest.mark.parametrize(
    ("design", "sizes", "ids", "cards"),
    [
        (CARDS, {}, [7, 7, 7, 9, 9, 9], [0, 1, 2, 3, 4, 5]),
        (CARDS, {"people": 3}, [1, 1, 1, 2, 2, 2, 3, 3, 3], [0, 1, 2, 3, 4, 5, 0, 1, 2]),
        (CARDS.drop("id").head(2), {"people": 2}, [1, 1, 2, 2], [0, 1, 0, 1]),
    ],
)
def test_a_design_is_dealt_out(design, sizes, ids, cards):
    sample = Model(ASKED).simulate(design, **sizes)
    assert (sample["id"].to_list(), sample["card"].to_list()) == (ids, cards)


def test_fewer_tasks_are_drawn_from_each_persons_own_version():
    sample = Model(ASKED).simulate(CARDS, people=60, tasks=2)
    assert sample.height == sample.n_unique(["id", "card"]) == 120 and sample["card"].n_unique() == 6
    assert (sample["card"] // 3 == (sample["id"] - 1) % 2).all()


def test_ragged_shuffled_long_rows_get_one_choice_each():
    model = Model(LONG + block(utility="b * x"))
    design = model.simulate(people=50).drop("y").sample(fraction=0.8, shuffle=True, seed=1)
    sample = model.simulate(design, values={"b": 60})
    assert_frame_equal(sample.drop("y"), design)
    assert (
        sample.group_by("t")
        .agg(ok=(pl.col("y").sum() == 1) & ((pl.col("x") * pl.col("y")).sum() == pl.col("x").max()))["ok"]
        .all()
    )


def test_keep_and_missing_codes_need_no_answers():
    sample = Model(ASKED + "keep x > 2\nkeep not missing(y)\nmissing -1 in y").simulate(CARDS)
    assert sample["card"].to_list() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("text", "arguments", "code", "named"),
    [
        (WIDE + "random c ~ normal\n" + block(utility="c * x_{alt}"), {}, "no-true-value", "`c.mean` and `c.sd`"),
        (MODELS["logit"], {"values": {"bb": 1}}, "unknown-parameter", "did you mean `b`"),
        (MODELS["logit"], {"values": {"b": float("nan")}}, "impossible-value", "`b`"),
        (MODELS["logit"], {"tasks": 3}, "no-person", "person id"),
        (MODELS["logit"], {"people": 0}, "setting-range", "`people`"),
        (MODELS["logit"], {"true": ["c"]}, "unknown-name", "`c`"),
        (MODELS["hybrid"], {"people": 10**7}, "too-many-rows", "limit"),
        (MODELS["hybrid"], {"values": {"y.t1": 1}}, "cannot-simulate", "out of order"),
        (MODELS["correlated"], {"values": {"corr[c, b]": 2}}, "impossible-value", "`corr[b,c]`"),
        (MODELS["normal"], {"values": {"k": -1}}, "cannot-simulate", "`y`"),
        (WIDE + block(extra="available = w_p > 0"), {}, "cannot-simulate", "no alternative"),
        (INDEX + "outcome y ~ likelihood(a)", {}, "cannot-simulate", "add up to 1"),
        (INDEX + "let y = log(z)\noutcome y ~ normal(a, b)", {}, "cannot-simulate", "worked out"),
        (INDEX + "frequency 2\noutcome y ~ logit(a)", {}, "cannot-simulate", "`frequency`"),
        (INDEX + "outcome y ~ logit(a * z)\noutcome z ~ logit(b * y)", {}, "circular-answers", "`z`"),
        (ASKED, {"design": CARDS, "tasks": 4}, "too-few-tasks", "only 3"),
        (ASKED, {}, "unknown-name", "`x`"),
    ],
)
def test_what_cannot_be_simulated_is_refused(text, arguments, code, named):
    with pytest.raises(ChoiceError) as raised:
        Model(text).simulate(**arguments)
    assert raised.value.diagnostics[0].code == code and named in str(raised.value)


def test_the_command_agrees_with_python(tmp_path):
    (path := tmp_path / "model.choice").write_text(MODELS["hybrid"])
    words = ["simulate", str(path), "--people", "20", "--tasks", "2", "--set", "y.t1=-2", "--seed", "3"]
    expected = Model(MODELS["hybrid"]).simulate(people=20, tasks=2, values={"y.t1": -2}, seed=3)
    assert_frame_equal(pl.read_csv(io.StringIO(CliRunner().invoke(choice, words).stdout)), expected)
    CliRunner().invoke(choice, [*words, "-o", str(tmp_path / "out.parquet")])
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected)
    assert [CliRunner().invoke(choice, [*words, "--set", bad]).exit_code for bad in ("b", "b=x", "z=1")] == [2, 2, 1]
