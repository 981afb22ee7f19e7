"""The numbers in one person's likelihood."""

import math

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import (
    PERSON,
    PLAIN,
    TASK,
    AmountBlock,
    Answer,
    Array,
    Axis,
    Block,
    Node,
    array,
    at_level,
    evaluate,
    exp,
    logsumexp,
    where,
)
from choicelang.analysis.explanation.trees import NOWHERE
from choicelang.analysis.fitted import Fitted
from choicelang.dsl.diagnostics import ChoiceError, error, listed
from choicelang.dsl.labels import label_text
from choicelang.frozen import frozen
from choicelang.runtime.execution.points import Points


@frozen
class WorkedAlternative:
    task: int
    label: str
    utility: Array  # by class, as are all the arrays here
    probability: Array  # of being picked first
    pick: int | None  # its place among the picks


@frozen
class Factor:
    name: str
    task: int | None
    answer: str
    log: Array


class WorkedExample:
    """One person's likelihood, worked through for each class at the draw that adds most to it.

    `log_terms` and `log_weights` are by class and draw. `loglik` comes from the kernel that was fitted.
    """

    def __init__(self, fitted: Fitted, label: object) -> None:
        problem, points, theta = fitted.problem, fitted.points, fitted.result.values
        self.label, self._sample, self._theta = label_text(str(label)), problem.sample, theta
        self._person = person = _position(self.label, list(problem.sample.person_labels))
        self.loglik = float(problem.likelihood.logliks(theta, points)[person])
        self.importance = float(problem.likelihood.importance[person])
        terms = problem.likelihood.trace(theta, points, person, person + 1)[0]
        z, log_weights = _draws(points, person) if points else (np.zeros((len(terms), 1, 0)), np.zeros((len(terms), 1)))
        real = np.flatnonzero(np.isfinite(log_weights[0]))
        self.log_terms, self.log_weights = terms[:, real], log_weights[:, real]
        self.best = self.log_terms.argmax(axis=1)
        chosen = z[np.arange(len(terms)), real[self.best]]

        self._evaluator = Evaluator.at_draws(fitted.model, problem.sample, chosen)
        self._program = program = self._evaluator.program
        self.attends = bool(fitted.model.attended)
        self.centred, self.task_draws = problem.program.centred, bool(program.variables.task.axis)
        drawn = [name for name, variable in fitted.model.randoms.items() if not variable.each]
        once = {name: node for name in drawn if (node := self._once(name))}
        relative = problem.program.weights.relative
        self.task_weights = self._known(relative)  # each task's weight over the person's
        conditional = program.log_conditional(program.blocks, program.answers, relative)
        self.log_shares, self.log_conditional, *values = self._values(
            PERSON, program.log_membership(), conditional, *once.values()
        )
        self.variables = {name: value[0] for name, value in zip(once, values, strict=True)}
        self.log_shares, self.log_conditional = self.log_shares[0], self.log_conditional[0]
        self.options: dict[str, list[WorkedAlternative]] = {}
        self.amounts = {block.name for block in program.amount_blocks}
        self.factors = [factor for block in program.blocks for factor in self._choices(block)]
        self.factors += [factor for answer in program.answers for factor in self._answers(answer)]

    def _once(self, name: str) -> Node | None:
        """A variable that has one value for the person."""
        try:
            node = self._program.variables.value(name, PLAIN)
        except ChoiceError:  # its arguments differ by alternative
            return None
        return node if set(node.axes) <= {PERSON, self._program.classes} else None

    def _choices(self, block: Block) -> list[Factor]:
        situation, alternatives = block.situation(), block.alternatives
        logs, utilities, probabilities = self._values(
            TASK,
            self._log_mean(where(block.asked, block.log_probability(), 0)),
            self._evaluator.over_task_draws(
                situation.utility + array(np.zeros(alternatives.axis.size), (alternatives.axis,))
            ),
            self._evaluator.over_task_draws(
                exp(block.log_shares()) if isinstance(block, AmountBlock) else block.probabilities(situation)
            ),
        )
        asked, index, available = (
            self._known(n, alternatives.axis) for n in (block.asked, alternatives.index, situation.available)
        )
        picks = np.stack([self._known(pick) for pick in block.picks], axis=1)
        is_spread = bool(block.statement.tally) or block.statement.has_amounts
        chosen = self._known(block.amounts if isinstance(block, AmountBlock) else block.chosen, alternatives.axis)
        orders = self._known(block.orders)
        factors, options = [], self.options.setdefault(block.name, [])
        for task in np.flatnonzero(asked[:, 0]).tolist():
            slots = [int(slot) for slot in picks[task] if not math.isnan(slot)]
            labels = {
                slot: alternatives.labels[int(index[task, slot])] for slot in np.flatnonzero(available[task]).tolist()
            }
            given = ", ".join(labels[slot] for slot in slots if slot in labels)
            given += f" (one of {orders[task]:.0f} tied orders)" * bool(orders[task] > 1)
            if is_spread:
                slots = np.flatnonzero(chosen[task]).tolist()
                given = ", ".join(f"{chosen[task, slot]:.4g} x {labels[slot]}" for slot in slots)
            for slot, label in labels.items():
                place = None if slot not in slots else 0 if is_spread else slots.index(slot)
                options.append(
                    WorkedAlternative(task + 1, label, utilities[task, :, slot], probabilities[task, :, slot], place)
                )
            factors.append(Factor(block.name, task + 1, given, logs[task]))
        return factors

    def _answers(self, answer: Answer) -> list[Factor]:
        body, mask = answer.log_probability()
        (logs,) = self._values(answer.level, self._log_mean(where(mask, body, 0)))
        statement, expressions = answer.statement, self._program.expressions
        ends = [expressions.node(end) for end in (statement.low, statement.high) if end] or [answer.observed()]
        given = np.stack([self._known(end) for end in ends], axis=1)
        factors = []
        for at in np.flatnonzero(self._known(mask)[: len(logs)]).tolist():
            shown = answer.levels[int(given[at, 0])] if answer.levels else " to ".join(f"{x:g}" for x in given[at])
            factors.append(Factor(answer.name, at + 1 if answer.level is TASK else None, shown, logs[at]))
        return factors

    def _log_mean(self, node: Node) -> Node:
        inner = self._program.variables.task
        return logsumexp(inner.axis, inner.log_weight + node) if inner.axis and inner.axis in node.axes else node

    def _known(self, node: Node, *further: Axis) -> Array:
        """For each of the person's tasks."""
        node = at_level(self._sample, node, TASK, NOWHERE, "an answer", further)
        return evaluate(node, self._sample.panel, (TASK, *further))[self._rows(TASK)]

    def _rows(self, level: Axis) -> slice:
        at = self._person
        return slice(at, at + 1) if level is PERSON else slice(*self._sample.panel.starts[at : at + 2])

    def _values(self, level: Axis, *roots: Node) -> list[Array]:
        """Each as [task or person, class, any other axis]."""
        return [values[self._rows(level)] for values in self._evaluator.by_class(roots, self._theta, level)]


def _position(label: str, labels: list[str]) -> int:
    if label not in labels:
        fix = f"the labels are {listed(labels)}"
        raise error("unknown-person", None, f"nobody in the sample has the label `{label}`", fix)
    return labels.index(label)


def _draws(points: Points, person: int) -> tuple[Array, Array]:
    """A person's standard normal draws [class, draw, dimension], and their log weights."""
    pool = points.pool[points.first[person] :][: points.blocks[person]]
    pool = pool.swapaxes(1, 2).reshape(-1, pool.shape[1])
    log_weights = pool[:, -1] + points.log_scale[person, :, None]
    if points.centre is None or points.factor is None:
        return np.broadcast_to(pool[:, :-1], (len(log_weights), *pool[:, :-1].shape)), log_weights
    z = points.centre[person, :, None] + pool[:, :-1] @ points.factor[person].mT
    return z, log_weights - (z * z).sum(axis=2) / 2
