"""`counts` and `shares`: how much of each task went to each alternative."""

from choicelang.compiler.graph.algebra import both, equal, less, missing, negation, total, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK, Node, array
from choicelang.compiler.lowering.dataset import first_where, settled, value_at
from choicelang.compiler.lowering.demands import column_at
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.models.situation import Situation
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error


def read_tally(expressions: Expressions, block: syntax.Choice, situation: Situation, asked: Node) -> Node:
    """The amount for each slot of each task. Shares are rescaled to sum to 1."""
    data, alternatives, name = expressions.data, situation.alternatives, block.columns[0]
    assert block.tally
    written = expressions.known(name, f"`{block.tally.text}`", Context().over(alternatives))
    expressions.require(written, name.span, both(asked, situation.available))
    given = both(asked, negation(missing(written)))
    amounts = where(both(given, data.present), written, 0)
    if (at := first_where(data, less(amounts, 0))) is not None:
        place = data.place(at, column_at(written, at))
        message = f"`{block.tally.text}` cannot be negative, but this is {value_at(data, amounts, at):g} at {place}"
        raise error("bad-tally", name.span, message, "mend it, or drop such tasks with `keep`")
    axes = (TASK, alternatives.axis)
    amounts = array(evaluate(amounts, data.panel, axes), axes)
    if block.tally.text == "counts":
        return amounts
    whole = total(alternatives.axis, amounts)
    if (at := first_where(data, both(asked, equal(whole, 0)))) is not None:
        message = f"the task at {data.place(at)} has nothing in `{name.text}` to share out"
        raise error("bad-tally", name.span, message, "drop such tasks with `keep`")
    return settled(data, where(asked, amounts / whole, 0))
