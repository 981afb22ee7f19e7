"""Comparing two Bayesian fits by how well each would predict new people."""

import math

import numpy as np

from choicelang.analysis.comparison.fit_tests import LEVEL, FitTest, Pair
from choicelang.analysis.comparison.pairs import coarsest, refusal
from choicelang.runtime.estimation.covariance import SamplingDesign
from choicelang.runtime.results.result import two_sided

NOTE = "The WAIC statistic is the gap over its standard error. It is positive if the first is ahead."


def waic_test(pair: Pair) -> FitTest:
    """Whether the gap in WAIC is more than the choice of people would explain."""
    first, second = sorted((pair.small, pair.large), key=lambda entry: pair.names.index(entry.name))
    one, other = first.fitted.result.posterior, second.fitted.result.posterior
    if not (one and other):
        raise refusal("WAIC needs two Bayesian fits", "give both `method bayes`")
    if first.fingerprint.measures != second.fingerprint.measures:
        raise refusal("the models explain different measures, so their likelihoods are of different things")
    if first.fingerprint.people != second.fingerprint.people or len(one.person_waic) != len(other.person_waic):
        raise refusal("the models group the tasks into different people", "give both the same `person` line")
    gaps, copies = other.person_waic - one.person_waic, np.ones(len(one.person_waic))
    if "frequency" in first.fitted.model.formulas or "cluster" in first.fitted.model.roles:
        likelihood = coarsest([first, second]).problem.likelihood
        each = np.divide(gaps, likelihood.frequencies, out=np.zeros_like(gaps), where=likelihood.frequencies > 0)
        totals, copies = SamplingDesign(copies, likelihood.frequencies, likelihood.clusters).cluster_totals(
            each[:, None]
        )
        gaps = totals[:, 0]
    variance = copies @ gaps**2 - (copies @ gaps) ** 2 / copies.sum()
    if not variance > 0:
        raise refusal("the models predict everyone alike, so they cannot be told apart")
    z = float(copies @ gaps / math.sqrt(variance))
    favours = None if two_sided(z) >= LEVEL else (first if z > 0 else second).name
    return FitTest("WAIC", pair.names, z, None, two_sided(z), favours, [NOTE])
