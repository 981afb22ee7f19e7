"""The question that a valuation survey asked: which outcome it is, what was bid, and the chance of a yes."""

import math

import numpy as np

from choicelang.analysis.evaluator.vocabulary import (
    PERSON,
    TASK,
    ZERO,
    Answer,
    Array,
    Context,
    Node,
    Program,
    Response,
    add,
    array,
    at_level,
    evaluate,
    exp,
    leaf,
    less,
    log,
    make,
    nodes,
    substitute,
    where,
)
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.frozen import frozen

BID = leaf("input", "bid")


@frozen
class Survey:
    """Arrays have an entry for each task. WTP is at least `low` and below `high`; both are NaN without an answer."""

    answer: Answer
    accepts: Node  # the probability of paying BID, given the class and the draws
    low: Array
    high: Array


def find_survey(program: Program) -> Survey | None:
    """The first yes/no outcome that depends on the price, or else the amount that the price is, or bounds."""
    price, outcomes = program.model.roles["price"], [answer for answer in program.answers if answer.level is TASK]
    for answer in outcomes:
        if answer.family.levels == ("0", "1") and (found := _single_bounded(program, answer, price)):
            return found
    for answer in outcomes:
        if answer.family.has_density and (answer.name == price.text or _is_bound(program, answer, price)):
            return _amount(program, answer)
    return None


def _single_bounded(program: Program, answer: Answer, price: syntax.Name) -> Survey | None:
    is_let = price.text in program.model.lets
    if (bid := _bid(program, price)) is None:
        return None
    context = Context(change=lambda name, node, _: BID if name == price.text and not is_let else node)
    try:
        response = answer.response(context, answer.answered)
    except ChoiceError as refusal:  # the same lines were accepted with the bid as data
        message = f"`{price.text}` is used as a label, so the model says nothing of the amounts between the bids"
        fix = f"use `spline({price.text})` for a curve of any shape"
        raise error("price-as-label", refusal.diagnostics[0].span, message, fix) from None
    assert isinstance(response, Response)
    accepts = substitute(exp(response.error.log_above(-response.location)), {bid: BID})
    if BID not in nodes(accepts):
        return None
    ends = where(answer.observed(), bid, -math.inf), where(answer.observed(), math.inf, bid)
    low, high = (evaluate(where(answer.answered, end, math.nan), program.data.panel, (TASK,)) for end in ends)
    return Survey(answer, accepts, low, high)


def _is_bound(program: Program, answer: Answer, price: syntax.Name) -> bool:
    """Whether the price is one of the bids that the interval is made from."""
    bid = _bid(program, price) if answer.statement.low else None
    return bid is not None and bid in nodes(*answer.ends())


def _bid(program: Program, price: syntax.Name) -> Node | None:
    """The price as one amount for each task. None if it is estimated, or belongs to the alternatives of a choice."""
    if price.text in program.model.declared and price.text not in program.model.lets:
        return None
    try:
        return at_level(program.data, program.expressions.known(price, "`price`"), TASK, price.span, "the bid")
    except ChoiceError as refusal:
        if program.blocks and refusal.diagnostics[0].code in ("no-alternative", "varies-within"):
            return None
        raise


def _amount(program: Program, answer: Answer) -> Survey:
    ends = answer.ends()
    response = answer.response(mask=answer.answered)
    assert isinstance(response, Response)
    accepts = exp(
        response.error.log_above(((log(BID) if response.logged else BID) - response.location) / response.spread)
    )
    if response.logged:
        accepts = where(less(0, BID), accepts, 1)
    low, high = (evaluate(where(answer.answered, end, math.nan), program.data.panel, (TASK,)) for end in ends)
    return Survey(answer, accepts, low, high)


def at_means(program: Program, root: Node, weights: Array) -> Node:
    """The node with each term of its data at its mean over the tasks. A branch counts with the share that takes it."""
    done: dict[Node, Node] = {}
    panel = program.data.panel

    def visit(node: Node) -> Node:
        if node not in done:
            done[node] = averaged(node) if _reads_rows(node) else node
        return done[node]

    def averaged(node: Node) -> Node:
        if node.known and program.variables.task.axis not in node.axes:
            others = tuple(axis for axis in node.axes if axis not in (PERSON, TASK))
            return array(_mean(evaluate(node, panel, (TASK, *others)), weights), others)
        if node.op == "where" and _is_column(node.args[0]):
            taken = evaluate(node.args[0], panel, (TASK,)) != 0
            return mixed([(node.args[1], taken), (node.args[2], ~taken)])
        if node.op == "element" and _is_column(node.args[1]):  # a parameter for each of many levels
            index = evaluate(node.args[1], panel, (TASK,))
            entries = [
                (make("element", (node.args[0], ZERO + at), node.detail), index == at) for at in np.unique(index)
            ]
            return mixed(entries)
        return make(node.op, map(visit, node.args), node.detail)

    def mixed(branches: list[tuple[Node, np.ndarray]]) -> Node:
        parts = [(branch, weights * taken) for branch, taken in branches]
        return add(*(float(w.sum() / weights.sum()) * at_means(program, branch, w) for branch, w in parts if w.any()))

    return visit(root)


def _reads_rows(node: Node) -> bool:
    return bool(node.args or node.known) and (PERSON in node.axes or TASK in node.axes)


def _is_column(node: Node) -> bool:
    return node.known and node.axes in ((PERSON,), (TASK,))


def _mean(values: Array, weights: Array) -> Array:
    return np.average(values[weights > 0], axis=0, weights=weights[weights > 0])
