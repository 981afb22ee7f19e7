"""Sums over the tasks of a choice block, for each of its alternatives."""

from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.distinct import weighted_totals
from choicelang.compiler.graph.interpreter import evaluate, unrepeated
from choicelang.compiler.graph.node import TASK, Array, Node
from choicelang.compiler.lowering.choices import Block


def totals_by_alternative(block: Block, node: Node, weights: Sequence[Array]) -> Array:
    """The sum of a known node times each row of `weights` [total, task], as [total, alternative]."""
    panel, alternatives = block.expressions.data.panel, block.alternatives
    if alternatives.axis.large:
        return weighted_totals(node, panel, weights, alternatives.axis)
    cells = evaluate(node, panel, (TASK, alternatives.axis))
    index = unrepeated(evaluate(alternatives.index, panel, (TASK, alternatives.axis))).astype(np.int64)
    by_slot = (np.einsum("t,ts->s", row, cells) if len(index) == 1 else row[:, None] * cells for row in weights)
    return np.array([np.bincount(index.ravel(), row.ravel(), len(alternatives.labels)) for row in by_slot], float)


def times_chosen(block: Block, weights: Array) -> Array:
    """How often each alternative is chosen first, if each task counts by its weight."""
    panel, alternatives = block.expressions.data.panel, block.alternatives
    if alternatives.index.axes == (alternatives.axis,) and not block.statement.tally and block.rule.answer == "choice":
        slots, asked = (evaluate(x, panel, (TASK,)) for x in (block.picks[0], block.asked))
        by_slot = np.bincount(slots.astype(np.int64), weights * asked, alternatives.axis.size)
        index = evaluate(alternatives.index, panel).astype(np.int64)
        return np.bincount(index, by_slot, len(alternatives.labels)).astype(float)
    return totals_by_alternative(block, block.chosen, [weights])[0]
