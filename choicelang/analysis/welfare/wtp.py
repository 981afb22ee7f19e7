"""Willingness to pay for each attribute: minus its slope in utility over that of the price."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population import expectation
from choicelang.analysis.population.cases import open_program
from choicelang.analysis.population.clouds import quantiles
from choicelang.analysis.prediction.attributes import Attribute, attributes_in
from choicelang.analysis.uncertainty import draws_in_fit
from choicelang.analysis.welfare.prices import Money, enters, priced_blocks
from choicelang.analysis.welfare.worth import Piece, Worth
from choicelang.compiler.graph.algebra import both, total, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import PERSON, TASK, ZERO, Array, Node, array
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.passes.tangent import difference
from choicelang.dsl.diagnostics import error
from choicelang.runtime.data.sample import Sample
from choicelang.runtime.problem import Problem

NO_STEPS = "it has no slope, and too few or too many levels for a category; value a given change with a `state`"

Remarks = dict[str, dict[str, str]]


def check(problem: Problem) -> None:
    priced_blocks(open_program(problem.program.model, problem.sample))


def figures(fitted: Fitted) -> dict[str, Any]:
    draws, remarks = draws_in_fit(fitted.result), Remarks()
    found = {name: worth.summary(draws) for name, worth in worths(fitted, remarks).items()}
    for name, remark in remarks.items():
        if "base" in remark and name in found:
            found[name] |= remark
        elif "reason" in remark:
            found.setdefault(name, {"estimate": None} | remark)
    return {"wtp": found}


def wtp_distribution(fitted: Fitted, count: int = 2000) -> dict[str, Array]:
    """An equally weighted sample of each attribute's WTP over people, at the estimates: evenly spaced quantiles."""
    shares = (np.arange(count) + 0.5) / count
    return {name: quantiles(*worth.distribution, shares) for name, worth in worths(fitted).items()}


def person_wtp(fitted: Fitted) -> dict[str, Array]:
    """Each person's mean WTP given their answers, in the order of the sample's `person_labels`.

    Where the mean does not exist, it is the ratio of the means of the two slopes. It is NaN for a person who never
    met the attribute.
    """
    problem, found = fitted.problem, {}
    over = expectation.given_answers(problem, fitted.points, fitted.threads)
    lacking = {name for name, worth in worths(fitted).items() if worth.reason}
    for name, pieces in _pieces(problem.program, problem.sample, {}).items():
        sums = np.zeros((2, problem.sample.panel.n_persons))
        for piece in pieces:
            assert piece.axis
            ones = array(np.ones(problem.sample.panel.n_tasks), (TASK,))
            pair = (piece.gain, -piece.slope) if name in lacking else (-piece.gain / piece.slope, ones)
            by_task = over.of([total(piece.axis, where(piece.mask, x, 0) * ones) for x in pair])(fitted.result.values)
            sums += np.add.reduceat(by_task, problem.sample.panel.starts[:-1], axis=1)
        with np.errstate(invalid="ignore"):
            found[name] = sums[0] / sums[1]
    return found


def worths(fitted: Fitted, remarks: Remarks | None = None) -> dict[str, Worth]:
    """By column, or `COLUMN[LEVEL]` for a category, whose base goes into `remarks`, as does a reason for none."""
    if "price" not in fitted.model.roles or not fitted.model.choices:
        fix = "add `price COLUMN`, naming the money column in the utilities"
        raise error("no-price", None, "willingness to pay needs a `choice` block and a `price`", fix)
    sample = fitted.problem.sample
    program = open_program(fitted.model, sample)
    pieces = _pieces(program, sample, {} if remarks is None else remarks)
    found = {name: Worth(fitted, program, parts) for name, parts in pieces.items()}
    return {name: worth for name, worth in found.items() if len(worth.cases)}


def alternative_piece(money: Money, gain: Node, left: Node | None = None) -> Piece:
    """A gain in single alternatives. It counts in those that it enters and that are on offer."""
    block = money.block
    offered = both(both(block.asked, money.anywhere), block.situation().available)
    return Piece(gain, money.own_slope, both(offered, enters(money.program, gain)), block.alternatives.axis, left)


def _pieces(program: Program, sample: Sample, remarks: Remarks) -> dict[str, list[Piece]]:
    found = defaultdict(list)
    for money in priced_blocks(program):
        for attribute in attributes_in(program, sample, money.utility):
            slope = attribute.slope(money.utility)
            gains = _steps(attribute, money.utility) if slope is ZERO else {attribute.name: slope}
            pieces = {name: alternative_piece(money, gain) for name, gain in gains.items()}
            if _is_circumstance(attribute, money, pieces.values()):
                continue
            if money.refusal or not pieces:
                remarks[attribute.name] = {"reason": money.refusal or NO_STEPS}
                continue
            for name, piece in pieces.items():
                found[name].append(piece)
                remarks[name] = {"base": attribute.levels[0]} if slope is ZERO else {}
    return found


def _steps(attribute: Attribute, utility: Node) -> dict[str, Node]:
    at = {level: attribute.at(utility, level) for level in attribute.levels}
    return {f"{attribute.name}[{level}]": difference(at[level], at[attribute.levels[0]]) for level in list(at)[1:]}


def _is_circumstance(attribute: Attribute, money: Money, pieces: Collection[Piece]) -> bool:
    """Whether a column describes the person or the task, as income does, and not an alternative."""
    sample, axes = attribute.sample, {axis for node in attribute.leaves for axis in node.axes}
    if sample.slots:
        return sample.slots not in axes
    masks = [evaluate(piece.mask, sample.panel, (TASK, piece.axis)).any(axis=0) for piece in pieces if piece.axis]
    if PERSON not in axes or not masks:
        return PERSON in axes or any(mask.all() for mask in masks)
    entered = [money.block.alternatives.labels[at] for at in np.flatnonzero(np.any(masks, axis=0))]
    if len(entered) != 1:
        return len(entered) > 1
    # Only repeated tasks show that a column stays with the person, and a status quo's `rent_now` does so too.
    return sample.panel.n_tasks > sample.panel.n_persons and entered[0].casefold() not in attribute.name.casefold()
