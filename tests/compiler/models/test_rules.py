"""Every rule against naive code, with unavailable alternatives throughout."""

import naive_rules as naive
import numpy as np
import polars as pl
import pytest
from rule_cases import CASES, LAMBDAS, NESTS, Task, Tasks, plain, predictions, theta_of, whole
from scipy.special import expit
from simulated import central_differences, normals_of, points_of

import choicelang
from choicelang.analysis.evaluator import Evaluator
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK
from choicelang.runtime.problem import prepare

TASKS = Tasks()
TASTES = {"bx": 0.8, "by": -0.6}


def check(problem, values, expected, points=None):
    """The likelihood is as expected, and its score is its slope."""
    assert values.keys() <= set(problem.program.parameters.names)
    theta, likelihood = theta_of(problem, values), problem.likelihood
    loglik, scores = likelihood.evaluate(theta, points)
    np.testing.assert_allclose(loglik, np.log(expected), atol=1e-9, rtol=0)
    slopes = central_differences(lambda theta: likelihood.evaluate(theta, points)[0], theta)
    np.testing.assert_allclose(scores, slopes, atol=1e-6, rtol=1e-6)


def of_person(case, person, bx, by):
    tasks = [Task.of(TASKS, at, bx, by) for at in np.flatnonzero(TASKS.owner == person)]
    return np.prod([case.probability(task.v, task) for task in tasks])


@pytest.mark.parametrize("name", CASES)
def test_with_random_coefficients_and_classes(name):
    case = CASES[name]
    problem = TASKS.problem(case.head, case.body, f"random bx ~ normal\nclasses 2\nparam by per class\n{case.before}")
    points = points_of(problem.likelihood, 4)
    classes = [(expit(0.4), -0.6), (expit(-0.4), 0.3)]
    expected = [
        np.mean([sum(share * of_person(case, person, 0.8 + 0.5 * z, by) for share, by in classes) for z in draws[0]])
        for person, draws in enumerate(normals_of(points, 4))
    ]
    values = {"bx.mean": 0.8, "bx.sd": 0.5, "by[1]": -0.6, "by[2]": 0.3, "membership[1]": 0.4}
    check(problem, values | case.values, expected, points)


@pytest.mark.parametrize(
    "name", ["deep", "crossed", "hev", "screened", "screened nests", "ranks", "best_worst", "regret"]
)
def test_in_long_layout(name):
    case = CASES[name]
    problem = TASKS.problem(case.head, case.body, f"param bx, by\n{case.before}", long=True)
    check(problem, TASTES | case.values, [of_person(case, person, **TASTES) for person in range(5)])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.rule])
def test_probabilities_and_inclusive_values(name):
    case = CASES[name]
    problem = TASKS.problem(case.head, case.body, f"param bx, by\n{case.before}")
    found = predictions(problem, TASTES | case.values, surplus=name != "regret")
    tasks = [Task.of(TASKS, at, **TASTES) for at in range(10)]
    for ours, theirs in zip(found, zip(*(case.rule(task.v, task) for task in tasks), strict=True), strict=False):
        np.testing.assert_allclose(ours, theirs, atol=1e-9, rtol=0)
    np.testing.assert_allclose(found[0].sum(axis=1), 1, atol=1e-9, rtol=0)


@pytest.mark.parametrize("head", ["first, second ~ ranked", "first, second ~ best_worst"])
def test_the_second_pick_shares_out_the_probability_of_the_first(head):
    problem = TASKS.problem(head)
    population = Evaluator.of_population(problem.program.model, problem.sample)
    (block,) = population.program.blocks
    (found,) = population.means([block.probabilities(block.situation(), block.picks[:1])])(theta_of(problem, TASTES))
    for at, row in enumerate(found):
        v, (first, second) = Task.of(TASKS, at, **TASTES).v, TASKS.order[at, :2]
        expected = naive.ranking(v, [first, second]) if "ranked" in head else naive.best_worst(v, first, second)
        assert (row[second], row.sum()) == pytest.approx((expected, naive.logit(v)[first]), abs=1e-12)


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("first", NESTS),
        ("first ~ nonnormalized", NESTS),
        ("first", "nest m(1) = a, b, c\nnest n(1) = c, d, e"),
        ("first ~ ogev", ""),
        ("first ~ hev", ""),
        ("first ~ hev(1)", ""),
        ("first ~ ranked", ""),
        ("first", "consider = 1"),
    ],
)
def test_reduces_to_logit(head, body):
    problem = TASKS.problem(head, body)
    tasks = [Task.of(TASKS, at, **TASTES) for at in range(10)]
    expected = np.log([naive.logit(task.v)[task.order[0]] for task in tasks]).reshape(5, 2).sum(axis=1)
    np.testing.assert_allclose(problem.likelihood.evaluate(theta_of(problem, TASTES))[0], expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("bx", [0.8, 50])
def test_a_tiny_lambda_and_an_empty_nest_stay_finite(bx):
    problem = TASKS.problem("first", NESTS)
    values = {"bx": bx, "by": -0.6, "m.lambda": 0.01, "n.lambda": 0.01}
    assert not TASKS.on[0, 2:].any()
    assert all(np.isfinite(part).all() for part in problem.likelihood.evaluate(theta_of(problem, values)))
    tree = whole(0, (whole(1, 4), 0.01, 0), (whole(2, 3), 0.01, 0))
    expected = [naive.nested(Task.of(TASKS, at, bx, -0.6).v, tree)[0] for at in range(10)]
    np.testing.assert_allclose(predictions(problem, values)[0], expected, atol=1e-9, rtol=0)


def test_classes_may_differ_in_lambda_alone():
    problem = TASKS.problem("first", NESTS, "param bx, by\nclasses 2\nparam m.lambda per class")

    def of_class(person, lam):
        tasks = [Task.of(TASKS, at, **TASTES) for at in (2 * person, 2 * person + 1)]
        tree = whole(0, (whole(1, 4), lam, 0), (whole(2, 3), 0.4, 0))
        return np.prod([naive.nested(task.v, tree)[0][task.order[0]] for task in tasks])

    values = TASTES | {"m.lambda[1]": 0.3, "m.lambda[2]": 0.9, "n.lambda": 0.4}
    check(problem, values, [(of_class(person, 0.3) + of_class(person, 0.9)) / 2 for person in range(5)])


@pytest.mark.parametrize("share", [0, 1])
def test_an_estimated_share_may_reach_its_bound(share):
    problem = TASKS.problem("first", "nest m = a, b, c\nnest n = c, d, e")
    values = TASTES | LAMBDAS | {"m.share[c]": share}
    assert all(np.isfinite(part).all() for part in problem.likelihood.evaluate(theta_of(problem, values)))
    tree = whole(([*whole(0, 1), (2, share)], 0.6, 0), ([(2, 1 - share), *whole(3, 4)], 0.4, 0))
    expected = [naive.nested(Task.of(TASKS, at, **TASTES).v, tree)[0] for at in range(10)]
    np.testing.assert_allclose(predictions(problem, values)[0], expected, atol=1e-12, rtol=0)


def test_more_nests_need_no_more_code():
    tasks = Tasks(count=40, gaps=False)

    def lines(count):
        body = "\n".join(f"nest n{at} = {', '.join(tasks.labels[at::count])}" for at in range(count))
        return tasks.problem("first", body).likelihood.kernel.compiled.source.count("\n")

    assert lines(4) == lines(10) and lines(17) == lines(19) < 300


def test_an_alternative_without_a_utility_has_zero():
    problem = TASKS.problem("first", "utility a, b = bx * x_{alt} + by * y_{alt}", utility="0")
    v = np.where(TASKS.on, (0.8 * TASKS.x - 0.6 * TASKS.y) * [1, 1, 0, 0, 0], -np.inf)
    np.testing.assert_allclose(predictions(problem, TASTES)[0], [plain(row)[0] for row in v], atol=1e-12)


def test_regret_matches_terms_across_utility_lines():
    lines = "\n".join(f"utility {label} = by * y_{label} + bx * x_{label}" for label in "abc")
    problem = TASKS.problem("first ~ regret", f"{lines}\nscale = 1 + z")
    expected = [
        naive.regret((1 + z) * np.array([0.8 * x, -0.6 * y]), on)
        for x, y, z, on in zip(TASKS.x, TASKS.y, TASKS.z, TASKS.on, strict=True)
    ]
    np.testing.assert_allclose(predictions(problem, TASTES, surplus=False)[0], expected, atol=1e-12)


@pytest.mark.parametrize("head", ["first", "first, then1, then2 ~ ranked", "rank_{alt} ~ ranked"])
def test_writing_picks_undoes_reading_them(head):
    problem, frame = TASKS.problem(head), TASKS.wide()
    (block,) = problem.program.blocks
    picks = [np.nan_to_num(evaluate(pick, problem.sample.panel, (TASK,)), nan=-1).astype(int) for pick in block.picks]
    written = block.written(picks)
    assert len(written) == block.steps
    for name, values in written.items():
        np.testing.assert_equal(values, [cell or "" for cell in frame[name]])


@pytest.mark.parametrize("long", [False, True])
def test_many_nests(long):
    tasks, body = Tasks(count=38), "\n".join(f"nest n{at} = a{at}, a{at + 18}" for at in range(18))
    lambdas = np.linspace(0.2, 1.1, 18)
    tree = whole(36, 37, *((whole(at, at + 18), lam, 0) for at, lam in enumerate(lambdas)))
    chosen = [naive.nested(Task.of(tasks, at, **TASTES).v, tree)[0][tasks.order[at, 0]] for at in range(10)]
    values = TASTES | {f"n{at}.lambda": lam for at, lam in enumerate(lambdas)}
    check(tasks.problem("first", body, long=long), values, np.reshape(chosen, (5, 2)).prod(axis=1))


@pytest.mark.parametrize("listed", [True, False])
def test_blocks_with_their_own_alternatives_and_scale(listed):
    frame = TASKS.long().with_columns(stated=pl.col("task") % 2)
    frame = frame.with_columns(alt=pl.when(stated=1).then("new_" + pl.col("alt")).otherwise("alt"))
    blocks = [
        f"""choice first when stated == {stated} {{
          {f"alternatives {', '.join(prefix + label for label in 'edcba')}" * listed}
          utility = bx * x + by * y
          utility {prefix}a += asc
          scale = {scale}
        }}"""
        for stated, prefix, scale in ((0, "", "1"), (1, "new_", "mu * (1 + z)"))
    ]
    text = "\n".join(["person id\ntask task\nalternative alt\nparam bx, by, asc, mu", *blocks])
    v = np.array([Task.of(TASKS, at, **TASTES).v for at in range(10)]) + np.array([0.3, 0, 0, 0, 0])
    v[1::2] *= 2 * (1 + TASKS.z[1::2, None])
    chosen = [naive.logit(row)[pick] for row, pick in zip(v, TASKS.order[:, 0], strict=True)]
    problem = prepare(choicelang.Model(text).checked, frame)
    check(problem, TASTES | {"asc": 0.3, "mu": 2}, np.reshape(chosen, (5, 2)).prod(axis=1))


@pytest.mark.parametrize("count", [2, 12, 13])
def test_regret_is_the_same_by_pairs_and_by_rivals(count):
    tasks = Tasks(count=count, gaps=count > 2)
    problem = tasks.problem("first ~ regret")

    def expected(bx, by):
        each = [naive.regret([bx * x, by * y], on) for x, y, on in zip(tasks.x, tasks.y, tasks.on, strict=True)]
        return np.log(np.array(each)[np.arange(10), tasks.order[:, 0]]).reshape(5, 2).sum(axis=1)

    for bx, by in [(0.0, 0.0), (0.8, -0.6), (-9.0, 4.0)]:
        loglik, scores = problem.likelihood.evaluate(theta_of(problem, {"bx": bx, "by": by}))
        np.testing.assert_allclose(loglik, expected(bx, by), atol=1e-11, rtol=0)
        slopes = [expected(bx + dx, by + dy) - expected(bx - dx, by - dy) for dx, dy in 1e-5 * np.eye(2)]
        np.testing.assert_allclose(scores, np.transpose(slopes) / 2e-5, atol=1e-6, rtol=0)
