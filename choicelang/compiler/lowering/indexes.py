"""The labels behind `per NAME`: the classes, the alternatives, or the values of a column or a `let`."""

from collections.abc import Sequence

from choicelang.compiler.graph.distinct import values_taken
from choicelang.compiler.graph.node import Node
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.lowering.registry import Index
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.dsl.labels import TEXT, label_order, label_text, label_value
from choicelang.dsl.model import ALT


def index_for(expressions: Expressions, choice_sets: Sequence[Alternatives], word: syntax.Word) -> Index:
    """The index that `per WORD` stands for."""
    model, data = expressions.model, expressions.data
    if word.text == "class":
        if not model.classes:
            raise error("no-classes", word.span, "`per class` needs classes", "add a line such as `classes 2`")
        return Index("class", model.classes)
    if word.text == "alternative":
        if not choice_sets:
            fix = "for an `outcome` in each row, remove any `task` and `alternative` lines, and write `per COLUMN`"
            raise error("no-alternative", word.span, "there are no alternatives without a `choice` block", fix)
        return Index(word.text, tuple(dict.fromkeys(label for one in choice_sets for label in one.labels)))
    labels = data.remember(f"labels of {word.text}", lambda: _labels(expressions, word, choice_sets))
    by_code = {label_text(repr(code)): text for text, code in data.codes(word.text).items()}
    return Index(word.text, tuple(labels), by_code=by_code)


def _labels(expressions: Expressions, word: syntax.Word, choice_sets: Sequence[Alternatives]) -> list[str]:
    if word.text in expressions.model.lets:
        return _values_of_let(expressions, word, choice_sets)
    data = expressions.data
    names = [word.text.replace(ALT, label) for alternatives in choice_sets for label in alternatives.labels]
    columns = list(filter(data.has, dict.fromkeys(names))) if ALT in word.text else [word.text]
    if not data.join_of(word.text):
        expressions.column(next(iter(columns or names), word.text), word.span, Context(as_label=True))
    return data.labels_across(columns, word.span)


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
        node = expressions.known(syntax.Name(word.span, word.text), "`per`", context)
        values.update(values_taken(node, data.panel).tolist())
    by_value = {label_value(text): text for text in texts}
    labels = (by_value.get(value, repr(value)) if value >= TEXT else repr(value) for value in values)
    return sorted(map(label_text, labels), key=label_order)
