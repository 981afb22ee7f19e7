import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from simulated import long_panel, matrix, naive_logliks, wide_panel

import choicelang
from choicelang.analysis.explanation.worked import WorkedExample
from choicelang.cli import choice
from choicelang.compiler.models.families import all_families
from choicelang.compiler.models.rules import all_rules

FRAME = wide_panel(people=60, spreads=(1, 0)).with_columns(
    yes=pl.col("x_a") + pl.col("y_b") > 2, mood=(pl.col("id") % 3 + 1), amount=pl.col("y_a") + pl.col("age")
)


def model(declarations="param bx, by", lines="", rule="", utility="bx * x_{alt} + by * y_{alt}"):
    body = f"alternatives a, b, c\navailable = av_{{alt}}\nutility = {utility}\n{lines}"
    return f"person id\n{declarations}\nchoice picked {rule} {{\n{body}\n}}\n"


def flat(document):
    return " ".join(str(document).split())


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        (model(), ["V[b] = bx * x_b + by * y_b", "available[c] = av_c", "without the data"]),
        (
            model("param bx, by\nparam asc per alternative base a", "utility += asc\nutility c = 0\nscale = 2"),
            ["V[a] = 2 * (bx * x_a + by * y_a + asc[a])", "V[c] = 2 * (asc[c] + 0)", "alternative `a` is the base"],
        ),
        (
            model("param bx\nlet gain = bx * x_{alt}\nlet age = age / 10", utility="gain * age"),
            ["V[a] = gain[a] * age", "gain[c] = bx * x_c", "age = age / 10"],
        ),
        (
            model("param by per class\nclasses 2\nrandom bx ~ -lognormal per class"),
            ["bx[class] = -exp(bx.mu[class] + bx.sigma[class] * z[bx])", "by[class] * y_a", "The last class, `2`"],
        ),
        (
            model(lines="nest near = a, b\nutility near = by"),
            ["root +-- near | +-- a | +-- b +-- c", "lambda[near] = near.lambda", "V[near] = by", "1 / lambda[m]"],
        ),
        (
            model("param bx, by\nthreshold most ~ normal", "screen a, b: y_{alt} <= most"),
            ["q[b] = Pr(y_b <= most)", "most = most.mean + most.sd * z[most]"],
        ),
        (
            "param l\nlatent e ~ normal(0, 1)\nmeasure m ~ ordered_probit(l * e)",
            ["e = z[e]", "index[m] = l * e", "The sd of `e` is 1", "standard normal distribution function"],
        ),
        (model("param bx, by, x_{alt}"), ["V[a] = bx * x_a"]),
        ("task t\nalternative j\nparam b\nchoice y {\nutility = b * x\n}", ["V[alt] = b * x"]),
        (
            "param b\nchoice y {\nalternatives 1..500\nutility = b * x{alt}\nutility 500 = 0\n}",
            ["V[1, 2, ..., 499] = b * x{alt} V[500] = 0"],
        ),
    ],
)
def test_equations_need_no_data(text, phrases):
    explained = flat(choicelang.Model(text).explain())
    assert [phrase for phrase in phrases if phrase not in explained] == []


@pytest.mark.parametrize("rule", all_rules().values(), ids=lambda rule: rule.name)
def test_every_rule_has_words_and_a_formula(rule):
    explained = flat(choicelang.Model(model(rule=f"~ {rule.name}")).explain(derivatives=True))
    assert f"The rule is {rule.description}" in explained
    assert "P[" in explained
    assert "d V[c] / d by = y_c" in explained


@pytest.mark.parametrize("family", all_families().values(), ids=lambda family: family.name)
def test_every_family_has_words_and_a_formula(family):
    explained = flat(choicelang.Model(f"param b\noutcome v ~ {family.name}(b * x)").explain(derivatives=True))
    assert family.description in explained
    assert "Pr(y" in explained
    assert f"d {family.slots[0].name}[v] / d b = x" in explained


def test_definitions_that_double_at_each_step_stay_short():
    lets = "".join(f"let v{at + 1} = v{at} * v{at}\n" for at in range(60))
    explained = choicelang.Model(f"param v0\n{lets}outcome y ~ logit(v60 * 9^9^9)").explain(derivatives=True)
    assert "d v60 / d v59 = 2 * v59" in flat(explained)


def test_a_persons_numbers_are_those_of_a_naive_logit():
    fit = choicelang.Model(model()).fit(FRAME)
    utilities = fit.result.values[0] * matrix(FRAME, "x") + fit.result.values[1] * matrix(FRAME, "y")
    worked, rows = WorkedExample(fit.fitted, 7), FRAME["id"].to_numpy() == 7
    offered = matrix(FRAME, "av")[rows] == 1
    assert [option.utility[0] for option in worked.options["picked"]] == pytest.approx(utilities[rows][offered])
    assert [factor.answer for factor in worked.factors] == FRAME.filter(rows)["picked"].to_list()
    assert sum(factor.log[0] for factor in worked.factors) == pytest.approx(naive_logliks(FRAME, utilities[None])[6])


@pytest.mark.parametrize(
    ("text", "frame"),
    [
        (model("param bx per class\nclasses 2\nrandom by ~ normal(sd = 0.3)\nstarts 2"), FRAME),
        (model("param by\nrandom bx ~ normal\ndraws 40 sobol", "nest near = a, b"), FRAME),
        (model("param by\nrandom bx ~ normal each task"), FRAME),
        (model("param by, l\nlatent bx ~ normal(sd = 1)\nmeasure mood ~ ordered_logit(l * bx)"), FRAME),
        ("person id\nparam k\noutcome yes ~ probit(k * x_a)\noutcome amount ~ lognormal", FRAME),
        ("person id\ntask task\nalternative alt\nparam k\nchoice picked {\nutility = k * x\n}", long_panel(FRAME)),
    ],
)
def test_a_persons_numbers_add_up_to_the_kernels(text, frame):
    fit = choicelang.Model(text).fit(frame)
    worked = WorkedExample(fit.fitted, "7")
    best = np.arange(len(worked.best)), worked.best
    by_hand = sum(factor.log for factor in worked.factors) + worked.log_shares + worked.log_weights[best]
    assert by_hand == pytest.approx(worked.log_terms[best])
    assert np.logaddexp.reduce(worked.log_terms.ravel()) == pytest.approx(worked.loglik)
    assert f"So log L is {worked.loglik:.6f}." in flat(fit.explain(person=7))


def test_a_persons_numbers_add_up_under_task_weights():
    fit = choicelang.Model(model() + "\nweight 1 + task").fit(FRAME)
    worked = WorkedExample(fit.fitted, "7")
    assert worked.task_weights @ [factor.log[0] for factor in worked.factors] == pytest.approx(worked.loglik)
    assert f"So log L is {worked.loglik:.6f}." in flat(fit.explain(person=7))


def test_the_command(tmp_path, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(choice, arguments)

    monkeypatch.chdir(tmp_path)
    FRAME.write_csv("d.csv")
    (tmp_path / "m.choice").write_text('data "d.csv"\n' + model())
    assert "2 estimated and 0 fixed" in run("explain", "m.choice").stdout
    assert r"\begin{align*}" in run("explain", "m.choice", "--latex").stdout
    assert "def " in (code := run("explain", "m.choice", "--code").stdout)
    compile(code, "kernel", "exec")
    assert "[unknown-person]" in run("explain", "m.choice", "--person", "nobody").stderr
    run("fit", "m.choice", "--json", "m.json")
    (tmp_path / "d.csv").unlink()
    assert "Estimate" in run("explain", "m.json").stdout
    assert "V[a]" in run("explain", "m.choice").stdout
    assert [run("explain", "m.json", *more).exit_code for more in (["--code"], ["--person", "1"])] == [1, 1]
