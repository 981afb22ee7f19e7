"""Text that the fit never saw, which hand-written dummies such as `colour == "red"` would take for their base."""

from collections.abc import Iterable

import numpy as np

from choicelang.compiler.graph.algebra import at_most, both, missing, recode, where
from choicelang.compiler.graph.node import Node, nodes
from choicelang.compiler.lowering.dataset import first_where
from choicelang.compiler.lowering.expressions import Compared, Expressions
from choicelang.dsl import syntax
from choicelang.dsl.definitions import answer_columns, names_in, overlap, reached
from choicelang.dsl.labels import TEXT, is_number, label_value
from choicelang.dsl.model import ALT, CLASS

COMPARED = "labels compared with text"  # their key in a fit's coding
MOST_LABELS = 1_000  # a column with more holds names or free text, not levels
ANY_NUMBER = "0"  # stands for all the numbers of a column that mixes them with text


def among_seen(expressions: Expressions, written: syntax.Expression, other: syntax.Expression, subject: Node) -> Node:
    """One side of a comparison, missing wherever it holds a label that the fit never saw."""
    data = expressions.data
    if not isinstance(written, syntax.Name) or written.text in (ALT, CLASS) or not subject.known:
        return subject
    if data.fitting:
        _note(expressions, written, other, subject)
        return subject
    if not (labels := (data.recall(COMPARED) or {}).get(written.text)):
        return subject
    seen = recode(subject, dict.fromkeys(map(label_value, labels), 0))
    unseen = both(missing(seen), at_most(TEXT if ANY_NUMBER in labels else -np.inf, subject))
    return subject if first_where(data, unseen) is None else where(unseen, seen, subject)


def record_seen(expressions: Expressions) -> None:
    """Save with the fit the labels of each subject. Those compared with the same text are one attribute."""
    model, compared = expressions.model, expressions.compared
    if not compared:
        return
    exempt = answer_columns(model) | {model.roles[role].text for role in ("person", "task") if role in model.roles}
    seen = {}
    for name, own in compared.items():
        alike = [other for other in compared.values() if other.texts & own.texts]
        labels = {ANY_NUMBER if is_number(text) else text for other in alike for text in other.labels | other.texts}
        reads = {found.text for found in names_in(model, [syntax.Name(model.statements[0].span, name)])}
        if 1 < len(labels) <= MOST_LABELS and not overlap(reads, exempt):
            seen[name] = sorted(labels)
    expressions.data.record(COMPARED, seen)


def _note(expressions: Expressions, written: syntax.Name, other: syntax.Expression, subject: Node) -> None:
    if not (texts := {text.value for text in _texts(expressions, [other])}):
        return
    if written.text in expressions.compared and subject.op == "array":
        expressions.compared[written.text].texts.update(texts)
        return
    data, read = expressions.data, expressions.data.columns_read()
    columns = [read[node][0] for node in nodes(subject) if node in read and read[node][1]]
    own = expressions.compared.setdefault(written.text, Compared(set(), set()))
    own.texts.update(texts)
    own.labels.update(data.labels_across(columns, written.span), (t.value for t in _texts(expressions, [written])))


def _texts(expressions: Expressions, roots: Iterable[syntax.Syntax]) -> list[syntax.Text]:
    return [node for node in reached(expressions.model, roots) if isinstance(node, syntax.Text)]
