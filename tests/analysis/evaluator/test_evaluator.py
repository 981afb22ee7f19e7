"""The evaluator against numpy, and the moments that it says exist against those of known distributions."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from simulated import matrix, wide_panel

import choicelang
from choicelang.analysis.evaluator import Average, Batch, Evaluator, batch
from choicelang.analysis.evaluator.coefficients import random_coefficients
from choicelang.analysis.evaluator.tastes import quadrature
from choicelang.analysis.evaluator.vocabulary import TASK
from choicelang.analysis.figures.tastes import moments_of
from choicelang.runtime.problem import prepare

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

WIDE = wide_panel(30, 3)
MODEL = "person id\n{head}\nchoice picked {{\nalternatives a, b, c\nutility = {utility}\n}}"
MIXED = MODEL.format(head="random b ~ normal", utility="b * x_{alt}")


def population(text, data=WIDE):
    return Evaluator.of_problem(prepare(choicelang.Model(text).checked, data))


def probabilities(evaluator):
    (block,) = evaluator.program.blocks
    return block.probabilities(block.situation()), block.alternatives.target


def exact(theta, data=WIDE):
    z, weights = np.polynomial.hermite_e.hermegauss(60)
    chances = special.softmax((theta[0] + theta[1] * z)[:, None, None] * matrix(data, "x"), axis=2)
    return np.average(chances, axis=0, weights=weights)


@pytest.mark.parametrize("without_kernel", [0, np.inf])
def test_every_way_of_averaging_gives_the_same_shares(without_kernel, monkeypatch):
    monkeypatch.setattr(batch, "WITHOUT_KERNEL", without_kernel)
    evaluator, thetas = population(MIXED), np.array([[0.5, 0.7], [-1, 0.2], [0, 0]])
    node, slots = probabilities(evaluator)
    cases, expected = evaluator.cases([node]), np.array([exact(theta) for theta in thetas])
    grid = quadrature(evaluator.program, [node])
    (cells,) = Batch(cases.crossed(grid), [node], 3, [slots])(thetas)
    assert np.einsum("trcpa,p->tra", cells, grid.weights) == pytest.approx(expected, abs=1e-7)
    for some, within in ((cases.crossed(grid), 1e-7), (cases.fine(), 1e-3)):
        assert Average(some, [node], 3, [slots])(thetas)[0][:, 0] == pytest.approx(expected.mean(axis=1), abs=within)
    assert evaluator.mean(node, thetas[0], (TASK, slots)) == pytest.approx(expected[0], abs=2e-3)


def test_other_data_need_no_new_kernel(monkeypatch):
    evaluator, theta, other = population(MIXED), np.array([0.5, 0.7]), wide_panel(45, 5, 9)
    evaluator.means([probabilities(evaluator)[0]])
    sample = population(MIXED, other).sample
    monkeypatch.setattr("choicelang.compiler.passes.staging.staged", None)
    rebound = evaluator.on(sample)
    node, slots = probabilities(rebound)
    assert rebound.mean(node, theta, (TASK, slots)) == pytest.approx(exact(theta, other), abs=2e-3)


@pytest.mark.parametrize(
    ("law", "formula", "moments"),
    [
        ("normal(-2, 0.3)", "a / r", 0),
        ("normal(-2, 0.3)", "a + 1 / r^2", 0),
        ("normal(-2, 0.3)", "r^-1", 0),
        ("normal(1, 1)", "1 / sqrt(abs(r))", 1),
        ("normal(1, 1)", "a / max(r, 0)", 0),
        ("normal(1, 1)", "a / max(r, 0.1)", 2),
        ("normal(1, 1)", "a / (1 + r^2)", 2),
        ("normal(1, 1)", "a * r / r", 2),
        ("normal(1, 1)", "logistic(r) * exp(a)", 2),
        ("normal(1, 1) each task", "r", 2),
        ("lognormal(0, 2)", "a / r", 2),
        ("lognormal(0, 1)", "exp(r)", 0),
        ("uniform(2, 1)", "a / r", 2),
        ("uniform(0.5, 1)", "a / r", 0),
        ("logistic(0, 0.4)", "exp(r)", 2),
        ("logistic(0, 0.7)", "exp(r)", 1),
        ("logistic(0, 1.1)", "exp(r)", 0),
    ],
)
def test_which_moments_exist(law, formula, moments):
    head = f"random a ~ normal(1, 1)\nrandom r ~ {law}\nlet q = {formula}"
    evaluator = population(MODEL.format(head=head, utility="a * x_{alt} + r * y_{alt}"))
    assert moments_of(evaluator, random_coefficients(evaluator.program)["q"], np.zeros(0)) == moments


def test_a_ratio_of_normals_has_quantiles_but_no_mean():
    head = "random a ~ normal(0, 1)\nrandom r ~ normal(0, 1)\nlet q = a / r\ndraws 2048 sobol"
    data = WIDE.with_columns(pl.col("^[xy]_.$") * 1e-6)  # so that the answers say nothing, and q is Cauchy for all
    fit = choicelang.Model(MODEL.format(head=head, utility="a * x_{alt} + r * y_{alt}")).fit(data)
    taste, people = fit.tastes["q"], fit.people()
    assert taste.mean is None is taste.sd and "too heavy" in repr(fit) and fit.tastes["a"].sd == pytest.approx(1)
    assert stats.cauchy.cdf(taste.percentiles) == pytest.approx(np.arange(1, 100) / 100, abs=0.01)
    assert people["q.mean"].count() == people["q.sd"].count() == 0 and people["q.reason"][0] == taste.reason
    assert people.select("q.q25", "q.median", "q.q75").mean().row(0) == pytest.approx((-1, 0, 1), abs=0.02)
