"""The free parameters as coordinates without bounds, and the prior's density over those."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.cholesky import Factoring, matrix_size
from choicelang.compiler.graph.node import Array, Axis
from choicelang.compiler.lowering.priors import Priors
from choicelang.compiler.models.parameters import Parameters
from choicelang.compiler.models.priors import PRIORS
from choicelang.frozen import frozen
from choicelang.runtime.bayes.correlations import CorrelationFactor
from choicelang.runtime.estimation.coordinates import Coordinates


@frozen
class ChainPlace:
    """Where the chains are. `pulled_back` turns the likelihood's slopes by the inputs into the posterior's by `x`."""

    x: Array  # chain, coordinate
    inputs: Array  # chain, input: what a kernel reads
    log_prior: Array  # chain: a density over `x`, and -inf where thresholds or shares are not valid
    pulled_back: Callable[[Array], Array]


class Space:
    """A parameter with one bound moves on a log scale, one with two on a logit scale.

    `roughness` is the precision that the splines' penalties add to the prior, by the parameters' values.
    """

    def __init__(self, parameters: Parameters, priors: Priors, roughness: Array | None = None) -> None:
        coordinates = Coordinates(parameters)
        self.parameters = parameters
        self.free = np.flatnonzero(coordinates.free)
        self.size = len(self.free)
        self.low, self.high = coordinates.lowest.copy(), coordinates.highest.copy()
        for at, prior in priors.parameters.items():
            self.low[at] = max(self.low[at], prior.support[0])
            self.high[at] = min(self.high[at], prior.support[1])
        self._roughness = roughness

        self.factoring = factoring_of(parameters)
        self._constants = self.factoring(coordinates.initial)
        tables = list(self.factoring.places())
        self.factors = [CorrelationFactor(tables[at], matrix) for at, matrix in priors.matrices.items()]
        single = coordinates.free.copy()
        for factor in self.factors:
            single[factor.members] = False
            self.low[factor.spreads] = self.low[factor.spreads].clip(0)
        self.single = np.flatnonzero(single)

        has_low, has_high = single & np.isfinite(self.low), single & np.isfinite(self.high)
        self._between = np.flatnonzero(has_low & has_high)
        self._beyond = np.flatnonzero(has_low ^ has_high)
        self._bound = np.where(has_low, self.low, self.high)[self._beyond]
        self._side = np.where(has_low, 1.0, -1.0)[self._beyond]

        members = defaultdict(list)
        for at, prior in priors.parameters.items():
            members[prior.family].append(at)
        self._families = [
            (PRIORS[name].terms, np.array(group), np.array([priors.parameters[at].arguments for at in group]).T)
            for name, group in members.items()
        ]

    def at(self, x: Array) -> ChainPlace:
        inputs = np.empty((len(x), len(self._constants)))
        inputs[:] = self._constants
        inputs[:, self.free] = x
        log_prior = np.zeros(len(x))
        slope = np.ones_like(inputs)  # of each input by its own coordinate
        by_x = np.zeros_like(inputs)  # of the log Jacobian
        if len(beyond := self._beyond):
            log_prior += inputs[:, beyond].sum(axis=1)
            slope[:, beyond] = distance = self._side * np.exp(inputs[:, beyond])
            by_x[:, beyond] = 1
            inputs[:, beyond] = self._bound + distance
        if len(between := self._between):
            share, width = 1 / (1 + np.exp(-inputs[:, between])), self.high[between] - self.low[between]
            log_prior += np.log(share * (1 - share)).sum(axis=1)
            slope[:, between] = width * share * (1 - share)
            by_x[:, between] = 1 - 2 * share
            inputs[:, between] = self.low[between] + width * share

        by_inputs = self._add_priors(inputs, log_prior)
        pulls = [factor.fill(inputs, log_prior, by_inputs) for factor in self.factors]

        def pulled_back(scores: Array) -> Array:
            scores = scores + by_inputs
            result = scores * slope + by_x
            for factor, pull in zip(self.factors, pulls, strict=True):
                result[:, factor.members] = pull(scores)
            return result[:, self.free]

        return ChainPlace(x, inputs, log_prior, pulled_back)

    def _add_priors(self, inputs: Array, log_prior: Array) -> Array:
        """Add the single parameters' priors to `log_prior`, and return their slopes."""
        slopes = np.zeros_like(inputs)
        for terms, members, arguments in self._families:
            density, slopes[:, members] = terms(inputs[:, members], *arguments)
            log_prior += density.sum(axis=1)
        if self._roughness is not None:
            values = inputs[:, : len(self._roughness)]
            pull = values @ self._roughness
            log_prior -= (pull * values).sum(axis=1) / 2
            slopes[:, : len(self._roughness)] -= pull
        for group in self.parameters.increasing:
            log_prior[(np.diff(inputs[:, group]) < 0).any(axis=1)] = -np.inf
        for group in self.parameters.shares:
            log_prior[inputs[:, group].sum(axis=1) > 1] = -np.inf
        return slopes

    def values(self, inputs: Array) -> Array:
        """Rows of inputs as the values that users read."""
        values = inputs[:, : len(self.low)].copy()
        for factor in self.factors:
            values[:, factor.members] = factor.correlations(inputs)
        return values

    def of(self, values: Array) -> Array:
        """The coordinates of values that are inside their bounds."""
        x, between = values.astype(float), self._between
        x[self._beyond] = np.log(self._side * (values[self._beyond] - self._bound))
        x[between] = np.log((values[between] - self.low[between]) / (self.high[between] - values[between]))
        for factor in self.factors:
            x[factor.members] = factor.coordinates(self.factoring(values))
        return x[self.free]


def factoring_of(parameters: Parameters) -> Factoring:
    """The map from values to a kernel's inputs."""
    groups = tuple(tie.entries for tie in parameters.correlations)
    count = len(parameters.items)
    return Factoring(
        Axis("value", count), Axis("input", count + sum(matrix_size(len(group)) for group in groups)), groups
    )
