"""The labels behind `per NAME`, where NAME is a column, a `let`, or a column for each alternative."""

from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import Node
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.labels import TEXT, label_order, label_text, label_value
from choicelang.dsl.model import ALT


def index_labels(expressions: Expressions, word: syntax.Word, choice_sets: Sequence[Alternatives]) -> list[str]:
    if word.text in expressions.model.lets:
        return _values_of_let(expressions, word, choice_sets)
    data = expressions.data
    names = [word.text.replace(ALT, label) for alternatives in choice_sets for label in alternatives.labels]
    columns = list(filter(data.has, dict.fromkeys(names))) if ALT in word.text else [word.text]
    expressions.column(next(iter(columns or names), word.text), word.span, Context(as_label=True))
    labels = [label for column in columns for label in data.labels(column, word.span)]
    labels = sorted(labels, key=label_order) if len(columns) > 1 else labels
    return list({label_value(label): label for label in labels}.values())  # `YES` and `yes` are one answer


def _values_of_let(expressions: Expressions, word: syntax.Word, choice_sets: Sequence[Alternatives]) -> list[str]:
    """Text is only a number once it is evaluated, so it is looked up among all the text that the `let` can reach."""
    data, lets = expressions.data, expressions.model.lets.values()
    texts = [node.value for let in lets for node in syntax.walk(let) if isinstance(node, syntax.Text)]
    texts += [label for alternatives in choice_sets for label in alternatives.labels]

    def noted(column: str, node: Node, as_label: bool) -> Node:
        texts.extend(data.labels(column, word.span) if as_label else ())
        return node

    plain = Context(change=noted, as_label=True)
    values: set[float] = set()
    for context in [plain.over(alternatives) for alternatives in choice_sets] or [plain]:
        found = np.unique(evaluate(expressions.known(syntax.Name(word.span, word.text), "`per`", context), data.panel))
        values.update(found[~np.isnan(found)].tolist())
    by_value = {label_value(text): text for text in texts}
    labels = (by_value.get(value, repr(value)) if value >= TEXT else repr(value) for value in values)
    return sorted(map(label_text, labels), key=label_order)
