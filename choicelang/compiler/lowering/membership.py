"""The probabilities of latent classes."""

from choicelang.compiler.graph.algebra import element, logsumexp, position, stack
from choicelang.compiler.graph.node import PERSON, Axis, Node, nodes, rewrite
from choicelang.compiler.lowering.dataset import at_level
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.compiler.lowering.registry import Index
from choicelang.compiler.models.parameters import Parameter, Role
from choicelang.dsl import syntax


def declare_membership(expressions: Expressions) -> None:
    """Without a `membership` line, declare a constant for each class but the last."""
    model = expressions.model
    if model.classes and "membership" not in model.formulas:
        span = next(statement.span for statement in model.statements if isinstance(statement, syntax.Classes))
        index = Index("class", model.classes, model.classes[-1])
        expressions.registry.declare(Parameter("membership", span, role=Role.MEMBERSHIP), [index])


def membership_index(expressions: Expressions, context: Context = PLAIN) -> Node:
    """Each class's index, over which a logit gives the probabilities."""
    if formula := expressions.model.formulas.get("membership"):
        index = at_level(expressions.data, expressions.node(formula, context), PERSON, formula.span, "`membership`")
        return expressions.require(index, formula.span)
    return expressions.parameter("membership", expressions.registry.families["membership"].pattern.span)


def log_class_probabilities(index: Node, classes: Axis, z: Node) -> Node:
    """The logit over the classes' indexes, which may read the person's draws `z`."""
    if classes not in z.axes or z not in nodes(index):
        return index - logsumexp(classes, index)
    # Each class has points of its own, and the indexes of all its rivals must be taken at those same points.
    rivals = Axis("rival_class", classes.size)
    return index - logsumexp(rivals, _along(index, classes, rivals, z))


def log_mean_over_classes(expressions: Expressions, log_probability: Node) -> Node:
    """The log of a probability's mean over the population's classes. It does not depend on the task's own class."""
    classes = expressions.registry.classes
    assert classes
    index, inner = membership_index(expressions), Axis("chooser_class", classes.size)
    return logsumexp(inner, _along(index - logsumexp(classes, index) + log_probability, classes, inner))


def _along(root: Node, old: Axis, new: Axis, kept: Node | None = None) -> Node:
    """`root` with one axis in place of another, except within `kept`."""

    def moved(node: Node) -> Node | None:
        if node is kept or old not in node.axes:
            return node
        if node.op == "stack" and node.detail is old:
            return stack(new, [rewrite(layer, moved) for layer in node.args])
        return element(node, old, position(new)) if node.known else None

    return rewrite(root, moved)
