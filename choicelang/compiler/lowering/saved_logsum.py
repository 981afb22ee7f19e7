"""`logsum("FILE.json", COLUMN = EXPRESSION, ...)`: the columns to replace. The data work out the log-sum itself."""

from contextlib import suppress
from dataclasses import replace

from choicelang.compiler.graph.algebra import both
from choicelang.compiler.graph.node import Node, nodes
from choicelang.compiler.lowering.dataset import Replacements
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.dsl import syntax
from choicelang.dsl.definitions import reached
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.dsl.labels import is_number, label_value


def saved_logsum(expressions: Expressions, call: syntax.Call, context: Context) -> Node:
    """The log-sum of a saved fit on this model's rows. It is data."""
    data, model, among = expressions.data, expressions.model, context.alternatives
    as_label = replace(context, as_label=True, marked=frozenset())
    columns: dict[str, Node] = {}
    for argument in call.arguments[1:]:
        if not argument.name or argument.name.text in columns:
            message = "after the file come the columns to replace, each named once"
            raise error("wrong-arguments", argument.value.span, message, "write `COLUMN = EXPRESSION`")
        columns[argument.name.text] = expressions.known(argument.value, "a replaced column", as_label)
    written = {name.casefold() for name in columns}
    columns |= {
        name: node for name, node in _changed(expressions, call, context).items() if name.casefold() not in written
    }
    read = data.columns_read()
    texts = [
        text for node in nodes(*columns.values()) if node in read for text in data.labels(read[node][0], call.span)
    ]
    roots = [*call.arguments[1:], *(one for one in model.statements if isinstance(one, syntax.Scenario))]
    texts += [part.value for part in reached(model, roots) if isinstance(part, syntax.Text)]
    texts += among.labels if among else ()
    cells = both(among.present, among.among(among.inside)) if among else data.present
    if among and not data.slots:
        cells = both(cells, among.among(context.among))
    words = {label_value(text): text for text in texts if not is_number(text)}
    return data.saved_logsum(model, call, Replacements(columns, words, cells, among.axis if among else None))


def _changed(expressions: Expressions, call: syntax.Call, context: Context) -> dict[str, Node]:
    """The columns of the saved fit that a scenario changes. A key of this model's joins is not one that it can."""
    data, model = expressions.data, expressions.model
    if not context.change:
        return {}
    keys = {key.text.casefold() for step in model.tables if isinstance(step, syntax.Join) for key in step.keys}
    found = {}
    for name in data.read_by_saved_fit(model, call):
        for as_label in () if name.casefold() in keys else (False, True):
            with suppress(ChoiceError):  # Text is no number, and a table of alternatives needs an alternative.
                plain = data.column(name, call.span, as_label, context.alternatives)
                if (new := context.change(name, plain, as_label)) is not plain:
                    found[name] = new
    return found
