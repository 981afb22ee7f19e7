"""Rewriting a log integrand, with the same value, so that its tasks have few and plain coefficients."""

import numpy as np

from choicelang.compiler.graph.algebra import element, recode
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import CLASS_RANK, DRAW, PERSON, TASK, Axis, Node, array, make, nodes, rewrite
from choicelang.compiler.passes.regrouping import gather_terms
from choicelang.compiler.passes.second_order.coefficients import reads_parameters
from choicelang.compiler.passes.second_order.entries import entry_axes

FEW_ALTERNATIVES = 8


def prepared(root: Node, panel: Panel) -> Node:
    """The graph regrouped, with its attributes in the tasks and its lookups narrow."""
    (regrouped,) = gather_terms(_with_attributes_by_task(root, panel))
    return _with_narrow_lookups(regrouped, panel)


def reads_data(root: Node) -> bool:
    """Whether the form that `prepared` gives a graph depends on the numbers in people's data."""
    return any(map(_is_lookup, nodes(root, enter=lambda node: node.active)))


def _is_lookup(node: Node) -> bool:
    """Whether it is a parameter that a person's or a task's data pick."""
    return node.active and reads_parameters(node) and entry_axes(node.args[1].axes) != node.args[1].axes


def _with_attributes_by_task(root: Node, panel: Panel) -> Node:
    """The graph with the alternatives' data varying by task.

    Where people have one task each, all data are the person's, and a whole choice rule would pass for a coefficient.
    That is left so only without draws and among few alternatives, where the tape is as quick and needs less code.
    """
    ones = array(np.ones(panel.n_tasks), (TASK,))

    def by_task(node: Node) -> Node | None:
        if not node.known:
            return None
        is_attribute = PERSON in node.axes and node.axes[-1].rank > CLASS_RANK
        return node * ones if is_attribute and (DRAW in root.axes or node.axes[-1].size > FEW_ALTERNATIVES) else node

    def within_tasks(node: Node) -> Node | None:
        if node.known:
            return node
        return make(node.op, [rewrite(arg, by_task) for arg in node.args], TASK) if node.detail is TASK else None

    return rewrite(root, within_tasks) if panel.n_persons == panel.n_tasks else root


def _with_narrow_lookups(root: Node, panel: Panel) -> Node:
    """The graph with each parameter that the data look up read from among only those that they ever pick."""

    def narrowed(node: Node) -> Node | None:
        if node.known:
            return node
        if not _is_lookup(node):
            return None
        source, index = node.args
        positions = np.unique(np.nan_to_num(evaluate(index, panel)))
        picked = Axis("picked", len(positions))
        places = recode(index, {value: at for at, value in enumerate(positions.tolist())})
        return element(element(source, node.detail, array(positions, (picked,))), picked, places)

    return rewrite(root, narrowed)
