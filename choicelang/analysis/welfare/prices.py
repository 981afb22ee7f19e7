"""How the `price` enters a block's utilities: the marginal utility of money."""

from functools import cached_property

import numpy as np

from choicelang.analysis.evaluator import PAYMENT
from choicelang.analysis.evaluator.trials import enters, trial
from choicelang.analysis.evaluator.vocabulary import (
    MARK,
    ONE,
    TASK,
    ZERO,
    Block,
    Change,
    Context,
    Node,
    Program,
    array,
    both,
    evaluate,
    less,
    nodes,
    substitute,
    take,
    tangent,
    total,
    where,
)
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import did_you_mean_column, error
from choicelang.dsl.model import ALT
from choicelang.frozen import frozen

SAME_SLOPE = 1e-9  # the relative gap within which two slopes are one


def priced_context(program: Program, change: Change | None = None) -> Context:
    """A context in which the price can be found again in any graph."""
    if not (price := program.model.roles.get("price")):
        return Context(change=change)
    labels = {label for block in program.blocks for label in block.alternatives.labels}
    return Context(change=change, marked=frozenset(price.text.replace(ALT, label) for label in labels or [ALT]))


def unscaled_utility(block: Block, context: Context) -> Node:
    """The scale cancels in any ratio of slopes."""
    return block.lines("utility", ZERO, context.over(block.alternatives))


def priced_blocks(program: Program) -> list["Money"]:
    """The blocks whose utilities change with the price. It is a mistake if nothing can."""
    context, price = priced_context(program), program.model.roles["price"]
    if program.model.has_only_amounts:
        message = "a `price` line is for single choices: `mdcev` values changes in the units of its budget"
        fix = f"remove this line, and give the prices to `mdcev`, as in `price = {price.span.text}`"
        raise error("not-for-amounts", price.span, message, fix)
    blocks = [block for block in program.blocks if not block.statement.has_amounts]
    found = [Money(program, block, unscaled_utility(block, context)) for block in blocks]
    if any(not mark.known for money in found for mark in money.marks):
        raise error("not-data", price.span, "`price` names a column or a `let` of data, not anything estimated")
    if priced := [money for money in found if money.slope is not ZERO]:
        return priced
    if not any(name in program.model.declared or program.data.has(name) for name in context.marked):
        names = [node.text for s in program.model.choices for node in syntax.walk(s) if isinstance(node, syntax.Name)]
        message = f"`{price.text}` is not declared, and is not a column of {program.data.name}"
        fix = did_you_mean_column(price.text, [*names, *program.data.names], "name the column of money")
        raise error("unknown-name", price.span, message, fix)
    if any(answer.level is TASK for answer in program.answers):  # it may be the bid of an outcome
        return []
    message = f"no utility changes smoothly with `{price.text}`, so money has no marginal utility"
    raise error("price-unused", price.span, message, "name the amount that a utility multiplies by a coefficient")


@frozen
class Money:
    """`utility` was built in a `priced_context`."""

    program: Program
    block: Block
    utility: Node

    @property
    def refusal(self) -> str:
        """Why nothing in this block has a value in money, if that is so."""
        rule = self.block.rule
        return "" if rule.inclusive_value else f"{rule.description} maximises no utility, so this has no meaning"

    @cached_property
    def marks(self) -> list[Node]:
        return [node for node in nodes(self.utility, enter=lambda node: node.detail != MARK) if node.detail == MARK]

    @cached_property
    def slope(self) -> Node:
        """dV / dprice, for each alternative."""
        return tangent(self.utility, dict.fromkeys(self.marks, ONE))

    @cached_property
    def priced(self) -> Node:
        return enters(self.program, self.slope, self.block.alternatives.axis)

    @cached_property
    def anywhere(self) -> Node:
        """1 in the tasks where some alternative has a price."""
        return less(0, total(self.block.alternatives.axis, self.priced, self.block.alternatives.present))

    @cached_property
    def task_slope(self) -> Node:
        """That of a task's first alternative with a price, preferring those that are available."""
        axis = self.block.alternatives.axis
        if axis not in self.slope.axes:
            return self.slope
        rank = self.priced * self.block.alternatives.present * (1 + self.block.situation().available)
        first = evaluate(rank, self.program.data.panel, (TASK, axis)).argmax(axis=1)
        return take(self.slope, axis, array(first, (TASK,)) if np.ptp(first) else array(first[0], ()))

    @cached_property
    def own_slope(self) -> Node:
        """Each alternative's, and for one without a price, its task's."""
        return self.slope if self.priced is ONE else where(self.priced, self.slope, self.task_slope)

    @cached_property
    def linear(self) -> bool:
        return not any(node.detail == MARK for node in nodes(self.slope))

    @cached_property
    def common(self) -> bool:
        """Whether a payment moves all utilities of a task alike."""
        counted = both(self.block.asked, self.block.situation().available)
        gap = where(counted, (self.own_slope - self.task_slope) / self.task_slope, 0)
        return not (np.abs(trial(self.program, gap, self.block.alternatives.axis)) > SAME_SLOPE).any()

    def after_payment(self) -> Node:
        """The utilities when the PAYMENT is added to every price."""
        paid = substitute(self.utility, {mark: mark + PAYMENT for mark in self.marks})
        return where(self.priced, paid, self.utility + self.task_slope * PAYMENT)
