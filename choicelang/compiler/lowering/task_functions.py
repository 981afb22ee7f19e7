"""`previous`, `split` and `logsum`: functions that read more than one number of the current row."""

import math
from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.algebra import both, element, equal, lookup, position, previous_task, recode, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK, Axis, Node, array, nodes
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.lowering.saved_logsum import saved_logsum
from choicelang.compiler.lowering.summaries import require_people, without_price
from choicelang.dsl import syntax
from choicelang.dsl.arguments import bind_names
from choicelang.dsl.definitions import reached
from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.dsl.labels import TEXT, label_value

MOST_ITEMS = 200  # in one cell that is split
NO_ITEM = -TEXT  # pads a shorter list, and equals no label


def previous(expressions: Expressions, call: syntax.Call, context: Context) -> Node:
    """`x` in the person's previous task. In long layout, it is that of the row of the same alternative."""
    require_people(expressions, call)
    x = expressions.known(bind_names(call, ["x"], ["x"])["x"], "the argument of `previous`", context)
    x = without_price(expressions, x)
    slots = expressions.data.slots
    if not slots or slots not in x.axes:
        return previous_task(x)
    return element(previous_task(x), slots, _previous_slots(expressions, slots))


def _previous_slots(expressions: Expressions, slots: Axis) -> Node:
    """For each row, the slot that its alternative had in the task before. It is missing if it had none."""
    data, role = expressions.data, expressions.model.roles["alternative"]
    cells = where(data.present, data.column(role.text, role.span, as_label=True), math.nan)
    labels, codes = np.unique(evaluate(cells, data.panel, (TASK, slots)), return_inverse=True)
    codes = codes.reshape(-1, slots.size)
    keys = (np.arange(len(codes))[:, None] * len(labels) + codes).ravel()
    order = np.argsort(keys, kind="stable")
    found = order[np.searchsorted(keys[order], keys - len(labels))]
    places = np.where(keys[found] == keys - len(labels), found % slots.size, math.nan)
    return array(places.reshape(codes.shape), (TASK, slots))


def split(expressions: Expressions, call: syntax.Call, context: Context) -> tuple[Node, ...]:
    """The items in each cell, as a list that is as long as the longest."""
    given = bind_names(call, ["x", "separator"], ["x", "separator"])
    written, separator = given["x"], given["separator"]
    if not isinstance(separator, syntax.Text) or not separator.value:
        raise error("wrong-arguments", separator.span, "the separator must be a text in quotes", 'write it as `"|"`')
    x = expressions.known(written, "the text to split", replace(context, as_label=True))
    data, read = expressions.data, expressions.data.columns_read()
    texts = [text for node in nodes(x) if node in read for text in data.labels(read[node][0], written.span)]
    roots = [written, *expressions.model.scenarios.values()]
    texts += [node.value for node in reached(expressions.model, roots) if isinstance(node, syntax.Text)]
    lists = {label_value(text): [item for item in text.split(separator.value) if item.strip()] for text in texts}
    longest = max(map(len, lists.values()), default=0)
    if not lists or longest > MOST_ITEMS:
        message = f"`{written.span.text}` " + (f"has a cell of more than {MOST_ITEMS} items" if lists else "is empty")
        raise error("wrong-arguments", written.span, message, "check the column and the separator")
    cell = recode(x, {value: at for at, value in enumerate(lists)})
    return tuple(
        lookup(cell, [label_value(items[at]) if at < len(items) else NO_ITEM for items in lists.values()])
        for at in range(max(longest, 1))
    )


def logsum(expressions: Expressions, call: syntax.Call, context: Context) -> Node:
    """The expected maximum utility of a choice block in this task. It is missing where the block is not asked."""
    if call.arguments and isinstance(call.arguments[0].value, syntax.Text):
        return saved_logsum(expressions, call, context)
    column = bind_names(call, ["column"], ["column"])["column"]
    if not expressions.registry.closed:
        raise error("not-data", call.span, "a log-sum is estimated, but only data and numbers can be used here")
    names = [block.statement.columns[0].text for block in expressions.blocks]
    blocks = [block for block, name in zip(expressions.blocks, names, strict=True) if name == _text(column)]
    if not blocks:
        fix = did_you_mean(_text(column), names, f"choose from {listed(names)}" if names else "add a `choice` block")
        raise error("unknown-block", column.span, f"no `choice` block explains `{column.span.text}`", fix)
    if _text(column) in _logsums_behind(expressions, _text(column)):
        message = f"the utilities of `{_text(column)}` depend on their own log-sum"
        raise error("cycle", call.span, message, "use it in another block, or in an `outcome`")
    found = array(math.nan, ())
    for block in blocks:  # Blocks with different `when`s may share a column.
        if block.statement.has_amounts:
            raise error(
                "not-for-amounts", call.span, f"a log-sum is that of a single choice, but `{block.name}` holds amounts"
            )
        if not block.rule.inclusive_value:
            message = f"{block.rule.description} does not maximise a utility, and so has no log-sum"
            raise error("no-surplus", call.span, message, "give the block another rule")
        situation = block.situation(Context(change=context.change, marked=context.marked))
        if context.only_slot is not None:
            alone = equal(position(block.alternatives.axis), context.only_slot)
            situation = replace(situation, available=both(situation.available, alone))
        found = where(block.asked, block.inclusive_value(situation), found)
    return found


def _logsums_behind(expressions: Expressions, column: str) -> list[str]:
    """The columns whose log-sums the blocks of this column read, directly or through other blocks."""
    model, found = expressions.model, list[str]()
    waiting = [column]
    while waiting:
        current = waiting.pop()
        blocks = [block for block in model.choices if block.columns[0].text == current]
        for node in reached(model, blocks):
            if isinstance(node, syntax.Call) and node.function.text == "logsum":
                new = [name for name in map(_text, syntax.operands(node)[:1]) if name not in found]
                found += new
                waiting += new
    return found


def _text(column: syntax.Expression) -> str:
    return column.text if isinstance(column, syntax.Name) else ""
