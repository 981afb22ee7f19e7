"""How large the simulation error is, how large it may be, and whose draws to raise."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from choicelang.runtime.integration.rules import LATTICE_DIMENSIONS
from choicelang.runtime.integration.sequences import Floats, Integers

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood

MOST_PER_PERSON = 2**14
MOST_ON_AVERAGE = 2**12


def simulation_error(replicates: Floats, importance: Floats, groups: Integers) -> float:
    """From log-likelihoods [replicate, person]. The errors of people in one group need not be independent.

    The log of an unbiased estimate is low by half its variance, and that bias is counted too.
    """
    deviations = replicates - replicates.mean(axis=0)
    variance = sum((np.bincount(groups, importance * row) ** 2).sum() for row in deviations) / (len(replicates) - 1)
    bias = importance @ replicates.var(axis=0, ddof=1) / 2
    return math.sqrt(variance + bias**2)


def target_error(likelihood: Likelihood) -> float:
    """It grows as the sampling error of the log-likelihood does, so that large samples need no more draws each."""
    people = likelihood.frequencies.mean() * math.sqrt(max(likelihood.n_persons, 100))
    return people * (1e-4 if converges_fast(likelihood) else 1e-3 if likelihood.dimensions == 1 else 0.012)


def raised_counts(counts: Integers, variances: Floats, reduction: float, likelihood: Likelihood) -> Integers:
    """Double the counts that buy most per draw, until the variance is expected to fall by the factor `reduction`."""
    rate = 4.0 if converges_fast(likelihood) else 1.2  # variance falls as this power of the count
    variances = np.nan_to_num(variances)
    if not converges_fast(likelihood):  # a few replicates often understate a variance by far
        variances = variances + variances.mean() / 5
    doublings = np.arange(3)
    before = counts[:, None] * 2**doublings
    gains = variances[:, None] * 2.0 ** (-rate * doublings) * (1 - 2.0**-rate) * (before < MOST_PER_PERSON)
    order = np.argsort(-gains / before, axis=None, kind="stable")[: np.count_nonzero(gains)]
    enough = np.searchsorted(np.cumsum(gains.flat[order]), (1 - 0.7 * reduction) * variances.sum()) + 1
    affordable = np.searchsorted(np.cumsum(before.flat[order]), MOST_ON_AVERAGE * max(len(counts), 100) - counts.sum())
    return counts * 2 ** np.bincount(order[: min(enough, affordable)] // len(doublings), minlength=len(counts))


def converges_fast(likelihood: Likelihood) -> bool:
    return likelihood.smooth and likelihood.dimensions <= LATTICE_DIMENSIONS
