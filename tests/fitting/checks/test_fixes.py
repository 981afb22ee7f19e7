"""A fix that is code is applied to its model, as a user would, and the mistake must go with no error in its place."""

# ruff: noqa: E501

import re

import numpy as np
import polars as pl
import pytest
from simulated import long_panel
from survey import choice, lines, survey

import choicelang

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")


def diagnose(text, frame):
    try:
        return choicelang.Model(text).check(frame).warnings
    except choicelang.ChoiceError as refusal:
        return refusal.diagnostics


def code_in(found, start):
    """The first piece of code in a fix that starts so."""
    pieces = re.findall(r"`((?:[^`]|(?<=[( ])`[\w ]+`(?=[) `]))+)`", found.fix)
    return next(piece for piece in pieces if piece.startswith(start))


def add(start):
    return lambda text, found: f"{text}\n{code_in(found, start)}"


def add_to_block(start, before=""):
    return lambda text, found: re.sub(r"}\s*$", lambda _: f"{before}{code_in(found, start)}\n}}", text)


def swap(start):
    return lambda text, found: text[: found.span.start] + code_in(found, start) + text[found.span.end :]


def put(start, old, new="{}"):
    """The code goes in place of `old`, as `new` says."""
    return lambda text, found: text.replace(old, new.replace("{}", code_in(found, start)), 1)


def both(first, second):
    return lambda text, found: second(first(text, found), found)


def wide():
    frame = survey()
    empty = (pl.col("picked") != "c") & (pl.col("task") % 9 == 0)
    return frame.with_columns(
        *(pl.lit(pl.Series(np.resize(np.roll(["p", "q", "r", "q", "p"], at), len(frame)))).alias(f"kind_{label}") for at, label in enumerate("abc")),
        pl.col("gappy").alias("wait time"),
        pl.col("income").alias("net income"),
        shops_a="y_a", shops_b="y_b", shops_c=pl.when(empty).then(0).otherwise("y_c"),
        jobs_a=pl.col("x_a").exp(), jobs_b=pl.col("x_b").exp(), jobs_c=pl.when(empty).then(0).otherwise(pl.col("x_c").exp()),
        park_a="x_d", park_b=pl.lit(None, pl.Float64), park_c=pl.lit(None, pl.Float64), seat_a="x_d", seat_b="y_d",
        code=pl.col("yes") + 1, turn=pl.col("task") % 4,
    )  # fmt: skip


def long():
    frame = long_panel(survey())
    return frame.with_columns(
        park=pl.when(pl.col("alt") == "a").then(pl.col("x") ** 2),
        turn=pl.col("task") % 4,
        label=pl.col("alt").filter("picked").first().over("task"),
        brand=pl.when(pl.col("y") > 1.5).then(pl.lit("p")).otherwise(pl.lit("q")),
    )


def long_model(utility="bx * x + by * y", head="person id\ntask task\nalternative alt", column="picked"):
    return f"{head}\nparam bx, by\nchoice {column} {{\nutility = {utility}\n}}"


ZONES = choice("utility += size * log(shops_{alt} + exp(g) * jobs_{alt})", head="param size, g\nrandom bx ~ normal")
MOOD = "param g, psi\nlatent mood ~ normal(mean = 0)\nmeasure opinion ~ ordered_logit(psi * mood)"

# fmt: off
WIDE = [
    ("every-alternative", choice("utility += asc", head="param asc per alternative"), put("per", "per alternative")),
    ("every-level", choice("utility a += k + g", head="param k\nparam g per region"), put("per", "per region")),
    ("constant-beside-thresholds", lines("param g per region", "outcome rating ~ ordered_logit(g)"), put("per", "per region")),
    ("cancels", choice("utility += g * age", head="param g"), put("per", "param g", "param g {}")),
    ("no-base-class", choice(head="classes 2\nparam bx per class\nparam d\nmembership d * age"), put("per", "param d", "param d {}")),
    ("no-effect", choice("utility a += g * zero", head="param g"), put("param", "param g")),
    ("no-effect", choice("utility a += g * (region == \"east\")", head="param g per region"), add("param")),
    ("free-scale", choice("scale = mu", head="param mu = 1"), put("param", "param mu = 1")),
    ("free-scale", choice("scale = mu", head="param mu = 1 per region"), add("param")),
    ("free-scale", choice("nest all = a, b, c"), put("nest", "nest all")),
    ("latent-scale", choice("utility a += g * mood", head=MOOD), put("sd", "mean = 0", "mean = 0, {}")),
    ("latent-origin", choice("utility a += k + g * mood", head="param k\n" + MOOD.replace("mean = 0", "sd = 1")), put("mean", "sd = 1", "{}, sd = 1")),
    ("too-many-components", choice("utility a, b += near", "utility c += far", head="random near, far ~ normal(mean = 0)"), add("param")),
    ("wrong-sign", choice(head="random by ~ lognormal"), put("random", "random by ~ lognormal")),
    ("price-through-zero", choice(head="random by ~ normal\nprice y_{alt}"), put("random", "random by ~ normal")),
    ("missing-code", choice("utility a += g * (if missing(`net income`) then 0 else `net income`)", head="param g"), add("missing")),
    ("absent-text", choice('utility a += g * (region == "nroth")', head="param g"), put("north", "nroth")),
    ("crossed-column", choice("utility b += g * y_a", head="param g", utility="bx * x_{alt}"), swap("y_")),
    ("no-coefficient", choice(utility="bx * x_{alt} + y_{alt}"), both(swap("b_"), add("param"))),
    ("no-coefficient", choice(utility="bx * x_{alt} + y_{alt} / 9"), swap("1 *")),
    ("no-coefficient", choice("utility a += age > 0.5"), both(swap("b_"), add("param"))),
    ("shared-draw", choice("utility += taste", head="param m, s per kind_{alt} base p\nrandom taste ~ normal(m, s)"), put("per", "(m, s)", "(m, s) {}")),
    ("shared-draw", choice("utility += e", head="param s per alternative base a\nrandom e ~ normal(0, s)"), put("each", "(0, s)", "(0, s) {}")),
    ("no-person", choice(person=""), add("person")),
    ("unknown-name", choice(utility="bx * x + by * y_{alt}"), swap("x_{")),
    ("unknown-name", choice(head="price y"), swap("y_{")),
    ("unknown-column", choice(head="scenario more { y = 2 }"), swap("y_{")),
    ("unknown-name", choice("utility a += gamma * age"), add("param")),
    ("unknown-name", choice("utility += g * seat_{alt}", head="param g"), add("let")),
    ("missing-value", choice("utility a += g * gappy", head="param g"), add("keep")),
    ("missing-value", choice("utility a += g * `wait time`", head="param g"), add("keep")),
    ("missing-value", choice("utility += g * park_{alt}", head="param g\nlet park_b = 0"), add("let")),
    ("outside-domain", ZONES, add_to_block("shops", before="available = ")),
    ("bad-answer", lines("param k", "outcome code ~ logit(k)"), both(add("let"), lambda text, found: text.replace("outcome code", "outcome yes"))),
    ("levels-needed", lines("param g", "outcome region ~ ordered_logit(g * age)"), put("levels", "age", "age, {}")),
    ("unexplained-task", lines("param k", "outcome yes ~ logit(k) when age > 0.5"), add("keep")),
    ("no-classes", choice(head="param bx per class"), add("classes")),
    ("bad-screen", choice("screen y_{alt} <= most"), add("threshold")),
    ("set-twice", choice("utility = g * x_{alt} ^ 2", head="param g"), put("+=", "= g", "{} g")),
    ("repeated-task", choice(person="task turn"), lambda text, found: add("person")(text, found).replace("COLUMN", "id")),
]

LONG = [
    ("missing-value", long_model("bx * x + by * park"), add("let")),
    ("not-one-choice", long_model(column="marked", head="person id\ntask task\nalternative alt\nlet marked = picked * (turn > 0)"), add("keep sum")),
    ("bad-choice-mark", long_model(column="label"), both(add("let"), put("choice", "choice label"))),
    ("repeated-alternative", long_model(head="task turn\nalternative alt"), lambda text, found: add("person")(text, found).replace("COLUMN", "id")),
]
# fmt: on


@pytest.mark.parametrize(
    ("code", "text", "apply", "data"),
    [pytest.param(*case, data, id=case[0]) for cases, data in ((WIDE, wide), (LONG, long)) for case in cases],
)
def test_the_fix_works(code, text, apply, data):
    found = next((one for one in diagnose(text, data()) if one.code == code), None)
    assert found, "\n".join(map(str, diagnose(text, data())))
    mended = apply(text, found)
    left = [one for one in diagnose(mended, data()) if one.code == code or one.severity == "error"]
    assert not left, f"{found}\n{mended}\n{left[0]}"


@pytest.mark.parametrize(
    "text",
    [
        choice().replace("choice picked", "choice CHOICE"),
        choice("available c = OFFERED"),
        choice(head="let usable = FLAG > 0\nkeep usable"),
        choice(head="weight WGT"),
        choice("utility a += g", head="param g per GROUP"),
        lines("param k", "outcome ANSWER ~ logit(k)"),
    ],
)
def test_where_only_data_can_stand_the_fix_lists_the_columns(text):
    (found,) = diagnose(text, survey())
    assert "param" not in found.fix and "`picked`" in found.fix


def test_keep_is_not_offered_where_it_would_drop_other_alternatives_or_whole_tasks():
    (in_long,) = diagnose(long_model("bx * x + by * park"), long())
    frame = wide().with_columns(toll=pl.when((pl.col("av_c") == 1) & (pl.col("task") > 5)).then("x_d"))
    (in_wide,) = diagnose(choice("available c = av_c", "utility c += g * toll", head="param g"), frame)
    assert "keep not missing" not in in_long.fix + in_wide.fix


def test_an_empty_zone_is_named_by_row_and_column():
    (found,) = diagnose(ZONES, frame := wide())
    assert f"row {frame['shops_c'].arg_min()}, column `shops_c`" in found.message


@pytest.mark.parametrize(
    ("head", "change", "words"),
    [
        ("task task\nalternative alt", lambda frame: pl.concat([frame, frame[4]]), "remove the extra row"),
        ("task task\nalternative brand", lambda frame: frame, "numbers the rows of a task"),
        ("person id\ntask age\nalternative alt", lambda frame: frame, "name with `task`"),
    ],
)
def test_a_repeated_alternative_gets_the_fix_for_its_cause(head, change, words):
    (found,) = diagnose(long_model(head=head), change(long()))
    assert words in found.fix and "person COLUMN" not in found.fix
