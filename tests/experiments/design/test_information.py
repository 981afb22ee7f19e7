"""A design's figures, against separate NumPy code that knows each model's probabilities."""

import itertools

import numpy as np
import pytest
from scipy.special import softmax

import choicelang

HEAD = """
person id
levels cost_{alt} = [1, 2, 3, 5]
levels time_{alt} = [10, 15, 20, 30]
"""
BLOCK = "choice y {\n alternatives a, b, c\n utility = b_cost * cost_{alt} + b_time * time_{alt}\n}\n"
LOGIT = HEAD + "param b_cost = -0.5\nparam b_time = -0.05\nprice cost_{alt}\n" + BLOCK
MIXED = (
    HEAD + "param b_cost = -0.5\nrandom b_time ~ normal\nparam b_time.mean = -0.05\nparam b_time.sd = 0.06\n" + BLOCK
)
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(31)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def attributes(frame):
    return [frame.select(f"{name}_{one}" for one in "abc").to_numpy() for name in ("cost", "time")]


def information(chances, theta):
    """The expected outer product of scores, from the probability of every answer, by central differences."""
    steps = 1e-6 * np.eye(len(theta))
    slopes = np.array([(chances(theta + step) - chances(theta - step)).ravel() / 2e-6 for step in steps])
    return (slopes / chances(np.array(theta)).ravel()) @ slopes.T


def d_error(matrix):
    return np.linalg.det(matrix) ** (-1 / len(matrix))


def errors(design):
    return [one.se for one in design.score.parameters.values()]


def logit(cost, time):
    return lambda b: softmax(b[0] * cost + b[1] * time, axis=-1)


def sequences(each, weights):
    """The probability of every sequence of answers, from those of each task [point, task, answer]."""
    tasks = range(each.shape[1])
    picks = itertools.product(range(each.shape[2]), repeat=len(tasks))
    return np.array([weights @ each[:, tasks, own].prod(axis=1) for own in picks])


def test_every_figure_of_a_logit():
    design = choicelang.Model(LOGIT).design(6, blocks=2)
    covariance = np.linalg.inv(information(logit(*attributes(design.frame)), [-0.5, -0.05]))
    needed = 1.96**2 * covariance.diagonal() / [0.25, 0.0025]
    ratio = np.array([-0.05 / 0.25, 1 / 0.5])  # the slopes of -b_time / b_cost
    score = design.score
    assert score.d_error == pytest.approx(np.linalg.det(covariance) ** 0.5)
    assert score.a_error == pytest.approx(covariance.trace() / 2)
    assert score.s_error == pytest.approx(needed.max())
    assert score.people_needed == np.ceil(2 * needed.max())
    assert score.wtp["time"].value == pytest.approx(-0.1)
    assert score.wtp_error == pytest.approx(ratio @ covariance @ ratio)
    assert score.random_error > score.d_error


@pytest.mark.parametrize("criterion", ["d", "a", "s", "wtp"])
@pytest.mark.parametrize(
    "searcher", ["", "require sum(cost_{alt} * own, over = task) > 0\nlevels own = 1..2 each person"]
)
def test_the_search_finds_the_best_of_all_designs(criterion, searcher):
    """Respondents who differ, though in nothing that matters, call for the search that suits any model."""
    model = choicelang.Model(LOGIT.replace("a, b, c", "a, b") + searcher)
    profiles = list(itertools.product([1, 2, 3, 5], [10, 15, 20, 30]))
    tasks = np.array([(x, y) for x, y in itertools.combinations(profiles, 2) if (x[0] - y[0]) * (x[1] - y[1]) < 0])
    each = np.array([information(logit(*task.T), [-0.5, -0.05]) for task in tasks])
    totals = np.array([each[list(some)].sum(axis=0) for some in itertools.combinations(range(len(tasks)), 3)])
    covariances = np.linalg.inv(totals[np.linalg.det(totals) > 1e-6])
    variances, ratio = covariances.diagonal(axis1=1, axis2=2), np.array([-0.2, 2])
    best = {
        "d": np.linalg.det(covariances) ** 0.5,
        "a": variances.mean(axis=1),
        "s": (1.96**2 * variances / [0.25, 0.0025]).max(axis=1),
        "wtp": covariances @ ratio @ ratio,
    }
    assert model.design(3, criterion=criterion).score.error == pytest.approx(best[criterion].min(), rel=1e-5)


def test_a_prior_is_averaged_over():
    design = choicelang.Model(LOGIT + "prior b_cost ~ normal(-0.5, 0.2)").design(4)
    chances = logit(*attributes(design.frame))
    each = [d_error(information(chances, [-0.5 + 0.2 * z, -0.05])) for z in NODES]
    assert design.d_error == pytest.approx(WEIGHTS @ each, rel=2e-3)


def test_a_uniform_prior_is_averaged_over():
    design = choicelang.Model(LOGIT + "prior b_cost ~ uniform(-1, 0)").design(4)
    chances = logit(*attributes(design.frame))
    each = [d_error(information(chances, [-(step + 0.5) / 100, -0.05])) for step in range(100)]
    assert design.d_error == pytest.approx(np.mean(each), rel=2e-3)


def test_a_pilot_is_the_prior(tmp_path):
    model = choicelang.Model(LOGIT)
    pilot = model.fit(model.simulate(people=20, tasks=4))
    pilot.save(tmp_path / "pilot.json")
    design = model.design(4, prior=tmp_path / "pilot.json")
    draws = np.random.default_rng(1).multivariate_normal(pilot.result.values, pilot.result.covariance, 1000)
    chances = logit(*attributes(design.frame))
    assert design.score.parameters["b_cost"].value == pilot.result.values[0]
    assert design.d_error == pytest.approx(np.mean([d_error(information(chances, b)) for b in draws]), rel=0.02)


def test_a_nest_and_a_power():
    text = (
        LOGIT.replace("* time_{alt}", "* time_{alt}^power\n nest n = b, c") + "param power = 0.9\nparam n.lambda = 0.6"
    )
    design = choicelang.Model(text).design(5)
    cost, time = attributes(design.frame)

    def chances(values):
        b = dict(zip(design.score.parameters, values, strict=True))
        utility = b["b_cost"] * cost + b["b_time"] * time ** b["power"]
        inner = np.exp(utility[:, 1:] / b["n.lambda"])
        upper = softmax(np.stack([utility[:, 0], b["n.lambda"] * np.log(inner.sum(axis=1))], axis=1), axis=1)
        return np.hstack([upper[:, :1], upper[:, 1:] * inner / inner.sum(axis=1, keepdims=True)])

    theta = [one.value for one in design.score.parameters.values()]
    assert design.d_error == pytest.approx(d_error(information(chances, theta)), rel=1e-5)


def test_an_interaction_in_wtp_space_is_tabulated_exactly():
    utility = "scale_ * (w * time_{alt} + both * time_{alt} * cost_{alt} - cost_{alt})"
    text = HEAD + "param scale_ = 0.5\nparam w = -0.1\nparam both = 0.01\n"
    model = choicelang.Model(text + BLOCK.replace("b_cost * cost_{alt} + b_time * time_{alt}", utility))
    told = []
    design = model.design(4, progress=told.append)
    cost, time = attributes(design.frame)
    exact = d_error(
        information(lambda b: softmax(b[0] * (b[1] * time + b[2] * time * cost - cost), axis=1), [0.5, -0.1, 0.01])
    )
    assert design.d_error == pytest.approx(exact, rel=1e-5)
    assert float([line for line in told if "D-error" in line][-1].split()[-1]) == pytest.approx(exact, rel=1e-3)


def test_a_panel_mixed_logit_in_blocks():
    design = choicelang.Model(MIXED).design(6, blocks=2)
    assert list(design.score.parameters) == ["b_cost", "b_time.mean", "b_time.sd"]

    def of_block(frame):
        chances = logit(*attributes(frame))
        return information(
            lambda b: sequences(chances([b[0], (b[1] + b[2] * NODES)[:, None, None]]), WEIGHTS), [-0.5, -0.05, 0.06]
        )

    total = sum(map(of_block, design.frame.partition_by("block")))
    assert errors(design) == pytest.approx(np.linalg.inv(total).diagonal() ** 0.5, rel=0.03)
    assert design.score.random_error > design.d_error


def test_a_panel_with_many_tastes_has_the_errors_of_a_large_fit():
    names = [f"b{number}" for number in range(10)]
    lines = "".join(
        f"levels {b}x_{{alt}} = [0, 1]\nrandom {b} ~ normal\nparam {b}.mean = 0\nparam {b}.sd = 1.5\n" for b in names
    )
    utility = " + ".join(f"{b} * {b}x_{{alt}}" for b in names)
    model = choicelang.Model(f"person id\n{lines}choice y {{\n alternatives 1..3\n utility = {utility}\n}}")
    design = model.design(evaluate=model.simulate(people=1, tasks=20).drop("id"))
    fit = model.fit(model.simulate(design.frame, people=1000), starts=1, errors="hessian")
    ratios = [one.se / 1000**0.5 / fit.parameters[name].se for name, one in design.score.parameters.items()]
    assert np.mean(ratios) == pytest.approx(1, abs=0.04)


def test_correlated_tastes_of_people_with_one_task():
    lines = "random b_cost, b_time ~ normal\ncorrelate b_cost, b_time\n"
    values = {
        "b_cost.mean": -0.5,
        "b_cost.sd": 0.4,
        "b_time.mean": -0.05,
        "b_time.sd": 0.06,
        "corr[b_cost,b_time]": 0.4,
    }
    model = choicelang.Model(HEAD.replace("person id", "") + lines + BLOCK)
    design = model.design(evaluate=choicelang.Model(LOGIT).design(12, allow_dominated=True).frame, values=values)
    each = logit(*attributes(design.frame))
    first, second = (z.reshape(-1, 1, 1) for z in np.meshgrid(NODES, NODES))

    def chances(theta):
        m1, s1, m2, s2, rho = map(dict(zip(design.score.parameters, theta, strict=True)).get, values)
        tastes = [m1 + s1 * first, m2 + s2 * (rho * first + (1 - rho**2) ** 0.5 * second)]
        return np.tensordot(np.outer(WEIGHTS, WEIGHTS).ravel(), each(tastes), 1)

    theta = [values[name] for name in design.score.parameters]
    assert design.d_error == pytest.approx(d_error(information(chances, theta)), rel=0.01)


def test_latent_classes():
    lines = "classes 2\nparam b_cost per class\nparam b_cost[1] = -1.2\nparam b_cost[2] = -0.1\nparam b_time = -0.05\n"
    design = choicelang.Model(HEAD + lines + BLOCK).design(4)
    each = logit(*attributes(design.frame))

    def chances(theta):
        b = dict(zip(design.score.parameters, theta, strict=True))
        by_class = np.array([each([b[f"b_cost[{one}]"], b["b_time"]]) for one in (1, 2)])
        return sequences(by_class, softmax([b["membership[1]"], 0]))

    exact = information(chances, [one.value for one in design.score.parameters.values()])
    assert errors(design) == pytest.approx(np.linalg.inv(exact).diagonal() ** 0.5, rel=0.03)


def test_best_and_worst():
    model = choicelang.Model(LOGIT.replace("choice y", "choice best, worst ~ maxdiff"))
    design = model.design(evaluate=choicelang.Model(LOGIT).design(3).frame)
    cost, time = attributes(design.frame)
    best, worst = np.array(list(itertools.permutations(range(3), 2))).T
    chances = logit(cost[:, best] - cost[:, worst], time[:, best] - time[:, worst])
    assert design.d_error == pytest.approx(d_error(information(chances, [-0.5, -0.05])))


def test_a_pivot_is_averaged_over_respondents():
    import polars as pl

    model = choicelang.Model(LOGIT.replace("* time_{alt}", "* time_{alt} * trip"))
    design = model.design(4, respondents=pl.DataFrame({"id": [1, 1, 2, 3], "trip": [0.5, 0.5, 1.0, 2.0]}))
    cost, time = attributes(design.frame)
    mean = np.mean([information(logit(cost, time * trip), [-0.5, -0.05]) for trip in (0.5, 1, 2)], axis=0)
    assert design.d_error == pytest.approx(d_error(mean))
    assert "trip" not in design.frame.columns
