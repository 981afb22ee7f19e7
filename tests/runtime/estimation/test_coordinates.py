import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_in import parameter

from choicelang.compiler.models.parameters import Correlation, Parameters
from choicelang.runtime.estimation.coordinates import Coordinates


def tied(**first_correlation):
    items = [parameter(f"t{k}", default=k) for k in range(3)]
    items += [parameter(f"s{k}", default=0.2, low=0, high=1) for k in range(3)]
    items += [parameter(f"c{k}", **{"low": -1, "high": 1} | (first_correlation if k == 0 else {})) for k in range(6)]
    correlation = Correlation((0, 1, 2, 3), tuple(range(6, 12)))
    return Coordinates(Parameters(items, [correlation], increasing=[(0, 1, 2)], shares=[(3, 4, 5)]))


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.floats(0.05, 0.95), min_size=12, max_size=12))
def test_every_position_within_the_bounds_is_a_valid_model(fractions):
    coordinates = tied()
    reach = np.repeat([5, 0.55], 6)  # further out, a factor's diagonal changes sign, and `of` gives the other root
    low, high = np.maximum(coordinates.low, -reach), np.minimum(coordinates.high, reach)
    x = low + np.array(fractions) * (high - low)
    theta = coordinates.values(x)
    matrix = np.eye(4)
    matrix[np.tril_indices(4, -1)] = theta[6:]
    assert (np.diff(theta[:3]) > 0).all()
    assert theta[3:6].min() > 0 and theta[3:6].sum() < 1
    assert np.linalg.eigvalsh(matrix, "L")[0] > 0
    np.testing.assert_allclose(coordinates.of(theta), x, atol=1e-6)
    slopes = [(coordinates.values(x + step) - coordinates.values(x - step)) / 2e-6 for step in 1e-6 * np.eye(12)]
    np.testing.assert_allclose(coordinates.jacobian(x), np.transpose(slopes), atol=1e-7)


@pytest.mark.parametrize("first", [{}, {"start": 0.3, "fixed": True}, {"start": 0.3, "low": 0}])
def test_second_derivatives_pass_through_the_charts(first):
    coordinates, random = tied(**first), np.random.default_rng(1)
    slope, root = random.normal(size=16), random.normal(size=(16, 16))
    x = coordinates.of(coordinates.initial) + 0.1

    def gradient(at):  # of a quadratic in the inputs
        return coordinates.chained(at, slope + root @ root.T @ coordinates.inputs(at))

    expected = [(gradient(x + step) - gradient(x - step)) / 2e-6 for step in 1e-6 * np.eye(12)]
    found = coordinates.chained_hessian(x, slope + root @ root.T @ coordinates.inputs(x), root @ root.T)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_singular_correlation_matrix_is_an_ordinary_point():
    coordinates = tied()
    x = coordinates.of(coordinates.initial)
    before, at, after = (coordinates.values(np.where(np.arange(12) == 6, plane, x))[6] for plane in (0.9, 1, 1 / 0.9))
    assert at == 1 and before == pytest.approx(after) and np.isinf(coordinates.high[6])


def partly_fixed(fixed):
    """A 4 by 4 matrix, whose entries are numbered row by row."""
    held = {k: {"start": value, "fixed": True} for k, value in fixed.items()}
    items = [parameter(f"c{k}", default=0.5, low=-1, high=1, **held.get(k, {})) for k in range(6)]
    return Coordinates(Parameters(items, [Correlation((0, 1, 2, 3), tuple(range(6)))]))


@pytest.mark.parametrize(
    "fixed", [{0: 0.9}, {2: -0.8, 5: 0.3}, {1: 0, 2: 0, 3: 0, 4: 0}, {4: 0, 5: 0}, {2: 0.2, 4: -0.5, 5: 0.6}]
)
def test_beside_fixed_correlations_every_position_is_a_valid_matrix(fixed):
    coordinates, random = partly_fixed(fixed), np.random.default_rng(1)
    start, below = coordinates.of(coordinates.initial), np.tril_indices(4, -1)
    for reach in (0, 0.3, 1, 3):
        x = start + reach * random.normal(size=6) * coordinates.free
        values, factor = coordinates.values(x), np.tril(coordinates.inputs(x)[coordinates.factors[0]])
        assert {k: values[k] for k in fixed} == fixed
        np.testing.assert_allclose((factor @ factor.T)[below], values, atol=1e-12)
        np.testing.assert_allclose((factor @ factor.T).diagonal(), 1)
        np.testing.assert_allclose(coordinates.values(coordinates.of(values)), values, atol=1e-9)
        slopes = [(coordinates.values(x + step) - coordinates.values(x - step)) / 2e-6 for step in 1e-6 * np.eye(6)]
        np.testing.assert_allclose(coordinates.jacobian(x), np.transpose(slopes), atol=1e-6)


def test_fixed_correlations_that_limit_the_others_leave_them_their_own_coordinates():
    coordinates = partly_fixed({1: 0.7, 2: 0.7})
    assert coordinates.allows(coordinates.of(coordinates.initial))
    assert not coordinates.allows(np.array([-0.5, 0.7, 0.7, 0, 0, 0]))


def test_correlations_beside_a_bounded_one_are_their_own_coordinates_and_are_guarded():
    coordinates = tied(start=0.9, low=0.5)
    theta = coordinates.initial.copy()
    theta[7:9] = 0.8, 0.8
    np.testing.assert_array_equal(coordinates.of(theta)[6:], theta[6:])
    assert coordinates.allows(theta)
    theta[8] = -0.8
    assert not coordinates.allows(theta)
