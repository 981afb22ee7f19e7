"""A choice block's alternatives, and which of them each task chose."""

from collections.abc import Collection, Sequence

import numpy as np

from choicelang.compiler.graph.algebra import both, equal, missing, negation, position, recode, where
from choicelang.compiler.graph.interpreter import evaluate, unrepeated
from choicelang.compiler.graph.node import ONE, TASK, Axis, Node, array
from choicelang.compiler.lowering.dataset import Purpose, at_level, first_column, first_where, settled
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.lowering.generic import specific_part
from choicelang.compiler.lowering.joined import joined_labels, joins_of
from choicelang.compiler.models.rules import Rule
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.checker import repeats
from choicelang.dsl.diagnostics import ChoiceError, did_you_mean, error, listed
from choicelang.dsl.labels import label_text, label_value
from choicelang.dsl.quoting import quoted_label

MOST_COPIED = 32  # alternatives whose joined columns are copied to every task, which is faster than looking them up


def find_alternatives(expressions: Expressions, block: syntax.Choice, rule: Rule, asked: Node) -> Alternatives:
    """The block's alternatives, and which of them each slot of each task holds."""
    data, model = expressions.data, expressions.model
    items = [item for line in block.body if isinstance(line, syntax.AlternativesLine) for item in line.items]
    codes = [item.code or item.label for item in items]
    refuse_repeats([item.label for item in items], "the alternative")
    refuse_repeats(codes, "the code")
    labels = tuple(label_text(item.label.text) for item in items)
    if not labels and model.long:
        role = model.roles["alternative"]
        labels = tuple(data.remember("alternatives", lambda: list(data.labels(role.text, role.span))))
    elif not labels and (joined := joined_labels(expressions, block)):
        labels = tuple(data.remember(f"alternatives of {block.columns[0].text}", lambda: joined))
        labels += _newly_joined(expressions, block, rule, joined, labels)
    outside = None
    if block.outside:
        _check_outside(block, block.outside, rule)
        labels = tuple(dict.fromkeys([*labels, label_text(block.outside.text)]))
        outside = labels.index(label_text(block.outside.text))
    if len(labels) < 2:
        fix = "list them, as in `alternatives bus, car` or `alternatives bus = 1, car = 2`"
        if not data.slots:
            fix += "; if the data have a row for each alternative, add `task COLUMN` and `alternative COLUMN`"
        raise error("too-few-alternatives", block.span, "a choice needs at least two alternatives", fix)
    spellings = {label_value(label): at for at, label in enumerate(labels)}
    spellings |= {label_value(code.text): at for at, code in enumerate(codes)}
    if not data.slots:
        axis = Axis("alternative", len(labels), large=len(labels) > MOST_COPIED and bool(joins_of(expressions, block)))
        return Alternatives(labels, spellings, axis, position(axis), positional=True, outside=outside)
    role = model.roles["alternative"]
    offered = both(asked, data.present)
    if data.purpose is Purpose.FORECAST:
        for label in _new_labels(expressions, block, rule, labels, spellings, offered):
            spellings[label_value(label)] = len(labels)
            labels += (label,)
    index = decoded(expressions, role, labels, spellings, offered, offered)
    places = np.nan_to_num(unrepeated(evaluate(index, data.panel, (TASK, data.slots))))
    present = data.present
    if block.outside and outside is not None:  # It takes the last slot, which the sample leaves empty in every task.
        if (at := first_where(data, both(offered, equal(index, outside)))) is not None:
            message = f"`{labels[outside]}` has a row, at {data.place(at)}, but an outside alternative has none"
            raise error("bad-outside", block.outside.span, message, "remove this line, and give it a `utility` line")
        places[:, -1] = outside
        present = settled(data, present + equal(position(data.slots), data.slots.size - 1), ones=True)
    if (places == places[0]).all():
        in_order = np.array_equal(places[0], np.arange(len(labels)))
        return Alternatives(labels, spellings, data.slots, array(places[0], (data.slots,)), present, in_order, outside)
    return Alternatives(labels, spellings, data.slots, array(places, (TASK, data.slots)), present, outside=outside)


def _check_outside(block: syntax.Choice, label: syntax.Word, rule: Rule) -> None:
    """An unmarked task tells of one choice. It does not tell how many chose nothing, or where nothing ranks."""
    if rule.answer not in ("choice", "amounts"):
        message = f"with `{rule.name}` the data must say how `{label.text}` fared, so it cannot be `outside`"
        raise error("bad-outside", label.span, message, "make it an ordinary alternative, with its own row or column")
    if block.has_counts and not block.total:
        message = f"the counts do not say how many chose `{label.text}`"
        fix = f"give the size of the market, as in `outside {label.span.text} (total = households)`"
        raise error("bad-outside", label.span, message, fix)
    if block.total and not block.tally:
        raise error("bad-outside", block.total.span, "only `counts` and `shares` have a `total`", "remove it")


def _newly_joined(
    expressions: Expressions, block: syntax.Choice, rule: Rule, joined: Sequence[str], fitted: Sequence[str]
) -> tuple[str, ...]:
    """The alternatives that a joined table has gained since the fit. They are refused unless the block is generic."""
    known = set(fitted)
    new = tuple(label for label in joined if label not in known)
    if new and (reason := specific_part(expressions.model, block, rule)):
        message = f"a joined table has `{new[0]}`, an alternative that the fit never saw, and {reason}"
        raise error("unknown-choice", block.span, message, "correct its label, or remove its rows")
    return new


def _new_labels(
    expressions: Expressions,
    block: syntax.Choice,
    rule: Rule,
    labels: Sequence[str],
    known: Collection[float],
    offered: Node,
) -> list[str]:
    """The alternatives of new data that the fit never saw. They are refused unless the block is generic."""
    data, role = expressions.data, expressions.model.roles["alternative"]
    codes = data.codes(role.text)
    written = expressions.known(role, "an alternative", Context(as_label=True))
    new = []
    for label in data.labels(role.text, role.span):
        if label_value(label) in known or codes.get(label) in known:
            continue
        if (at := first_where(data, both(offered, equal(written, label_value(label))))) is None:
            continue
        if reason := specific_part(expressions.model, block, rule):
            message = f"`{label}` at {data.place(at)} is an alternative that the fit never saw, and {reason}"
            raise error("unknown-choice", role.span, message, "correct its label, or drop its rows with `keep`")
        if similar := [old for old in labels if old.casefold().split() == label.casefold().split()]:
            message = (
                f"`{label}` at {data.place(at)} and the fit's `{similar[0]}` differ only in letter case or spacing"
            )
            raise error("two-spellings", role.span, message, f"write it as `{similar[0]}`")
        new.append(label)
    return new


def refuse_repeats(words: Sequence[syntax.Word], what: str) -> None:
    if found := next(repeats((syntax.Word(word.span, label_text(word.text)) for word in words), what), None):
        raise ChoiceError(found)


def label_position(alternatives: Alternatives, word: syntax.Word, others: tuple[str, ...] = ()) -> int:
    """The position of the alternative that a word names. `others` are the nests that it could have named."""
    if label_text(word.text) in alternatives.labels:
        return alternatives.labels.index(label_text(word.text))
    fix = did_you_mean(word.text, alternatives.labels + others, f"the alternatives are {listed(alternatives.labels)}")
    raise error("unknown-label", word.span, f"`{word.text}` is not an alternative{' or a nest' * bool(others)}", fix)


def decoded(
    expressions: Expressions,
    name: syntax.Name,
    labels: tuple[str, ...],
    codes: dict[float, int],
    read: Node,
    needed: Node,
) -> Node:
    """The alternatives that a column names wherever it is `read`. It may be blank where it is not `needed`."""
    data = expressions.data
    written = expressions.require(expressions.known(name, "an alternative", Context(as_label=True)), name.span, needed)
    labelled = {label_value(text): codes[code] for text, code in data.codes(name.text).items() if code in codes}
    index = settled(data, recode(written, labelled | codes))
    if (at := first_where(data, both(read, both(negation(missing(written)), missing(index))))) is not None:
        column = first_column(written) or name.text
        cell = data.cell(at, column)
        message = f"`{name.text}` is `{cell}` at {data.place(at)}, which is none of the alternatives {listed(labels)}"
        ways = "add it to `alternatives`, give codes as in `car = 1`, or drop it with `keep`"
        if data.alternative_joins and not expressions.model.has_outside:
            ways = (
                f"if it means that none was chosen, add `outside {quoted_label(cell)}`; otherwise drop it with `keep`"
            )
        fix = did_you_mean(cell, labels, ways)
        raise error("unknown-choice", name.span, message, fix)
    return index


def task_mask(expressions: Expressions, when: syntax.Expression | None, context: Context) -> Node:
    """1 in the tasks that a `when` admits."""
    if not when:
        return ONE
    condition = at_level(expressions.data, expressions.known(when, "`when`", context), TASK, when.span, "`when`")
    return where(expressions.require(condition, when.span), 1, 0)
