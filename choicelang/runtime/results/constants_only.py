"""The log-likelihood of a model with only constants: one for each alternative of a choice, or level of an answer."""

import numpy as np

from choicelang.compiler.graph.algebra import both, negation, total
from choicelang.compiler.graph.distinct import DistinctTasks, first_true
from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import TASK, Array
from choicelang.compiler.lowering.answers import Answer
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.totals import times_chosen
from choicelang.runtime.integration.sequences import mixed
from choicelang.runtime.problem import Problem

MOST_ALTERNATIVES = 500  # where availability varies, since the work then grows with their square
FEW_ALTERNATIVES = 10
MOST_STEPS = 200
RIDGE = 1e-12  # stands in for a base, since only differences between constants matter
LONGEST_STEP = 5.0  # in any constant
SMALLEST_GAIN = 1e-13  # for each choice, at which the search ends


def constants_only_loglik(problem: Problem) -> float | None:
    """None with measures, amounts or several picks in a task, which constants alone do not explain.

    None too with `sample`, whose log-likelihood is on another scale.
    """
    program, weights = problem.program, problem.likelihood.task_importance
    parts = [_of_choice(block, weights) for block in program.blocks]
    parts += [_of_answer(answer, weights) for answer in program.answers]
    return None if None in parts else sum(filter(None, parts), 0.0)


def _of_answer(answer: Answer, weights: Array) -> float | None:
    if answer.level is not TASK or not answer.levels:
        return None
    panel = answer.expressions.data.panel
    answered = evaluate(answer.answered, panel, (TASK,)) == 1
    levels = evaluate(answer.observed(), panel, (TASK,))[answered].astype(np.int64)
    return _at_sample_shares(np.bincount(levels, weights[answered]).astype(float))


def _of_choice(block: Block, weights: Array) -> float | None:
    if block.rule.answer != "choice" or block.sampling:
        return None
    panel, alternatives = block.expressions.data.panel, block.alternatives
    axes, size = (TASK, alternatives.axis), len(alternatives.labels)
    totals, on_offer = times_chosen(block, weights), both(block.asked, block.situation().available)
    if alternatives.axis.size == size and first_true(negation(on_offer), panel) is None:
        return _at_sample_shares(totals)
    if size > MOST_ALTERNATIVES:
        return None
    weights = weights * evaluate(total(alternatives.axis, block.chosen), panel, (TASK,))
    if alternatives.axis.large:
        tasks = DistinctTasks([on_offer], panel)
        weights, (on_offer,), panel = np.bincount(tasks.kinds, weights).astype(float), tasks.roots, tasks.panel
    index = evaluate(alternatives.index, panel).astype(np.int64)
    offered = evaluate(on_offer, panel, axes) == 1
    sets, kinds = _choice_sets(offered, index, size)
    sizes = np.bincount(kinds, weights, len(sets)).astype(float)
    # The constant of an alternative that nobody chooses tends to minus infinity, which takes it out of every set.
    return _maximised(sets[sizes > 0][:, totals > 0], sizes[sizes > 0], totals[totals > 0])


def _choice_sets(offered: np.ndarray, index: Integers, size: int) -> tuple[np.ndarray, Integers]:
    """Distinct choice sets as [set, alternative], and which of them each task has. `index` is that of each slot."""
    if size <= FEW_ALTERNATIVES:  # every set has a number, and no sorting is needed
        numbers = (offered * 2.0**index) @ np.ones(offered.shape[1])
        return (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(bool), numbers.astype(np.int64)
    keys = mixed(np.arange(size, dtype=np.uint64), 1)[index]  # their sum tells sets apart, whatever the order
    _, firsts, kinds = np.unique((offered * keys).sum(axis=1), return_index=True, return_inverse=True)
    sets = np.zeros((len(firsts), size), bool)
    rows, slots = np.nonzero(offered[firsts])
    sets[rows, np.broadcast_to(index, offered.shape)[firsts[rows], slots]] = True
    return sets, kinds


def _at_sample_shares(totals: Array) -> float:
    totals = totals[totals > 0]
    return float(totals @ np.log(totals / totals.sum()))


def _maximised(sets: np.ndarray, sizes: Array, totals: Array) -> float:
    """Newton's method, for `sizes` choices from each of the `sets` [set, alternative], with these `totals`."""
    if sets.all():
        return _at_sample_shares(totals)

    def at(constants: Array) -> tuple[float, Array]:
        terms = np.where(sets, constants, -np.inf)
        top = terms.max(axis=1)
        terms = np.exp(terms - top[:, None])
        sums = terms.sum(axis=1)
        return float(totals @ constants - sizes @ (top + np.log(sums))), terms / sums[:, None]

    constants = np.log(totals / (sizes @ sets))
    loglik, shares = at(constants)
    for _ in range(MOST_STEPS):
        expected = sizes @ shares
        information = np.diag(expected * (1 + RIDGE)) - shares.T @ (shares * sizes[:, None])
        step = np.linalg.solve(information, totals - expected)
        step /= max(1, np.abs(step).max() / LONGEST_STEP)
        while (promised := step @ (totals - expected)) > SMALLEST_GAIN * sizes.sum():
            if (trial := at(constants + step))[0] > loglik:
                constants = constants + step
                loglik, shares = trial
                break
            step /= 2
        if promised <= SMALLEST_GAIN * sizes.sum():
            break
    return loglik
