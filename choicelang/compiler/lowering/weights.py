"""How much each person and task counts: `weight` and `frequency`, and the groups that `cluster` makes."""

import numpy as np

from choicelang.compiler.graph.algebra import less
from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import ONE, PERSON, TASK, ZERO, Array, Axis, Node, array
from choicelang.compiler.lowering.dataset import at_level, first_column, first_where
from choicelang.compiler.lowering.expressions import PLAIN, Context, Expressions
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.dsl.model import CheckedModel
from choicelang.frozen import frozen

OVER_ANSWERS = "weights average 1 over answers"  # a key of the coding, which results of format 1 lack
_EACH_TASK_ALONE = "to count tasks one by one, write `cluster` in place of `person`"


@frozen(eq=False)
class Weights:
    """Sampling weights have a mean of 1: over people, or over tasks if they differ between a person's tasks.

    A person's weight is the mean of their tasks'. `relative` is each task's weight over that mean. It multiplies the
    task's log-probability, so that weighting a person's log-likelihood or score weights each task as it should.
    """

    people: Array
    tasks: Array
    frequencies: Array  # of people
    relative: Node = ONE


def read_weights(
    expressions: Expressions, task_answers: Node = ONE, measures: Node = ZERO, repeats: Node = ONE
) -> Weights:
    """Read the weights, and rescale them over those who answer.

    `task_answers` and `measures` count each task's and person's answers, and `repeats` the choices that a task counts.
    """
    model, data, panel = expressions.model, expressions.data, expressions.data.panel
    frequencies = amounts_of(expressions, "frequency", PERSON, _EACH_TASK_ALONE)
    if "weight" not in model.formulas:
        return Weights(np.ones(panel.n_persons), np.broadcast_to(1.0, panel.n_tasks), frequencies)
    if not data.remember(OVER_ANSWERS, lambda: data.fitting):
        task_answers = ONE
    answered = (evaluate(task_answers, panel, (TASK,)) > 0) * evaluate(repeats, panel, (TASK,))
    if not (link := _link_between_tasks(model)):
        tasks = amounts_of(expressions, "weight", TASK)
        if (tasks != tasks[panel.starts[:-1]][panel.owners]).any():
            tasks = _rescaled(tasks, frequencies[panel.owners] * answered, model)
            people = np.add.reduceat(tasks, panel.starts[:-1]) / panel.lengths
            relative = np.divide(tasks, people[panel.owners], out=np.ones_like(tasks), where=people[panel.owners] > 0)
            return Weights(people, tasks, frequencies, array(relative, (TASK,)))
    fix = f"{link} ties a person's tasks into one probability, which can take only one weight: give one for each person"
    people = amounts_of(expressions, "weight", PERSON, fix)
    took_part = np.maximum(np.maximum.reduceat(answered, panel.starts[:-1]), evaluate(measures, panel, (PERSON,)) > 0)
    took_part = took_part > 0 if "person" in model.roles else took_part  # or else each counted choice is a person's
    people = _rescaled(people, frequencies * took_part, model)
    return Weights(people, people[panel.owners], frequencies)


def clusters(expressions: Expressions) -> Integers | None:
    """The number of each person's cluster, if the model names clusters."""
    if not (name := expressions.model.roles.get("cluster")):
        return None
    labels = _values(expressions, name, "`cluster`", PERSON, Context(as_label=True))
    return np.unique(labels, return_inverse=True)[1]


def _rescaled(weights: Array, counts: Array, model: CheckedModel) -> Array:
    if not weights @ counts > 0:
        raise error("bad-weight", model.formulas["weight"].span, "`weight` is zero for everyone who answers")
    return weights / np.average(weights, weights=counts)


def _link_between_tasks(model: CheckedModel) -> str:
    """What makes a person's tasks depend on each other, in words. Nothing if they are independent."""
    for name, variable in model.randoms.items():
        if not variable.each or variable.each.text != "task":
            return f"the random variable `{name}`"
    for answer in model.answers:
        if answer.keyword == "measure":
            return f"the measure `{answer.name.text}`"
    return "`classes`" if model.classes else "`attend`" if model.attended else ""


def amounts_of(expressions: Expressions, keyword: str, level: Axis, fix: str = "") -> Array:
    """The values of `weight` or `frequency` as they are written, for each person or task."""
    data = expressions.data
    if not (formula := expressions.model.formulas.get(keyword)):
        return np.ones(data.panel.shape((level,)))
    node = expressions.known(formula, f"`{keyword}`")
    if (at := first_where(data, less(node, 0))) is not None:
        raise error("bad-weight", formula.span, f"`{keyword}` is negative at {data.place(at, first_column(node))}")
    if not (values := _values(expressions, formula, f"`{keyword}`", level, PLAIN, fix)).any():
        raise error("bad-weight", formula.span, f"`{keyword}` is zero for everyone")
    return values


def _values(
    expressions: Expressions, formula: syntax.Expression, what: str, level: Axis, context: Context, fix: str = ""
) -> Array:
    data, node = expressions.data, expressions.known(formula, what, context)
    if level is TASK and TASK in node.axes:  # blanks beside a person's one weight stand for that weight
        node = _constant_by_person(expressions, node, formula, what) or node
    node = at_level(data, node, level, formula.span, what, fix=fix)
    if not {*node.axes} <= {PERSON, TASK}:
        raise error("varies-within", formula.span, f"{what} cannot depend on the class")
    return np.array(evaluate(expressions.require(node, formula.span), data.panel, (level,)))


def _constant_by_person(expressions: Expressions, node: Node, formula: syntax.Expression, what: str) -> Node | None:
    try:
        return at_level(expressions.data, node, PERSON, formula.span, what)
    except ChoiceError:
        return None
