"""How large the simulation error is, and whose draws are worth raising."""

import math

import numpy as np

from choicelang.runtime.integration.sequences import Floats, Integers

MOST_PER_PERSON = 2**14
MOST_SHARPENED = 2**15
MOST_DOUBLINGS = 2  # at one time, before the variance is measured again
# A person's draws are doubled while the variance of their log-likelihood is above this price for each draw.
PRICE = 3e-7
LATTICE_PRICE = 4e-11  # for each squared count: a lattice converges so fast that more accuracy is nearly free
FEW_PEOPLE = 200  # with fewer, draws cost little time, and their price falls


def simulation_error(replicates: Floats, importance: Floats, groups: Integers) -> float:
    """From log-likelihoods [replicate, person]. The errors of people in one group need not be independent.

    The log of an unbiased estimate is low by half its variance, and that bias is counted too.
    """
    deviations = replicates - replicates.mean(axis=0)
    variance = sum((np.bincount(groups, importance * row) ** 2).sum() for row in deviations) / (len(replicates) - 1)
    bias = importance @ replicates.var(axis=0, ddof=1) / 2
    return math.sqrt(variance + bias**2)


def with_unevenness(variances: Floats, unevenness: Floats) -> Floats:
    """Each person's variance. A few replicates often understate it by far, so the unevenness of weights has a say."""
    variances, unevenness = np.nan_to_num(variances), np.nan_to_num(unevenness)
    return (variances + unevenness * variances.sum() / max(unevenness.sum(), np.finfo(float).tiny)) / 2


def raised_counts(counts: Integers, variances: Floats, lattice: bool, thrift: float) -> Integers:
    """Double each count while that is worth its price, which `thrift` multiplies."""
    for _ in range(MOST_DOUBLINGS):
        price = np.minimum(PRICE * counts, LATTICE_PRICE * counts**2 if lattice else np.inf)
        worthwhile = (variances > thrift * price * min(len(counts) / FEW_PEOPLE, 1)) & (counts < MOST_PER_PERSON)
        counts = np.where(worthwhile, 2 * counts, counts)
        variances = np.where(worthwhile, variances / (8 if lattice else 2.2), variances)
    return counts


def counts_for_less_noise(
    counts: Integers, variances: Floats, goal: float, costs: Integers, most_work: float
) -> Integers:
    """Double the counts that gain most for their cost, until the variance is down to `goal` or work runs out."""
    counts, variances = counts.copy(), variances.copy()
    while (reducible := variances * (counts < MOST_SHARPENED)).sum() > goal and costs @ counts < most_work:
        worth = reducible / (costs * counts)
        chosen = worth > worth.max() / 1.5
        counts[chosen] *= 2
        variances[chosen] /= 2
    return counts
