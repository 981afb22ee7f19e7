"""Drawing the amounts that everyone consumes, and writing them as a data file would hold them."""

import numpy as np

from choicelang.compiler.graph.algebra import where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK, Array, Node, constant
from choicelang.compiler.lowering.amounts import AmountBlock
from choicelang.compiler.lowering.expressions import Context
from choicelang.dsl.diagnostics import error
from choicelang.dsl.model import ALT
from choicelang.experiments.simulation.population import SimulatedPeople
from choicelang.runtime.execution.demand import ErrorDraws, Goods, demand

LEAST_REST = 1e-12  # of a budget: any less for the outside good would be lost in subtracting the others
TRIED = (0.0, 1.0, 3.0)  # values of a column, by which a `let` shows itself to be a multiple of it


def draw_amounts(population: SimulatedPeople, block: AmountBlock, random: np.random.Generator) -> dict[str, Array]:
    """Draw each task's errors and spend its budget. Columns are [task], or in long layout [task, slot]."""
    situation, axes = block.situation(), (TASK, block.alternatives.axis)
    span, asked = block.statement.columns[0].span, population.values(block.asked, TASK) == 1
    given = situation.arguments
    by_good = (where(situation.available, situation.utility, -np.inf), given["gamma"], given["alpha"], given["price"])
    goods = Goods(
        *(population.values(node, *axes) for node in by_good),
        *(population.values(node, TASK) for node in (given["sigma"], block.budget())),
    )
    fix = "check the true values: `gamma` and `sigma` must be positive, and `alpha` below 1"
    population.refuse(asked & ~goods.is_defined, TASK, span, "there is no best way to spend the budget", fix)
    population.refuse(asked & np.isinf(goods.utility).all(axis=1), TASK, span, "no good is available")
    amounts = np.zeros(goods.utility.shape)
    errors = ErrorDraws.single(random.random(amounts.shape)[asked])
    amounts[asked] = demand([Goods(*(values[asked] for values in goods))], errors, block.outside_slot).amounts[0]
    if (slot := block.outside_slot) is not None:
        amounts[amounts[:, slot] < LEAST_REST * goods.budget] *= 1 - LEAST_REST
    if population.sample.slots:
        name, factor = _column_behind(block, block.alternatives.inside)
        return {name: amounts / factor}
    columns = {at: _column_behind(block, (at,)) for at in block.alternatives.inside}
    return {name: amounts[:, at] / factor for at, (name, factor) in columns.items()}


def _column_behind(block: AmountBlock, goods: tuple[int, ...]) -> tuple[str, float]:
    """The column that holds the amounts of some goods, and its factor in a `let` such as `minutes_{alt} / 60`."""
    expressions, alternatives, written = block.expressions, block.alternatives, block.statement.columns[0]
    name = written.text.replace(ALT, alternatives.labels[goods[0]])
    if name not in expressions.model.lets and written.text not in expressions.model.lets:
        return name, 1.0
    read: set[str] = set()

    def value_at(number: float) -> float:
        def held(column: str, node: Node, as_label: bool) -> Node:
            read.add(column)
            return constant(number)

        node = expressions.known(written, "an amount", Context(change=held).over(alternatives, goods))
        values = evaluate(node, expressions.data.panel, (TASK, alternatives.axis))
        return float(values[0, 0 if expressions.data.slots else goods[0]]) if TASK not in node.axes else np.nan

    values = np.array([value_at(number) for number in TRIED])
    if len(read) != 1 or not values[1] > 0 or not np.allclose(values, values[1] * np.array(TRIED), atol=0):
        message = f"`{name}` is not a multiple of one column, so there is no telling what its columns should hold"
        raise error("cannot-simulate", written.span, message, "simulate from a model that explains a column itself")
    return read.pop(), float(values[1])
