"""Estimates that may be a true maximum, but of a model that is hardly what was meant."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.algebra import both, maximum, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK, Array, Node, in_order, nodes, substitute
from choicelang.compiler.lowering.expressions import MARK, Context
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.models.families import Response
from choicelang.compiler.models.families.counts import CountDistribution
from choicelang.dsl.diagnostics import Diagnostic, listed, warning
from choicelang.dsl.model import ALT
from choicelang.fitting.checks.counts import overdispersed
from choicelang.fitting.checks.subsample import Subsample
from choicelang.fitting.checks.usage import first_answer
from choicelang.runtime.problem import Problem

CLEARLY_WORSE = 1.0  # in log-likelihood: more than a search or a simulation leaves at a maximum that is chance
PRICE_RISE = 1e-3  # as a share of the price
MOST_OF_THEM = 0.5


def implausible_estimates(
    problem: Problem, values: Array, loglik: float, loglik_null: float | None
) -> Iterator[Diagnostic]:
    """Warn of a fit that is worse than chance, of a price that people like, and of counts that vary too much."""
    if loglik_null is not None and loglik < loglik_null - CLEARLY_WORSE:
        message = (
            f"the model fits worse than chance: its log-likelihood is {loglik:,.1f}, "
            f"and equally likely answers give {loglik_null:,.1f}"
        )
        fix = "look for a term with no coefficient, and for a number, bound or `fixed` value of the wrong sign or size"
        yield warning("worse-than-chance", first_answer(problem.program.model), message, fix)
    if "price" in problem.program.model.roles:
        yield from _liked_price(problem, values)
    yield from overdispersed(problem, values)


def _liked_price(problem: Problem, values: Array) -> Iterator[Diagnostic]:
    program = problem.program
    price = program.model.roles["price"]
    labels = {label for block in program.blocks for label in block.alternatives.labels}
    context = Context(marked=frozenset([price.text, *(price.text.replace(ALT, label) for label in labels)]))
    for utility, counted in _utilities(program, context):
        liked = _likes_a_rise(problem, utility, counted, values)
        if liked.any():
            classes = [label for label, likes in zip(program.model.classes, liked, strict=False) if likes]
            who = "people" if liked.all() else f"the people of class {listed(classes)}"
            message = f"at the estimates, {who} prefer a higher `{price.text}`, so their willingness to pay is reversed"
            fix = "check that it is an amount paid, and that the answers are not coded the other way round"
            fix += "; a dear alternative may also be better in a way that needs a term of its own"
            yield warning("price-liked", price.span, message, fix)
            return


def _utilities(program: Program, context: Context) -> Iterator[tuple[Node, Node]]:
    """Each block's utilities, or else the index of each yes/no outcome and count, with the mask of where they count."""
    for block in program.blocks:
        situation = block.situation(context)
        yield situation.utility, both(block.asked, situation.available)
    for answer in () if program.blocks else program.answers:
        if answer.level is TASK:
            response = answer.response(context, answer.answered)
            if isinstance(response, CountDistribution):
                yield response.index, answer.answered
            elif isinstance(response, Response) and answer.family.levels:
                yield response.location, answer.answered


def _likes_a_rise(problem: Problem, utility: Node, counted: Node, values: Array) -> np.ndarray:
    """For each class, whether a small rise in price mostly raises the utility of a person with median tastes."""
    program = problem.program
    prices = [node for node in nodes(utility) if node.detail == MARK]
    dearer = substitute(utility, {price: price + PRICE_RISE * maximum(price, -price) for price in prices})
    after, before = (Subsample(problem).known(node, values, draw=0.0) for node in (dearer, utility))
    gain = where(counted, after - before, 0)
    axes = in_order([*gain.axes, *filter(None, [program.classes])])
    gains = evaluate(gain, program.data.panel, axes)
    others = tuple(at for at, axis in enumerate(axes) if axis is not program.classes)
    return np.atleast_1d((gains > 0).sum(others) > MOST_OF_THEM * (np.abs(gains) > 0).sum(others))
