import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from simulated import wide_panel

import choicelang
from choicelang.compiler.lowering.priors import written_priors
from choicelang.compiler.models.priors import PRIORS
from choicelang.runtime.bayes.space import Space
from choicelang.runtime.problem import prepare

MODEL = """
person id
random p, q, r ~ normal
correlate all ~ {}
param low between 1 and inf
param high between -inf and 2
param both between -1 and 3
prior low, high, both ~ student_t(4, 0.5, 2)
choice picked {{
  alternatives a, b, c
  utility = (p + low) * x_{{alt}} + (q + high) * y_{{alt}} + (r + both) * x_{{alt}} * y_{{alt}}
}}
"""


PEOPLE = 9
TIGHTNESS = 9  # of the prior on the diagonal that means nothing


def space_with(prior, each="", lines=""):
    text = MODEL.format(prior).replace("~ normal", "~ normal" + each) + lines
    program = prepare(choicelang.Model(text).checked, wide_panel(4)).program
    written = written_priors(program)
    return Space(program.parameters, written, np.full(len(program.parameters.items), 0.2), PEOPLE)


SPACES = {prior: space_with(prior) for prior in ("lkj(2.5)", "inverse_wishart(6, 1.7)")}
OTHERS = {
    "each task": space_with("inverse_wishart(6, 1.7)", " each task"),
    "partly fixed": space_with("lkj(2.5)", lines="param corr[p,r] = 0.2 fixed\nparam corr[p,q] between 0 and 0.5"),
}


def diagonal(space, x):
    """That of the square of the matrix whose bent eigenvalues the coordinates give."""
    matrix = space.matrices[0].triangle
    inputs = np.zeros(matrix.table.max() + 1)
    inputs[space.places] = x
    values, vectors = np.linalg.eigh(inputs[matrix.table])
    return vectors**2 @ ((values + np.sqrt(values**2 + 4 * 1.5**2 / 25)) / 2) ** 2


def jacobian(function, x, step=1e-6):
    return np.array([(function(x + e) - function(x - e)) / (2 * step) for e in step * np.eye(len(x))])


@pytest.mark.parametrize(
    ("family", "arguments", "reference"),
    [
        ("normal", (1, 2), stats.norm(1, 2)),
        ("student_t", (3, 1, 2), stats.t(3, 1, 2)),
        ("lognormal", (0.3, 2), stats.lognorm(2, scale=np.exp(0.3))),
        ("gamma", (3, 2), stats.gamma(3, scale=1 / 2)),
        ("exponential", (2,), stats.expon(scale=1 / 2)),
        ("beta", (3, 2), stats.beta(3, 2)),
        ("uniform", (0, 2), stats.uniform(0, 2)),
    ],
)
def test_each_prior_is_scipys(family, arguments, reference):
    x = np.array([0.1, 0.4, 0.9])
    density, slope = PRIORS[family].terms(x, *arguments)
    assert np.ptp(density - reference.logpdf(x)) < 1e-12
    assert slope == pytest.approx((reference.logpdf(x + 1e-6) - reference.logpdf(x - 1e-6)) / 2e-6, abs=1e-6)


@pytest.mark.parametrize("prior", SPACES)
def test_the_density_over_coordinates_is_the_priors_times_the_jacobian(prior):
    space, gaps = SPACES[prior], []
    names = space.parameters.names

    def natural(x):
        """The quantities over which the priors are stated."""
        values = dict(zip(names, space.values(space.at(x[None]).inputs)[0], strict=True))
        matrix = np.eye(3)
        matrix[np.tril_indices(3, -1)] = [values[f"corr[{pair}]"] for pair in ("p,q", "p,r", "q,r")]
        spreads = np.array([values[f"{name}.sd"] for name in "pqr"])
        others = [values[name] for name in ("low", "high", "both", "p.mean", "q.mean", "r.mean")]
        others += [*diagonal(space, x)]
        if prior.startswith("lkj"):
            return np.array([*others, *spreads, *matrix[np.tril_indices(3, -1)]])
        return np.array([*others, *(matrix * np.outer(spreads, spreads))[np.tril_indices(3)]])

    for x in np.random.default_rng(0).normal(0, 0.6, (4, space.size)):
        found, matrix = natural(x), np.eye(3)
        expected = stats.t(4, 0.5, 2).logpdf(found[:3]).sum() + np.linalg.slogdet(jacobian(natural, x))[1]
        expected += stats.gamma(TIGHTNESS + 2, scale=1 / TIGHTNESS).logpdf(found[6:9]).sum()
        if prior.startswith("lkj"):
            matrix[np.tril_indices(3, -1)] = matrix[np.triu_indices(3, 1)] = found[-3:]
            expected += 1.5 * np.linalg.slogdet(matrix)[1]
        else:
            matrix[np.tril_indices(3)] = found[-6:]
            expected += stats.invwishart(6, 1.7 * np.eye(3)).logpdf(matrix + np.tril(matrix, -1).T)
        gaps.append(space.at(x[None]).log_prior[0] - expected)
    assert np.ptp(gaps) < 1e-5


@pytest.mark.parametrize("prior", SPACES | OTHERS)
@settings(max_examples=5, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000))
def test_gradients_are_differences_and_values_map_back(prior, seed):
    space, random = (SPACES | OTHERS)[prior], np.random.default_rng(seed)
    x = random.normal(0, 0.6, space.size)
    place = space.at(x[None])
    scores = random.normal(size=place.inputs.shape)

    def total(point):
        found = space.at(point[None])
        return found.log_prior[0] + (scores * found.inputs).sum()

    assert place.pulled_back(scores)[0] == pytest.approx(jacobian(total, x), rel=1e-5, abs=1e-5)
    values = space.values(place.inputs)
    assert space.values(space.at(space.of(values[0])[None]).inputs) == pytest.approx(values)
