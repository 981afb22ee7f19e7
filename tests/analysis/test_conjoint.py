"""The figures of a conjoint study, against naive calculations on simulated data."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy.special import expit, softmax

import choicelang
from choicelang.cli import choice
from choicelang.dsl.diagnostics import ChoiceError

PEOPLE, TASKS = 200, 6
BRANDS = np.array(["acme", "bolt", "core"])
random = np.random.default_rng(5)
BRAND, COST, SIZE = (random.integers(low, high, (PEOPLE, TASKS, 2)) for low, high in [(0, 3), (1, 6), (0, 2)])
OLD, WEIGHT = random.integers(0, 2, PEOPLE), random.uniform(0.5, 2, PEOPLE)
TASTE = random.choice([-1.0, 2.0], PEOPLE) + 0.7 * OLD
UTILITY = 1 + np.array([0, 0.8, -0.5])[BRAND] - 0.5 * COST + TASTE[:, None, None] * SIZE
PICKED = (np.pad(UTILITY, [(0, 0), (0, 0), (0, 1)]) + random.gumbel(size=(PEOPLE, TASKS, 3))).argmax(axis=2)
LABELS = np.array(["a", "b", "none"])
TASTES = {
    "fixed": "param b_size\n",
    "random": "random b_size ~ normal\ndraws 20 quadrature\n",
    "classes": "param b_size per class\nclasses 2\nstarts 2\n",
}


def wide():
    who = np.repeat(np.arange(PEOPLE), TASKS)
    columns = {"id": who, "task": np.arange(len(who)), "old": OLD[who], "w": WEIGHT[who], "y": LABELS[PICKED.ravel()]}
    for name, values in {"brand": BRANDS[BRAND], "cost": COST, "size": SIZE}.items():
        columns |= {f"{name}_{label}": values[..., at].ravel() for at, label in enumerate("ab")}
    return pl.DataFrame(columns)


def long():
    """The opt-out has a row of zeros."""
    frame = wide().with_columns(brand_none=pl.lit("acme"), cost_none=pl.lit(0, pl.Int64), size_none=pl.lit(0, pl.Int64))
    own = [{name: pl.col(f"{name}_{label}") for name in ("brand", "cost", "size")} for label in LABELS]
    return pl.concat(
        frame.select("id", "task", "old", "w", alt=pl.lit(label), y=pl.col("y") == label, **columns)
        for label, columns in zip(LABELS, own, strict=True)
    )


def text(layout, tastes):
    model = f"""person id
weight w
price cost_{{alt}}
param asc, b_cost, g
param b_brand per brand_{{alt}} base acme
{TASTES[tastes]}choice y {{
  alternatives a, b, none
  utility a, b = asc + b_brand + b_cost * cost_{{alt}} + (b_size + g * old) * size_{{alt}}
}}
"""
    return model if layout == "wide" else "task task\nalternative alt\n" + model.replace("_{alt}", "")


@cache
def fitted(layout, tastes):
    return choicelang.Model(text(layout, tastes)).fit(wide() if layout == "wide" else long())


def size_tastes(b):
    """Each person's possible tastes for size, as [person, point], and their weights."""
    if "b_size.sd" in b:
        z = np.linspace(-6, 6, 601)
        points, shares = b["b_size.mean"] + b["b_size.sd"] * z, softmax(-z * z / 2)
    elif "b_size" in b:
        points, shares = np.array([b["b_size"]]), np.ones(1)
    else:
        points, shares = np.array([b["b_size[1]"], b["b_size[2]"]]), softmax([b["membership[1]"], 0])
    return points + b["g"] * OLD[:, None], WEIGHT[:, None] * shares / WEIGHT.sum()


def brand_worths(b):
    return np.array([b[f"b_brand[{brand}]"] for brand in BRANDS])


def naive_importance(b):
    tastes, weights = size_tastes(b)
    ranges = np.array(np.broadcast_arrays(np.ptp(brand_worths(b)), 4 * abs(b["b_cost"]), np.abs(tastes)))
    return (ranges / ranges.sum(axis=0) * weights).sum(axis=(1, 2))


def naive_uptake(b, cost=COST, brand=BRAND):
    tastes, weights = size_tastes(b)
    fixed = b["asc"] + brand_worths(b)[brand] + b["b_cost"] * cost + 0 * SIZE
    return (expit(fixed[..., None] + SIZE[..., None] * tastes[:, None, None]).mean(axis=(1, 2)) * weights).sum()


def assert_agree(found, fit, naive):
    """The estimates, and their errors by the delta method from the covariance that `errors` chose."""
    names, values = list(fit.parameters), fit.result.values

    def at(theta):
        return np.atleast_1d(naive(dict(zip(names, theta, strict=True))))

    slopes = np.array([(at(values + step) - at(values - step)) / 2e-5 for step in 1e-5 * np.eye(len(values))]).T
    assert [one.estimate for one in found] == pytest.approx(at(values), abs=2e-3)
    assert [one.se for one in found] == pytest.approx(np.sqrt(np.diag(slopes @ fit.covariance @ slopes.T)), rel=0.05)
    assert all(one.low < one.estimate < one.high for one in found)


every_model = pytest.mark.parametrize("tastes", TASTES)
both_layouts = pytest.mark.parametrize("layout", ["wide", "long"])


@every_model
@both_layouts
def test_importance(layout, tastes):
    fit = fitted(layout, tastes)
    found = fit.importance()
    assert set(found) == {"brand", "cost", "size"}
    assert_agree([found[name] for name in ("brand", "cost", "size")], fit, naive_importance)


@every_model
@both_layouts
def test_uptake_and_its_price_curve(layout, tastes):
    fit = fitted(layout, tastes)
    found = fit.uptake()
    assert (found.opt_out, [point.price for point in found.curve]) == ("none", [1, 2, 3, 4, 5])
    points = [found.overall, *(point.uptake for point in found.curve)]
    assert_agree(points, fit, lambda b: [naive_uptake(b, cost) for cost in (COST, 1, 2, 3, 4, 5)])


@every_model
@both_layouts
def test_wtp_by_subgroup_and_for_the_constant(layout, tastes):
    fit = fitted(layout, tastes)
    groups, constants = fit.wtp_by("old"), fit.constant_wtp()

    def naive(b):
        points, weights = size_tastes(b)
        sizes = [np.average(points[old == OLD], weights=weights[old == OLD]) for old in (0, 1)]
        return -np.array([*sizes, b["asc"], b["asc"]]) / b["b_cost"]

    size = "size_a" if layout == "wide" else "size"
    assert_agree(
        [groups["0"].wtp[size], groups["1"].wtp[size], constants["a"], groups["1"].wtp["constant[b]"]], fit, naive
    )
    assert (groups["1"].people, constants["b"].base) == (OLD.sum(), "none")


@both_layouts
def test_a_product_leaves_the_opt_out_alone(layout):
    """Here the opt-out has the same utility as the products, at its own values."""
    model = text(layout, "fixed").replace("a, b = asc +", "a, b += asc\n  utility =")
    data = wide().with_columns(brand_none=pl.lit("acme"), cost_none=0, size_none=0) if layout == "wide" else long()
    fit = choicelang.Model(model).fit(data)
    found = fit.uptake("brand" + "_{alt}" * (layout == "wide") + ' = "bolt"', prices=[2.5])
    assert_agree([found.overall, found.curve[0].uptake], fit, lambda b: [naive_uptake(b, c, 1) for c in (COST, 2.5)])
    assert_agree([fit.importance()["cost"]], fit, lambda b: naive_importance(b)[1])


@pytest.mark.parametrize("layout", ["long", "joined"])
def test_an_outside_option_and_effects_coding_change_no_figure(layout, tmp_path):
    model = text("long", "random").replace("alternatives a, b, none", "outside none").replace(" base", " effects base")
    data = long().filter(pl.col("alt") != "none")
    if layout == "joined":
        data.select("task", "alt", "brand", "cost", "size").write_csv(tmp_path / "design.csv")
        model = model.replace("alternative alt", f'join "{tmp_path / "design.csv"}" by task, {{alt}} = alt')
        data = wide().select("id", "task", "old", "w", "y")

    def figures(fit):
        curve = [point.uptake for point in fit.uptake(prices=[1, 4]).curve]
        found = [*fit.importance().values(), *curve, fit.constant_wtp()["a"], fit.uptake('brand = "core"').overall]
        return np.array([(one.estimate, one.se) for one in found])

    assert figures(choicelang.Model(model).fit(data)) == pytest.approx(figures(fitted("long", "random")), rel=0.02)
    counts = [choicelang.Model(model).check(data).levels, choicelang.Model(text("wide", "fixed")).check(wide()).levels]
    assert sorted(map(repr, counts[0])) == sorted(map(repr, counts[1]))


def test_those_who_ignore_an_attribute_give_it_no_importance():
    model = text("long", "fixed").replace("param asc, b_cost, g", "param asc, b_cost\nparam g = 0 fixed")
    fit = choicelang.Model(model + "attend b_size").fit(long())

    def mixed(figure):
        return lambda b: b["b_size.attendance"] * figure(b) + (1 - b["b_size.attendance"]) * figure(b | {"b_size": 0})

    assert_agree([fit.importance()[name] for name in ("brand", "cost", "size")], fit, mixed(naive_importance))
    assert_agree([fit.uptake().overall], fit, mixed(naive_uptake))


def test_hand_written_dummies_are_one_attribute_and_no_price_is_needed():
    data = long().with_columns(bolt=pl.col("brand") == "bolt", core=pl.col("brand") == "core")
    model = text("long", "fixed").replace("price cost\n", "").replace("b_brand per brand base acme", "b_bolt, b_core")
    found = choicelang.Model(model.replace("b_brand", "b_bolt * bolt + b_core * core")).fit(data).importance()
    assert found["bolt / core"].estimate == pytest.approx(fitted("long", "fixed").importance()["brand"].estimate, 1e-4)


ITEMS = np.argsort(random.random((PEOPLE * 3, 5)), axis=1)[:, :3]
ORDER = np.argsort(-(np.array([0, 1, -1, 0.5, 2])[ITEMS] + random.gumbel(size=ITEMS.shape)), axis=1)


@pytest.mark.parametrize("layout", ["wide", "long", "by column", "category"])
def test_preference_shares(layout):
    task = np.repeat(np.arange(len(ITEMS)), 3)
    marks = {name: (ORDER[:, [at]] == np.arange(3)).ravel() for name, at in [("best", 0), ("worst", 2)]}
    data = pl.DataFrame({"id": task // 3, "task": task, "w": WEIGHT[task // 3], "item": ITEMS.ravel() + 1} | marks)
    per = "alternative" if layout in ("wide", "long") else "item"
    head, lines = "task task\n" + "alternative item\n" * (layout != "category"), ""
    if layout == "wide":
        picks = {name: pl.col("item").filter(pl.col(name)).first() for name in marks}
        shown = pl.col("item").cast(pl.String).str.join("|")
        data = data.group_by("id", "task", "w", maintain_order=True).agg(shown=shown, **picks)
        head, lines = "", 'alternatives 1..5\navailable = {alt} in split(shown, "|")\n'
    model = f"""{head}person id
weight w
param u per {per} base 1
random s ~ lognormal(0, 0.5)
draws 10 quadrature
choice best, worst ~ maxdiff {{\n{lines}utility = s * u\n}}"""
    fit = choicelang.Model(model).fit(data)
    z = np.linspace(-6, 6, 201)

    def naive(b):
        return softmax(-z * z / 2) @ softmax(np.outer(np.exp(z / 2), [b[f"u[{at}]"] for at in range(1, 6)]), axis=1)

    found = fit.preference_shares()
    assert list(found) == list("12345")
    assert_agree(list(found.values()), fit, naive)


def test_preference_shares_with_classes():
    task = np.repeat(np.arange(len(ITEMS)), 3)
    order = np.where((task // 3 % 3 == 0)[::3, None], ORDER[:, ::-1], ORDER)  # a third of people rank in reverse
    marks = {name: (order[:, [at]] == np.arange(3)).ravel() for name, at in [("best", 0), ("worst", 2)]}
    data = pl.DataFrame({"id": task // 3, "task": task, "item": ITEMS.ravel() + 1} | marks)
    model = "person id\ntask task\nclasses 2\nparam u per item base 1 per class\n"
    fit = choicelang.Model(model + "choice best, worst ~ maxdiff { utility = u }").fit(data)

    def naive(b):
        worths = [[b[f"u[{item},{group}]"] for item in range(1, 6)] for group in (1, 2)]
        return softmax([b["membership[1]"], 0]) @ softmax(worths, axis=1)

    assert_agree(list(fit.preference_shares().values()), fit, naive)


@pytest.mark.parametrize(("layout", "tastes", "sign"), [("wide", "random", 1), ("long", "classes", -1)])
def test_uptake_under_a_dual_response(layout, tastes, sign):
    """With `sign` -1, a 1 in the data means that the person would not buy."""
    forced = LABELS[(UTILITY + np.random.default_rng(6).gumbel(size=UTILITY.shape)).argmax(axis=2).ravel()]
    answers = pl.DataFrame({"task": np.arange(len(forced)), "first": forced, "yes": (PICKED.ravel() < 2) == (sign > 0)})
    data = (wide() if layout == "wide" else long().filter(pl.col("alt") != "none")).join(answers, on="task")
    data = data.with_columns(y=pl.col("first") if layout == "wide" else pl.col("first") == pl.col("alt"))
    model = text(layout, tastes).replace(", none", "").replace("asc + ", "")
    fit = choicelang.Model(model + f"outcome yes ~ logit({sign} * (asc + logsum(y)))").fit(data)
    found = fit.uptake(prices=[2.5])
    assert found.opt_out == f"yes = {int(sign < 0)}"
    assert_agree([found.overall, found.curve[0].uptake], fit, lambda b: [naive_uptake(b), naive_uptake(b, 2.5)])


def test_groups_from_a_column_that_the_model_does_not_read(tmp_path):
    data = wide().with_columns(**{"age band": 30 + 40 * pl.col("old")})
    fit = choicelang.Model(text("wide", "fixed")).fit(data)
    fit.save(tmp_path / "fit.json")
    expected = [group.wtp["size_a"].estimate for group in fit.wtp_by("old").values()]
    for source, by in [(fit, "age band"), (choicelang.load_fit(tmp_path / "fit.json", data), "`age band` > 50")]:
        assert [group.wtp["size_a"].estimate for group in source.wtp_by(by).values()] == pytest.approx(expected)


def test_the_command_and_the_report(tmp_path):
    wide().write_csv(tmp_path / "data.csv")
    (tmp_path / "model.choice").write_text('data "data.csv"\n' + text("wide", "fixed"))
    words = ["conjoint", str(tmp_path / "model.choice"), "--by", "old", "--json", str(tmp_path / "figures.json")]
    printed = CliRunner().invoke(choice, words, catch_exceptions=False).output
    saved, fit = json.loads((tmp_path / "figures.json").read_text()), fitted("wide", "fixed")
    assert saved["importance"]["cost"] == pytest.approx(dict(fit.importance()["cost"]))
    assert "Willingness to pay in group 1" in printed
    for title in ("Attribute importance", "a, b against none", "Uptake against none"):
        assert title in printed
        assert title in repr(fit.report(plots=False))


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda fit: fit.wtp_by("tusk"), "unknown-name"),
        (lambda fit: fit.wtp_by("w"), "too-many-groups"),
        (lambda fit: fit.uptake(opt_out="neither"), "unknown-label"),
        (lambda fit: fit.uptake('brand_a = "bold"'), "unknown-label"),
        (lambda fit: fit.uptake("colour = 1"), "unknown-column"),
        (lambda fit: fit.uptake("w = 1"), "change-unused"),
        (lambda fit: fit.preference_shares(), "no-items"),
    ],
)
def test_misuse(call, code):
    with pytest.raises(ChoiceError) as caught:
        call(fitted("wide", "fixed"))
    assert (caught.value.diagnostics[0].code, bool(caught.value.diagnostics[0].span)) == (code, True)
