"""A likelihood written in plain numpy, so that the driver is tested apart from the compiler."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from choicelang.compiler.models.parameters import Parameter, Parameters
from choicelang.compiler.targets.width import LANES
from choicelang.dsl.diagnostics import Source, Span
from choicelang.runtime.integration.transport import MovingPoints, Transport
from choicelang.runtime.likelihood import Slopes


def parameter(name, **fields):
    return Parameter(name, Span(Source(name), 0, len(name)), **fields)


class StandIn:
    """`terms(theta, z, label)` gives log(class probability x likelihood) as [person, draw], from z [dimension, person,
    draw]. It must accept complex parameters, which give the scores."""

    def __init__(self, terms, items, n_persons, tasks=1, dimensions=0, n_classes=1, centred=True, **ties):
        self.terms, self.threads = terms, 1
        self.parameters = Parameters([parameter(item) if isinstance(item, str) else item for item in items], **ties)
        self.n_persons, self.n_tasks, self.n_classes = n_persons, n_persons * tasks, n_classes
        self.most_alternatives, self.has_short_kernel, self.points_in_task = 2, False, 0
        self.dimensions, self.centred, self.smooth = dimensions, centred and dimensions > 0, True
        self.differentiable, self.task_dimensions, self.curved = True, 0, False
        self.regular, self.estimates_shares = True, False
        self.weights, self.frequencies = np.ones((2, n_persons))
        self.weighted, self.clusters, self.null_loglik = False, None, None
        self.row_spreads = {}
        self.tasks_per_person = np.full(n_persons, tasks)
        self.person_keys = np.arange(n_persons, dtype=np.uint64)
        self.appearance = np.arange(n_persons)

    @property
    def importance(self):
        return self.weights * self.frequencies

    def differences_are_cheaper(self, count):
        return False

    def logliks(self, theta, points=None):
        return self.evaluate(theta, points)[0]

    def evaluate(self, theta, points):
        draws = list(self._draws(points))
        loglik, posterior = self._posterior(theta, draws)
        return loglik, self._parts(posterior, self._by_theta(theta, draws)).sum(axis=(2, 3))

    def slopes(self, theta, points, by_point=None):
        draws = list(self._draws(points))
        loglik, posterior = self._posterior(theta, draws)
        by_z = [
            self._trace(theta, [(z + 1e-40j * unit[:, None, None], weights) for z, weights in draws]).imag * 1e40
            - np.stack([z[at] for z, _ in draws], axis=1)
            for at, unit in enumerate(np.eye(self.dimensions))
        ]
        by_centre = self._parts(posterior, by_z).swapaxes(1, 2)
        standard = unpacked(replace(points, centre=None))[0]
        by_factor = by_centre[:, :, :, None] * standard[:, None, None]
        found = self._parts(posterior, self._by_theta(theta, draws)).sum(axis=2), posterior, by_centre, by_factor
        return Slopes(loglik, *(part[by_point] if by_point else part.sum(axis=-1) for part in found))

    def hessian(self, theta, points, motion=None, held=()):
        def gradient(at):
            if motion:
                return self.importance @ MovingPoints(points, Transport(theta, *motion)).evaluate(self, at)[1]
            return self.importance @ self.evaluate(at, points)[1]

        sizes = np.linalg.norm(self.evaluate(theta, points)[1], axis=0)
        steps = np.diag(np.minimum(1e-4 / sizes, 1e-4 * np.maximum(np.abs(theta), 1)))
        rows = [(gradient(theta + step) - gradient(theta - step)) / (2 * step.sum()) for step in steps]
        return gradient(theta), np.reshape(rows, (len(theta),) * 2)

    def _posterior(self, theta, draws):
        trace = self._trace(theta, draws)
        loglik = logsumexp(trace, axis=(1, 2))
        return loglik, np.exp(trace - loglik[:, None, None])

    def _by_theta(self, theta, draws):
        return [self._trace(theta + 1e-40j * unit, draws).imag * 1e40 for unit in np.eye(len(theta))]

    def _parts(self, posterior, slopes):
        """[person, slope, class, draw]"""
        parts = [np.where(posterior > 0, posterior * slope, 0) for slope in slopes]
        return np.reshape(parts, (len(slopes), *posterior.shape)).swapaxes(0, 1)

    def trace(self, theta, points, first, last):
        trace = self._trace(theta, self._draws(points))[first:last]
        return trace if points is None else trace[points.blocks[first:last] > 0]

    def _trace(self, theta, draws):
        return np.stack([weights + self.terms(theta, z, label) for label, (z, weights) in enumerate(draws)], axis=1)

    def _draws(self, points):
        for label in range(self.n_classes):
            if points is None:
                yield None, np.zeros((self.n_persons, 1))
                continue
            assert self.centred == (points.centre is not None)
            z, weights = unpacked(points, label)
            yield z.swapaxes(0, 1), weights


def unpacked(points, label=0):
    """The standard normals [person, dimension, draw] and their log weights [person, draw]."""
    offsets = np.arange(points.blocks.max())
    used = offsets < points.blocks[:, None]
    blocks = points.pool[np.where(used, points.first[:, None] + offsets, 0)]
    rows = blocks.swapaxes(1, 2).reshape(len(used), blocks.shape[2], -1)
    z, weights = rows[:, :-1], np.where(used.repeat(LANES, axis=1), rows[:, -1], -np.inf)
    if points.centre is not None:
        z = points.centre[:, label, :, None] + points.factor[:, label] @ z
        weights = weights - (z**2).sum(axis=1) / 2
    return z, weights + points.log_scale[:, label, None]


def log_logistic(index):
    sign = np.where(index.real > 0, 1, -1)
    return (index - sign * index) / 2 - np.log(1 + np.exp(-sign * index))
