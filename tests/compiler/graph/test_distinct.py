"""Crossed data, worked through by kinds of task and in pieces, against the whole array."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from choicelang.compiler.graph import distinct
from choicelang.compiler.graph.algebra import element, less, log, logsumexp, total
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import GROUP_RANK, PERSON, TASK, Axis, array


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(1, 3), min_size=1, max_size=30), st.sampled_from([1, 3, 10**6]), st.sampled_from([7, 20_000])
)
@example([1] * 30, 10**6, 7)
def test_any_way_through_gives_the_whole_arrays_figures(lengths, incomes, count):
    random, panel = np.random.default_rng(len(lengths)), Panel(np.append(0, np.cumsum(lengths)))
    zones, origins = Axis("alternative", count, large=True), Axis("group", 4, rank=GROUP_RANK)
    matrix, income = random.uniform(1, 2, (4, count)), random.integers(1, incomes + 1, panel.n_persons) / incomes
    home, went = random.integers(0, 4, panel.n_tasks), random.integers(0, count, panel.n_tasks)
    node = log(element(array(matrix, (origins, zones)), origins, array(home, (TASK,)))) * array(income, (PERSON,))
    whole, weights = np.log(matrix[home]) * income[panel.owners, None], random.random((2, panel.n_tasks))

    np.testing.assert_allclose(evaluate(node, panel), whole)
    np.testing.assert_allclose(evaluate(logsumexp(zones, node), panel), np.logaddexp.reduce(whole, axis=1))
    np.testing.assert_allclose(
        evaluate(total(TASK, total(zones, node)), panel), np.bincount(panel.owners, whole.sum(1))
    )
    np.testing.assert_allclose(
        evaluate(element(node, zones, array(went, (TASK,))), panel), whole[range(len(went)), went]
    )
    np.testing.assert_allclose(distinct.weighted_totals(node, panel, weights, zones), weights @ whole)
    np.testing.assert_allclose(distinct.for_each_task(lambda rows: rows[:, 0], node, panel, zones), whole[:, 0])
    np.testing.assert_array_equal(distinct.values_taken(node, panel), np.unique(whole))
    limit = np.quantile(whole, 0.97) - 1e-9
    first = distinct.first_true(less(limit, node), panel)
    assert [first[TASK], first[zones]] == np.argwhere(whole > limit)[0].tolist()
