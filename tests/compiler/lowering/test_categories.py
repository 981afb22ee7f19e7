"""Levels and alternatives: those that nothing reads, those that the fit never saw, and codes that are none."""

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from simulated import likelihood_of, long_panel, wide_panel

import choicelang
from choicelang import ChoiceError, Model
from choicelang.runtime.data.selection import new_sample

WIDE = wide_panel(people=60)
COLOURS = np.random.default_rng(1).choice(["red", "green", "blue"], (3, len(WIDE)))
WIDE = WIDE.with_columns(colour_a=COLOURS[0], colour_b=COLOURS[1], colour_c=pl.lit("none"))
LONG = long_panel(WIDE).join(WIDE.select("task", "colour_a", "colour_b"), on="task", maintain_order="left")
LONG = LONG.with_columns(
    colour=pl.when(alt="a").then("colour_a").when(alt="b").then("colour_b").otherwise(pl.lit("none"))
)


def long(params, *lines):
    return f"person id\ntask task\nalternative alt\n{params}\nchoice picked {{\n" + "\n".join(lines) + "\n}\n"


def wide(params, *lines):
    return (
        f"person id\n{params}\nchoice picked {{\nalternatives a, b, c\navailable = av_{{alt}}\n"
        + "\n".join(lines)
        + "\n}\n"
    )


BUT_C = ("utility = k", "utility c = 0")


@pytest.mark.parametrize(
    ("text", "frame", "names"),
    [
        (long("param k per colour base red", *BUT_C), LONG, "k[blue] k[green] k[red]"),
        (wide("param k per colour_{alt} base red", *BUT_C), WIDE, "k[blue] k[green] k[red]"),
        (long("param k per colour base none", *BUT_C), LONG, "k[blue] k[green] k[none] k[red]"),
        (long("param k per colour\nparam k[none] = 0 fixed", *BUT_C), LONG, "k[blue] k[green] k[none] k[red]"),
        (wide("param k = 1 per alternative fixed", "utility a = k"), WIDE, "k[a] k[b] k[c]"),
        (wide("param k per alternative", 'utility = if {alt} == "b" then 0 else k'), WIDE, "k[a] k[c]"),
        (wide("classes 2\nmembership 0\nparam k per alternative per class", "utility a = k"), WIDE, "k[a,1] k[a,2]"),
        (
            long("param k per alternative per colour", "utility a, c = k"),
            LONG,
            "k[a,blue] k[a,green] k[a,red] k[c,none]",
        ),
        (
            wide("param k per alternative base a", "utility = k"),
            WIDE.filter(av_c=0),
            "k[a] k[b]",
        ),
    ],
)
def test_an_entry_that_nothing_reads_is_not_created(text, frame, names):
    assert likelihood_of(text, frame).parameters.names == names.split()


def test_the_fit_is_that_of_dummies_and_new_data_cannot_read_the_missing_entry(tmp_path):
    fit = Model(long("param k per colour base red", *BUT_C)).fit(LONG)
    dummies = Model(long("param g, b", 'utility a, b = g * (colour == "green") + b * (colour == "blue")')).fit(LONG)
    assert fit.loglik == pytest.approx(dummies.loglik)
    (tmp_path / "fit.json").write_text(fit.to_json())
    saved = choicelang.load_fit(tmp_path / "fit.json")
    assert saved.predict(LONG)["probability"].to_numpy() == pytest.approx(dummies.predict()["probability"], abs=1e-5)
    with pytest.raises(ChoiceError, match="`none` at"):
        saved.predict(LONG.with_columns(colour=pl.lit("none")))


def test_an_alternative_that_was_never_on_offer_has_no_constant_to_forecast_with():
    fit = Model(wide("param k per alternative base a", "utility = k")).fit(WIDE.filter(av_c=0))
    with pytest.raises(ChoiceError, match="no parameter for the level or alternative"):
        fit.predict(WIDE)


@pytest.mark.parametrize(
    "term",
    [
        'k * (colour_{alt} == "red")',
        'k * ("red" != colour_{alt})',
        'if colour_{alt} in ["red"] then k else 0',
        "k * hot",
    ],
)
def test_unseen_text_does_not_pass_for_the_base(term):
    fit = Model(wide('param k\nlet hot = colour_{alt} == "red"', f"utility = {term}")).fit(WIDE)

    def with_colour(label, rows):
        return WIDE.drop("picked").with_columns(colour_c=pl.when(rows).then(pl.lit(label)).otherwise("colour_c"))

    offered = pl.col("av_c") == 1
    assert fit.predict(with_colour("Red", ~offered)).equals(fit.predict(WIDE.drop("picked")))
    assert fit.predict(with_colour("blue", offered)).equals(fit.predict(WIDE.drop("picked")))
    with pytest.raises(ChoiceError, match=r"`pink` at .*`colour_c`"):
        fit.predict(with_colour("pink", offered))
    with pytest.raises(ChoiceError, match="`1` at"):
        fit.predict(WIDE.with_columns(colour_a=1))


@pytest.mark.parametrize(("params", "term"), [("k per colour_{alt}", "k"), ("k", 'k * (colour_{alt} == "red")')])
def test_two_columns_may_not_spell_a_level_in_two_ways(params, term):
    frame = WIDE.with_columns(pl.col("colour_b").replace("red", "Red"))
    with pytest.raises(ChoiceError, match="letter case"):
        likelihood_of(wide(f"param {params}", f"utility = {term}"), frame)


MARKET = pl.DataFrame({"id": 1, "task": 1, "alt": ["a", "b", "c", "d"], "x": [0.1, 0.9, -0.4, 0.5]})


@pytest.mark.parametrize("listing", ["", "alternatives a, b, c"])
def test_a_generic_model_forecasts_a_new_alternative(listing):
    fit = Model(long("param b", listing, "utility = b * x")).fit(LONG)
    expected = softmax(fit.parameters["b"].estimate * MARKET["x"].to_numpy())
    assert [fit.shares(MARKET)[label]["predicted"] for label in "abcd"] == pytest.approx(expected)
    with pytest.raises(ChoiceError, match="letter case"):
        fit.shares(MARKET.filter(pl.col("alt") != "a").with_columns(pl.col("alt").replace("d", "A")))


@pytest.mark.parametrize(
    ("params", "lines"),
    [
        ("param b\nparam k per alternative base a", ["utility = k + b * x"]),
        ("param b, k", ["utility = b * x", "utility a += k"]),
        ("param b, k", ['utility = b * x + k * (alt == "a")']),
        ("param b", ["utility = b * x", "nest n(lambda = 0.8) = a, b"]),
    ],
)
def test_any_other_model_refuses_one(params, lines):
    with pytest.raises(ChoiceError, match="`d` at .* an alternative that the fit never saw"):
        Model(long(params, *lines)).fit(LONG).predict(MARKET)


def rated(levels, rare=()):
    return pl.DataFrame({"y": [*levels] * 10 + [*rare]})


@pytest.mark.parametrize(
    ("levels", "codes"),
    [
        (range(1, 6), [-99]),
        (range(1, 6), [98, 99]),
        (range(11), [-9, 999]),
        (range(1, 6), [-1]),
        (range(1, 8), [9]),
        (range(1, 5), [8, 9]),
        (range(1, 3), [99]),
    ],
)
def test_a_code_far_from_the_scale_is_not_taken_for_a_level(levels, codes):
    text, frame = "outcome y ~ ordered_logit(0)", rated(levels, codes)
    with pytest.raises(ChoiceError) as raised:
        likelihood_of(text, frame)
    line = raised.value.diagnostics[0].fix.split("`")[1]
    assert len(likelihood_of(f"{line}\n{text}", frame).parameters.items) == len(levels) - 1
    listed = likelihood_of(f"outcome y ~ ordered_logit(0, levels = {sorted([*levels, *codes])})", frame)
    assert len(listed.parameters.items) == len(levels) + len(codes) - 1


@pytest.mark.parametrize(
    "levels",
    [[-2, -1, 1, 2], [-1, 0, 1], [0, 10, 25, 50, 100], [1, 2, 5, 10, 20, 50], [0, 1, 2, 3, 6], [1, 3, 5, 7, 9]],
)
def test_uneven_scales_are_levels(levels):
    assert len(likelihood_of("outcome y ~ ordered_logit(0)", rated(levels)).parameters.items) == len(levels) - 1


@pytest.mark.parametrize(
    "keep",
    [
        'keep picked != "c" and age > 0.5',
        'keep not (picked == "c" or age <= 0.5)',
        'let good = age > 0.5 and picked in ["a", "b"]\nkeep good',
    ],
)
def test_a_forecast_keeps_rows_by_everything_but_their_answers(keep):
    model, older = Model(wide(f"param b\n{keep}", "utility = b * x_{alt}")).checked, WIDE.filter(pl.col("age") > 0.5)
    assert new_sample(model, WIDE.drop("picked"), {}).panel.n_tasks == len(older)
    answers = new_sample(model, WIDE, {}).table.frame()["picked"]
    assert answers.to_list() == [None if picked == "c" else picked for picked in older["picked"]]


def test_a_forecast_given_answers_covers_the_tasks_that_have_none():
    fit = Model(wide("random b ~ normal\nkeep not missing(picked)", "utility = b * x_{alt}")).fit(WIDE)
    asked = pl.col("task") % 5 < 4
    some = fit.predict(WIDE.with_columns(picked=pl.when(asked).then("picked")), given_answers=True)
    answered = fit.predict(WIDE.filter(asked), given_answers=True)
    assert len(some) == 3 * len(WIDE)
    assert some.filter(pl.col("row") % 5 > 0)["probability"].to_numpy() == pytest.approx(answered["probability"])


@pytest.mark.parametrize(
    ("index", "base", "entry"),
    [("member", "no", "b[Yes]"), ("member", "0", "b[Yes]"), ("member", "true", "b[No]"), ("told", "no", "b[1]")],
)
def test_a_base_of_yes_or_no_may_be_spelled_in_any_way(index, base, entry):
    data = {"member": ["No", "No", "Yes", "Yes"] * 5, "y": [0, 1] * 10}
    told = 'let told = if member then "yes" else "no"\n' * (index == "told")
    fit = Model(f"{told}param a\nparam b per {index} base {base}\noutcome y ~ logit(a + b)").fit(data)
    assert [name for name, parameter in fit.parameters.items() if not parameter.fixed] == ["a", entry]
