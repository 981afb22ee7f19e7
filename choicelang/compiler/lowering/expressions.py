"""From the syntax of an expression to its node."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from choicelang.compiler.graph import algebra
from choicelang.compiler.graph.algebra import lookup, recode, stack, where
from choicelang.compiler.graph.node import ONE, ZERO, Axis, Node, add, constant, make
from choicelang.compiler.lowering.dataset import Dataset
from choicelang.compiler.lowering.demands import demand
from choicelang.compiler.lowering.registry import Index, ParameterFamily, Registry
from choicelang.compiler.lowering.unknown_names import unknown_name
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, Span, error
from choicelang.dsl.labels import TEXT, label_value
from choicelang.dsl.model import ALT, CLASS, CheckedModel
from choicelang.frozen import frozen

if TYPE_CHECKING:
    from choicelang.compiler.lowering.choices import Block

Value = Node | tuple[Node, ...]
Change = Callable[[str, Node, bool], Node]  # a column's name and node, and whether it is read as a label


@frozen
class Context:
    """Where an expression is used."""

    alternatives: Alternatives | None = None
    among: tuple[int, ...] = ()  # the alternatives for which it is evaluated
    change: Change | None = None  # alters columns as they are read, for scenarios and elasticities
    as_label: bool = False  # it is being compared, so it may be text
    marked: frozenset[str] = frozenset()  # names whose values are wrapped in a `stop_gradient` node, to be found again
    inside: str = ""  # the `let` being defined
    levels: tuple[tuple[str, str], ...] = ()  # indexes that are held at one label, in place of the row's own
    only_slot: int | None = None  # log-sums are taken as if this were the one alternative on offer

    def at_levels(self, levels: Mapping[str, str]) -> "Context":
        return replace(self, levels=tuple({**dict(self.levels), **levels}.items()))

    def over(self, alternatives: Alternatives, among: tuple[int, ...] | None = None) -> "Context":
        return replace(self, alternatives=alternatives, among=alternatives.inside if among is None else among)


class Compared(NamedTuple):
    """What a subject such as `colour` holds in the data, and the texts that the model compares it with."""

    labels: set[str]
    texts: set[str]


class Positive(NamedTuple):
    """A value that must be positive wherever `mask` holds, and what to say where it is not."""

    node: Node
    mask: Node
    span: Span
    problem: str


PLAIN = Context()
MARK = "marked"


def attendance_marker(name: str) -> Node:
    """A factor of 1 beside a name under `attend`, by which `attendance.py` finds it again."""
    return make("stop_gradient", (ONE,), f"attends to {name}")


class Expressions:
    """Lowers expressions to nodes, and notes what the likelihood needs of them.

    This resolves names. `operations.py` and `functions.py` supply the rest, and `variable` the random variables.
    """

    def __init__(self, model: CheckedModel, data: Dataset, registry: Registry) -> None:
        self.model, self.data, self.registry = model, data, registry
        self.spans: dict[Node, Span] = {}
        self.positive: list[Node] = []  # what must not start at zero
        self.requirements: list[Positive] = []
        self.needed: list[tuple[Node, Node]] = []  # each value that is used, and the mask under which it is
        self.compared: dict[str, Compared] = {}
        self.gaps: list[Node] = []  # between the sides of each `<`, `max` and the like
        self.variable: Callable[[str, Context], Node] | None = None
        self.random_families: dict[str, ParameterFamily] = {}  # the levels of each `random ... per`
        self.level_terms: dict[Node, str] = {}  # each variable of those times its dummy, with its name
        self.task_draws: Axis | None = None  # the points of variables drawn in each task, if there are any
        self.task_log_weight = ZERO  # of those points
        self.splines: dict[syntax.Call, Callable[[Context], Node]] = {}
        self.blocks: Sequence[Block] = ()  # once they are all declared
        self.calls: dict[tuple[syntax.Call, Context], Value] = {}  # of the functions that are costly to lower
        self._named: dict[tuple[str, Context], Value] = {}

    def value(self, expression: syntax.Expression, context: Context = PLAIN) -> Value:
        from choicelang.compiler.lowering.functions import call
        from choicelang.compiler.lowering.operations import operate

        found: Value
        match expression:
            case syntax.Number(value=number):
                return constant(number)
            case syntax.Text(value=text):
                if not context.as_label:
                    fix = f"compare it with a column, as in `column == {expression.span.text}`, or drop the quotes"
                    raise error("text-as-number", expression.span, "text cannot be used as a number", fix)
                return constant(label_value(text))
            case syntax.Items(items=items):
                return tuple(self.node(item, context) for item in items)
            case syntax.Name():
                found = self._name(expression, context)
                if expression.text in self.model.attended and expression.text != context.inside:
                    found = self._attended(expression.text, found)
                if expression.text in context.marked - {context.inside} and not context.as_label:
                    found = make("stop_gradient", (found,), MARK) if isinstance(found, Node) else found
            case syntax.Operation():
                found = operate(self, expression, context)
            case syntax.Call():
                found = call(self, expression, context)
        if isinstance(found, Node):
            self.spans.setdefault(found, expression.span)
        return found

    def node(self, expression: syntax.Expression, context: Context = PLAIN) -> Node:
        if not isinstance(found := self.value(expression, context), Node):
            raise error("list-as-number", expression.span, "this is a list, but a single value is needed here")
        return found

    def items(self, expression: syntax.Expression, context: Context = PLAIN) -> tuple[Node, ...]:
        if isinstance(found := self.value(expression, context), Node):
            raise error("list-needed", expression.span, "a list is needed here", "write it as `[1, 3]` or `1..5`")
        return found

    def known(self, expression: syntax.Expression, what: str, context: Context = PLAIN) -> Node:
        """Lower an expression that may depend on data alone. `what` names it in the error otherwise."""
        if not (node := self.node(expression, context)).known:
            raise error("not-data", expression.span, f"{what} can depend on data, but not on anything estimated")
        return node

    def number(self, expression: syntax.Expression) -> float:
        """The value of an expression that must be a plain number."""
        if (node := self.node(expression)).op != "constant":
            raise error("not-a-number", expression.span, "a plain number is needed here")
        return node.detail

    def require(self, node: Node, span: Span, mask: Node = ONE) -> Node:
        """Refuse a missing or undefined value of `node` wherever `mask` holds."""
        self.needed.append((node, mask))
        demand(self.data, node, mask, self.spans, span)
        return node

    def column(self, name: str, span: Span, context: Context = PLAIN) -> Node:
        if not self.data.has(name):
            raise unknown_name(self.model, self.data, self.registry.families, name, span)
        node = self.data.column(name, span, context.as_label, context.alternatives)
        if (among := context.alternatives) and among.outside in context.among and among.axis in node.axes:
            message = f"the outside alternative has no attributes, and `{name}` differs between a task's alternatives"
            raise error("bad-outside", span, message, "give it a constant, or columns of the person or the task")
        return context.change(name, node, context.as_label) if context.change else node

    def parameter(self, name: str, span: Span, context: Context = PLAIN) -> Node:
        return self._read(self.registry.families[name], {}, span, context)

    def _name(self, name: syntax.Name, context: Context) -> Value:
        levels = dict(context.levels)
        if name.text in levels and name.text != "alternative":
            return self.node(_label(levels[name.text], name.span), context)
        if ALT in name.text or CLASS in name.text:
            return self._template(name, context)
        text, model = name.text, self.model
        definition = model.lets.get(text) if text != context.inside else None
        if not self.registry.closed and not definition and (text in model.declared or self.registry.find(name)):
            raise error("not-data", name.span, f"`{text}` is estimated, but only data and numbers can be used here")
        if found := self.registry.find(name):
            return self._read(*found, name.span, context)
        if name.labels and (definition or text in model.derived or text in model.randoms):
            from choicelang.compiler.lowering.family_levels import named_levels

            return self._name(replace(name, labels=()), context.at_levels(named_levels(self, name)))
        if name.labels:
            raise error("unknown-label", name.span, f"`{name.span.text}` is not an entry of any parameter")
        if text in model.thresholds:
            raise error("threshold-outside-screen", name.span, f"the threshold `{text}` can only end a `screen` line")
        definition = definition or model.derived.get(text)
        if not definition and text not in model.randoms:
            return self.column(text, name.span, context)
        context = replace(context, inside=text, as_label=context.as_label and bool(definition))
        if (text, context) not in self._named:
            assert definition or self.variable
            self._named[text, context] = (
                self.variable(text, context)
                if self.variable and not definition
                else self.value(definition.value, context)  # type: ignore[union-attr]
            )
        return self._named[text, context]

    def _attended(self, name: str, value: Value) -> Node:
        if not isinstance(value, Node) or value.known:
            message = f"`{name}` holds nothing estimated, so it is no coefficient that a person could ignore"
            raise error("bad-attend", self.model.attended[name].span, message, "name the attribute's coefficient")
        return value * attendance_marker(name)

    def _template(self, name: syntax.Name, context: Context) -> Node:
        """Lower a name that holds `{alt}` or `{class}`, once for each label."""

        def filled(placeholder: str, label: str, narrowed: Context) -> Node:
            if name.text == placeholder:
                return self.node(_label(label, name.span), narrowed)
            if ALT in label or CLASS in label:
                raise error("placeholder-in-label", name.span, f"the label `{label}` holds a placeholder", "rename it")
            return self.node(replace(name, text=name.text.replace(placeholder, label)), narrowed)

        if CLASS in name.text:
            if not self.registry.classes:
                raise error("no-classes", name.span, "`{class}` needs classes", "add a line such as `classes 2`")
            return by_class(self.registry.classes, [filled(CLASS, label, context) for label in self.model.classes])
        if held := dict(context.levels).get("alternative"):
            return filled(ALT, held, context)
        if not (alternatives := context.alternatives):
            if name.text == ALT and self.model.long:
                return self.column(self.model.roles["alternative"].text, name.span, context)
            raise _no_alternative("`{alt}`", name.span)
        each = {at: filled(ALT, alternatives.labels[at], replace(context, among=(at,))) for at in context.among}
        return by_alternative(alternatives, each)

    def _read(self, family: ParameterFamily, pinned: dict[int, int], span: Span, context: Context) -> Node:
        return self.registry.read(family, pinned, lambda index: self.current(index, family.pattern.name, span, context))

    def current(self, index: Index, owner: str, span: Span, context: Context) -> Node:
        """The position of the current alternative or row along an index."""
        if (held := dict(context.levels).get(index.name)) is not None:
            if held not in index.labels:
                raise error("unknown-label", span, f"`{owner}` has no entry for `{held}`")
            return constant(index.labels.index(held))
        if index.name != "alternative":
            labels = self.node(syntax.Name(span, index.name), replace(context, as_label=True))
            if not labels.known:
                raise error("not-data", span, f"`per {index.name}` needs data, not anything estimated")
            return recode(labels, {label_value(label): at for at, label in enumerate(index.labels)})
        if not (alternatives := context.alternatives):
            raise _no_alternative(f"`{owner}` has an entry for each alternative, and so", span)
        places = {label: at for at, label in enumerate(index.labels)}
        if all(label in places for label in alternatives.labels):
            return lookup(alternatives.index, [places[label] for label in alternatives.labels])
        known = {float(at): places[label] for at, label in enumerate(alternatives.labels) if label in places}
        return (
            recode(alternatives.index, known)
            if known
            else lookup(alternatives.index, [math.nan] * len(alternatives.labels))
        )


def by_alternative(alternatives: Alternatives, each: dict[int, Node]) -> Node:
    """One node that is `each[at]` for alternative `at`, and zero for any other."""
    if all(node.op == "constant" for node in each.values()):
        return lookup(alternatives.index, [each.get(at, ZERO).detail for at in alternatives.everyone])
    if alternatives.positional and all(node.known and alternatives.axis not in node.axes for node in each.values()):
        return stack(alternatives.axis, [each.get(at, ZERO) for at in alternatives.everyone])
    return add(*(where(algebra.equal(alternatives.index, at), node, 0) for at, node in each.items()))


def by_class(classes: Axis, each: list[Node]) -> Node:
    """One node that is `each[at]` in class `at`. They may vary by class already, as adaptive draws do."""
    if all(classes not in node.axes for node in each):
        return stack(classes, each)
    return add(*(where(algebra.equal(algebra.position(classes), at), node, 0) for at, node in enumerate(each)))


def _label(label: str, span: Span) -> syntax.Expression:
    value = label_value(label)
    return syntax.Number(span, value) if abs(value) < TEXT else syntax.Text(span, label)


def _no_alternative(subject: str, span: Span) -> ChoiceError:
    message = f"{subject} has a meaning only where there is a current alternative"
    return error("no-alternative", span, message, "use it in a `choice` block, or name the alternative")
