"""What a Bayesian fit keeps beside its estimates."""

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.results.records import Record

DIAGNOSTICS = ("rhat", "ess", "ess_tail")  # what only the estimates of a Bayesian fit have


class StatedPrior(Record):
    """The prior of one parameter, or of the variables of one `correlate`."""

    of: str
    distribution: str
    default: bool  # the model gave none


class Posterior(Record):
    """The run, and enough of its draws for everything that follows a fit."""

    chains: int
    warm_up: int  # sweeps of each chain
    iterations: int  # after the warm-up, in each chain; the estimates and diagnostics use them all
    thinning: int  # `draws` has every so many of them
    priors: list[StatedPrior]
    waic: float  # -2 times the expected log density of as many new people's answers
    waic_parameters: float  # the effective number that it charges for
    person_waic: Array  # each person's part of `waic`, in the order of their labels
    draws: Array  # chain, draw, parameter
    stretched: bool = False  # to the sandwich covariance, as weights and clusters need

    @property
    def count(self) -> int:
        """Of the saved draws, in all chains."""
        return self.draws.shape[0] * self.draws.shape[1]

    def rows(self, count: int) -> Array:
        """`count` draws as [draw, parameter], evenly spaced through the chains. They repeat if there are fewer."""
        flat = self.draws.reshape(-1, self.draws.shape[2])
        return flat[np.arange(count) * len(flat) // count]
