"""A plain logit's utilities as sums of small tables, which is the form that the compiled search reads."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import ONE, Array
from choicelang.compiler.models.rules import logit
from choicelang.experiments.design.constraints import TaskConstraints
from choicelang.experiments.design.experiment import Experiment

MOST_NUMBERS = 2**23  # in all the tables of slopes
ROUNDING = 1e-11  # of a slope, beside the largest by that parameter


class UtilityTerm(NamedTuple):
    """A function of a few cells. Its `table` is [row, theta, 1 + parameter]: a utility, and then its slopes."""

    alternative: int
    cells: tuple[int, ...]
    table: Array


def strides(experiment: Experiment, cells: Sequence[int]) -> Integers:
    """What each cell's value is multiplied by, to find a task's row in a table."""
    sizes = experiment.space.sizes[list(cells)]
    return np.array([math.prod(sizes[at + 1 :]) for at in range(len(sizes))], np.int64)


def is_plain_logit(experiment: Experiment, constraints: TaskConstraints) -> bool:
    """Whether everyone has the same utilities, and the probabilities are a logit of them."""
    block = experiment.sample.block
    situation = block.situation()
    varied = experiment.model.randoms or experiment.model.classes or experiment.respondents.height > 1
    plain = block.rule.log_probability is logit.log_probability and not situation.root and block.steps == 1
    return plain and not varied and situation.available is ONE and block.asked is ONE and constraints.tabulated


def utility_terms(experiment: Experiment, thetas: Array) -> list[UtilityTerm] | None:
    """Terms that add up to each alternative's utility, or None if some read too many cells."""
    space, sample = experiment.space, experiment.sample
    utility = sample.block.situation().utility
    sets = [
        (alternative, tuple(sorted(cells)))
        for alternative, slot in enumerate(sample.slots)
        for cells in [frozenset[int](), *filter(None, experiment.terms(utility, slot))]
    ]
    sizes = [math.prod(space.sizes[list(cells)].tolist()) for _, cells in sets]
    if sum(sizes) * len(thetas) * len(experiment.names) * len(space.labels) > MOST_NUMBERS:
        return None
    tasks = [space.combinations(cells) for _, cells in sets]
    values, slopes = (part[:, 0, ..., 0] for part in experiment.lower(np.concatenate(tasks)).utilities(thetas))
    whole = np.concatenate([values[..., None], slopes], axis=-1)
    negligible = ROUNDING * np.abs(whole).max(axis=(0, 2))

    # Each table takes what the earlier ones leave unexplained when only its own cells move.
    terms: list[UtilityTerm] = []
    first = 0
    for (alternative, cells), own, size in zip(sets, tasks, sizes, strict=True):
        rest = whole[first : first + len(own), :, alternative].copy()
        for term in (term for term in terms if term.alternative == alternative):
            rest -= term.table[own[:, list(term.cells)] @ strides(experiment, term.cells)]
        table = np.zeros((size, *rest.shape[1:]))
        table[own[:, list(cells)] @ strides(experiment, cells)] = np.where(np.abs(rest) > negligible, rest, 0)
        terms.append(UtilityTerm(alternative, cells, table))
        first += len(own)
    return terms
