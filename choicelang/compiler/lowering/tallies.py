"""`counts` and `shares`: how much of each task went to each alternative."""

from choicelang.compiler.graph.algebra import both, equal, less, maximum, missing, negation, total, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import ONE, TASK, Node, array
from choicelang.compiler.lowering.dataset import at_level, first_where, settled, value_at
from choicelang.compiler.lowering.demands import column_at
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.models.situation import Situation
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error

ROUNDING = 1e-9  # of a sum, relative to its total


def read_tally(expressions: Expressions, block: syntax.Choice, situation: Situation, asked: Node) -> Node:
    """The amount for each slot of each task. The outside alternative has the rest, and shares then sum to 1."""
    data, alternatives, name = expressions.data, situation.alternatives, block.columns[0]
    assert block.tally
    written = expressions.known(name, f"`{block.tally.text}`", Context().over(alternatives))
    inside = both(asked, alternatives.among(alternatives.inside))
    expressions.require(written, name.span, both(inside, situation.available))
    given = both(inside, negation(missing(written)))
    amounts = where(both(given, data.present), written, 0)
    if (at := first_where(data, less(amounts, 0))) is not None:
        place = data.place(at, column_at(written, at))
        message = f"`{block.tally.text}` cannot be negative, but this is {value_at(data, amounts, at):g} at {place}"
        raise error("bad-tally", name.span, message, "mend it, or drop such tasks with `keep`")
    axes = (TASK, alternatives.axis)
    if alternatives.outside is not None:
        rest = _rest(expressions, block, total(alternatives.axis, amounts), asked)
        amounts = where(both(asked, alternatives.among([alternatives.outside])), rest, amounts)
    amounts = array(evaluate(amounts, data.panel, axes), axes)
    if block.tally.text == "counts":
        return amounts
    whole = total(alternatives.axis, amounts)
    if (at := first_where(data, both(asked, equal(whole, 0)))) is not None:
        message = f"the task at {data.place(at)} has nothing in `{name.text}` to share out"
        raise error("bad-tally", name.span, message, "drop such tasks with `keep`")
    return settled(data, where(asked, amounts / whole, 0))


def market_size(expressions: Expressions, block: syntax.Choice, asked: Node) -> Node:
    """The `total` of each task of a block that has an outside alternative. That of shares is 1 unless it is given."""
    if not block.total:
        return ONE
    size = at_level(expressions.data, expressions.known(block.total, "`total`"), TASK, block.total.span, "`total`")
    return expressions.require(size, block.total.span, asked)


def _rest(expressions: Expressions, block: syntax.Choice, taken: Node, asked: Node) -> Node:
    """What is left of each task's total for the outside alternative."""
    data, size = expressions.data, market_size(expressions, block, asked)
    assert block.tally and block.outside
    if (at := first_where(data, both(asked, less(size * (1 + ROUNDING), taken)))) is not None:
        found, limit = (value_at(data, amount, at) for amount in (taken, size))
        message = f"the {block.tally.text} of the task at {data.place(at)} add up to {found:g}, out of only {limit:g}"
        fix = f"say what they are out of, as in `outside {block.outside.span.text} (total = 100)`"
        raise error(
            "bad-tally", (block.total or block.outside).span, message, "mend them or `total`" if block.total else fix
        )
    return maximum(size - taken, 0)
