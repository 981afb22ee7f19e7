"""The free parameters as coordinates without bounds, and the prior's density over those."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.priors import Priors
from choicelang.compiler.models.parameters import Parameters
from choicelang.compiler.models.priors import PRIORS
from choicelang.frozen import frozen
from choicelang.runtime.bayes.correlations import Correlations, FreeMatrix, from_members
from choicelang.runtime.bayes.inputs import Inputs
from choicelang.runtime.estimation.coordinates import Coordinates

BEND = 3.0  # standard errors from a single bound, where the scale turns from log to linear


@frozen
class ChainPlace:
    """Where the chains are. `pulled_back` turns the likelihood's slopes by the inputs into the posterior's by `x`."""

    x: Array  # chain, coordinate
    inputs: Array  # chain, input: what a kernel reads
    log_prior: Array  # chain: a density over `x`, and -inf where thresholds or shares are not valid
    pulled_back: Callable[[Array], Array]


class Space:
    """A parameter with two bounds moves on a logit scale, and one with a single bound on a softplus scale.

    That is a log scale within a few standard `errors` of the bound, and linear further off. On a log scale throughout,
    a spread that may be zero would have a tail many times as long as the steps that the rest allows.
    `roughness` is the precision that the splines' penalties add to the prior, by the parameters' values.
    """

    def __init__(
        self, parameters: Parameters, priors: Priors, errors: Array, people: float, roughness: Array | None = None
    ) -> None:
        coordinates = Coordinates(parameters)
        self.parameters = parameters
        self.free = np.flatnonzero(coordinates.free)
        self.low, self.high = coordinates.lowest.copy(), coordinates.highest.copy()
        for at, prior in priors.parameters.items():
            self.low[at] = max(self.low[at], prior.support[0])
            self.high[at] = min(self.high[at], prior.support[1])
        self._roughness = roughness

        self.inputs = Inputs(parameters, 0)
        self._constants = self.inputs.of(coordinates.initial[None])[0]
        self.matrices = []
        single = coordinates.free.copy()
        for at, matrix_prior in priors.matrices.items():
            triangle = self.inputs.triangles[at]
            members = triangle.members
            whole = single[members].all() and (self.high[members] - self.low[members] == 2).all()
            free = FreeMatrix(triangle, people) if whole else None
            matrix = Correlations(triangle, matrix_prior, free, bool(parameters.correlations[at].offsets))
            self.matrices.append(matrix)
            self._constants[members] = coordinates.initial[members]
            self.low[matrix.spreads] = self.low[matrix.spreads].clip(0)
            single[members] &= not whole
        self.single = np.flatnonzero(single)
        self._free_matrices = [matrix.free for matrix in self.matrices if matrix.free]
        # The inputs whose places the coordinates take, and those that they move.
        self.places = np.sort(np.concatenate([self.single, *(one.coordinates for one in self._free_matrices)]))
        self.moving = np.unique(np.concatenate([self.single, *(one.triangle.entries for one in self.matrices)]))
        self.size = len(self.places)

        has_low, has_high = single & np.isfinite(self.low), single & np.isfinite(self.high)
        self._between = np.flatnonzero(has_low & has_high)
        self._beyond = np.flatnonzero(has_low ^ has_high)
        self._bound = np.where(has_low, self.low, self.high)[self._beyond]
        self._side = np.where(has_low, 1.0, -1.0)[self._beyond]
        self._bend = BEND * errors[self._beyond]

        by_family = defaultdict(list)
        for at, prior in priors.parameters.items():
            by_family[prior.family].append(at)
        self._families = [
            (PRIORS[name].terms, np.array(group), np.array([priors.parameters[at].arguments for at in group]).T)
            for name, group in by_family.items()
        ]

    def at(self, x: Array) -> ChainPlace:
        inputs = np.empty((len(x), len(self._constants)))
        inputs[:] = self._constants
        inputs[:, self.places] = x
        log_prior = np.zeros(len(x))
        slope = np.ones_like(inputs)  # of each input by its own coordinate
        by_x = np.zeros_like(inputs)  # of the log Jacobian
        if len(beyond := self._beyond):
            own = inputs[:, beyond]
            softplus = np.logaddexp(0, own)
            log_prior += (own - softplus).sum(axis=1)
            slope[:, beyond] = self._side * self._bend * np.exp(own - softplus)
            by_x[:, beyond] = np.exp(-softplus)
            inputs[:, beyond] = self._bound + self._side * self._bend * softplus
        if len(between := self._between):
            share, width = 1 / (1 + np.exp(-inputs[:, between])), self.high[between] - self.low[between]
            log_prior += np.log(share * (1 - share)).sum(axis=1)
            slope[:, between] = width * share * (1 - share)
            by_x[:, between] = 1 - 2 * share
            inputs[:, between] = self.low[between] + width * share

        by_inputs = self._add_priors(inputs, log_prior)
        pulls = [matrix.fill(inputs, log_prior, by_inputs) for matrix in self.matrices]

        def pulled_back(scores: Array) -> Array:
            scores = scores + by_inputs
            for pull_back in pulls:
                pull_back(scores)
            return (scores * slope + by_x)[:, self.places]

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
        for matrix in self.matrices:
            free = np.isin(matrix.triangle.members, self.free)
            values[:, matrix.triangle.members] = np.where(
                free, matrix.members(inputs), self._constants[matrix.triangle.members]
            )
        return values

    def of(self, values: Array) -> Array:
        """The coordinates of values that are inside their bounds."""
        x, between = np.resize(values, len(self._constants)), self._between
        softplus = self._side * (values[self._beyond] - self._bound) / self._bend
        x[self._beyond] = softplus + np.log(-np.expm1(-softplus))
        x[between] = np.log((values[between] - self.low[between]) / (self.high[between] - values[between]))
        for matrix in self._free_matrices:
            x[matrix.coordinates] = matrix.of(from_members(matrix.triangle, values[None])[0])
        return x[self.places]

    def errors_of(self, values: Array, errors: Array) -> Array:
        """Roughly, standard errors of these values as those of the coordinates. Near a bound they are kept under 1."""
        room = np.minimum(values - self.low, self.high - values)
        room[self._beyond] = np.minimum(room[self._beyond], self._bend)
        found = np.resize(np.where(np.isfinite(room), (errors / room).clip(max=1), errors), len(self._constants))
        for matrix in self._free_matrices:
            found[matrix.coordinates] = matrix.errors
        return found[self.places]
