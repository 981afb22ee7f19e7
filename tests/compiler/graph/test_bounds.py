"""Interval arithmetic, against the values themselves."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from choicelang.compiler.graph import algebra
from choicelang.compiler.graph.bounds import FALSE, TRUE, bounds, taken_branch
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Axis, array, constant, make

PANEL = Panel(np.array([0, 1, 3]))
SLOT = Axis("slot", 2)
NUMBERS = st.sampled_from([0, 0, 1, 1, 2, -1, 0.1, -7.5, 700, 1e200, np.inf, -np.inf, np.nan])


@st.composite
def leaves(draw):
    axes = draw(st.sampled_from([(), (SLOT,), (PERSON,), (TASK,), (TASK, SLOT)]))
    if not axes:
        return constant(draw(NUMBERS))
    few = st.sampled_from(draw(st.lists(NUMBERS, min_size=1, max_size=2)))
    return array(np.resize(draw(st.lists(few, min_size=6, max_size=6)), PANEL.shape(axes)), axes)


def operations(parts):
    def applying(names, count):
        return st.builds(make, st.sampled_from(names), st.tuples(*[parts] * count))

    return st.one_of(
        applying(["exp", "log", "sqrt", "missing", "floor"], 1),
        applying(["add", "multiply", "divide", "less", "at_most", "equal", "power"], 2),
        applying(["where", "add"], 3),
        st.builds(algebra.total, st.sampled_from([SLOT, TASK]), parts, parts),
        st.builds(algebra.total, st.just(SLOT), parts),
    )


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.recursive(leaves(), operations, max_leaves=6))
def test_known_bounds_hold_every_value(node):
    values = evaluate(node, PANEL)
    found = bounds(node)
    assert not found.are_known or ((found.low <= values) & (values <= found.high)).all()
    np.testing.assert_array_equal(evaluate(taken_branch(node), PANEL), values)


def test_clean_data_are_proven_so():
    price = array([[1, 2], [3, 4], [5, 6]], (TASK, SLOT))
    term = algebra.total(SLOT, algebra.log(price) / price)
    assert bounds(term).are_finite and bounds(algebra.missing(term)) == FALSE
    assert bounds(algebra.less(0, price)) == TRUE
    assert taken_branch(algebra.where(algebra.missing(price), 0, price)) is price
    assert not bounds(algebra.log(price - 1)).are_known


def test_a_matrix_product_is_the_sum_of_products():
    rng = np.random.default_rng(1)
    inner, outer = Axis("inner", 4), Axis("outer", 5)
    data, matrix = rng.normal(size=(3, 2, 4)), rng.normal(size=(4, 5))
    product = algebra.dot(inner, array(matrix, (inner, outer)), array(data, (TASK, SLOT, inner)))
    np.testing.assert_allclose(evaluate(product, PANEL), data @ matrix)
