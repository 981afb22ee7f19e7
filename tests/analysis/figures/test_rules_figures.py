"""Whole fits, and what they say about lambdas and screens."""

import numpy as np
import pytest
from rule_cases import CASES, Tasks
from scipy.special import expit, ndtr

import choicelang
from choicelang.report.sections import result_tables

TASKS = Tasks(people=150)
ORDER = np.where(TASKS.on, TASKS.x + np.random.default_rng(1).gumbel(size=TASKS.x.shape), -np.inf).argmax(axis=1)
FRAME = TASKS.wide().with_columns(first=np.array(TASKS.labels)[ORDER])


def fitted(body, before=""):
    model = TASKS.model("first", body, f"param bx\n{before}", utility="bx * x_{alt}")
    return choicelang.Model(model.source).fit(FRAME).result


def notes(result):
    return " ".join(note for table in result_tables(result) for note in table.notes)


def test_lambdas_are_tested_against_one_and_against_their_parents():
    result = fitted("nest free = a, b\nnest outer(0.5) = c, inner\nnest inner(0.4 + z) = d, e")
    rows, estimate = {row["nest"]: row for row in result.figures["lambdas"]}, result.parameters["free.lambda"]
    assert rows["free"]["z_against_one"] == pytest.approx((estimate.estimate - 1) / estimate.error)
    assert (rows["outer"]["consistent"], rows["outer"]["se"]) == (True, None)
    inner, values = rows["inner"], 0.4 + TASKS.z
    assert [inner[key] for key in ("lowest", "estimate", "highest")] == pytest.approx(
        [min(values), values.mean(), max(values)]
    )
    assert inner["share_above_one"] == pytest.approx((values > 1).mean())
    assert inner["share_above_parent"] == pytest.approx({"outer": (values > 0.5).mean()})
    assert not inner["consistent"]
    assert "Utility-maximising form" in notes(result)
    assert f"inner is above that of outer in {100 * (values > 0.5).mean():.3g}% of tasks: inconsistent" in notes(result)


def test_lambdas_by_class_and_over_draws():
    before = "classes 2\nparam membership[1] = 0 fixed\nrandom r ~ lognormal(-0.5, 0.5)\ndraws 16 sobol\nstarts 1"
    result = fitted("nest m(0.6 * {class}) = a, b\nnest n(r) = c, d", before)
    first, second, random = result.figures["lambdas"]
    assert [(row["class"], row["consistent"]) for row in (first, second)] == [("1", True), ("2", False)]
    assert (random["estimate"], random["share_above_one"]) == pytest.approx((np.exp(-0.375), ndtr(-1)), abs=0.02)


def test_how_often_each_line_rejects():
    result = fitted("consider a, b = logistic(2 + z)\nscreen y_{alt} <= limit", "threshold limit ~ normal(3, 1)")
    considered = np.broadcast_to(expit(2 + TASKS.z)[:, None], (300, 2))[TASKS.on[:, :2]]
    expected = [1 - considered.mean(), ndtr(TASKS.y - 3)[TASKS.on].mean()]
    assert [row["rejects"] for row in result.figures["screens"]] == pytest.approx(expected)


def test_the_tree_shows_members_and_shares():
    (block,) = TASKS.problem("first", "nest m = a, b, c share 0.3\nnest n = b, c").program.blocks
    *alone, m, n = block.nests.members
    assert alone == ["d", "e"]
    assert (m.members, m.shares, n.shares) == (
        ("a", "b", "c"),
        ("", "m.share[b]", "0.3"),
        ("1 - m.share[b]", "1 - 0.3"),
    )


def test_estimated_shares_are_recovered_from_the_default_start():
    tasks, case = Tasks(people=1500), CASES["crossed"]
    model = choicelang.Model(tasks.model(case.head, case.body, f"param bx, by\n{case.before}").source)
    truth = {"bx": 0.8, "by": -0.6} | case.values
    fit = model.fit(model.simulate(tasks.wide(), values=truth, seed=8))
    assert fit.converged
    assert all(
        abs(fit.parameters[name].estimate - value) < 3 * fit.parameters[name].se for name, value in truth.items()
    )
