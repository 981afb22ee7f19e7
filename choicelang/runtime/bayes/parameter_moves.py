"""Hamiltonian moves of all the parameters at once, with people's standard normals carried along."""

import math

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.centring import Centring
from choicelang.runtime.bayes.density import JointDensity
from choicelang.runtime.bayes.space import ChainPlace, Space

# Trajectories, in standard deviations. Given people's normals the parameters have less room than in all, and going
# past the middle of that room makes up for some of it.
TRAJECTORY = 1.6
TRAJECTORY_GIVEN_PEOPLE = 2.3
JITTER = (0.7, 1.25)
ACCEPTANCE = 0.75
LONGEST_STEP = 1.2
MOST_STEPS = 64
CAUTIOUS = 0.05  # the share of moves with much shorter steps, which free a chain from a narrow place
PROBE = 0.1  # standard deviations, for differences of the gradient
PROBES = 128  # for few parameters, the curvature is averaged over chains until about this many are used


class ParameterMoves:
    """The chains share a metric and a step size. `root` times its transpose is the metric's covariance."""

    def __init__(self, density: JointDensity, space: Space, x: Array, root: Array, random: np.random.Generator) -> None:
        self.density, self.space, self.random = density, space, random
        self.root = root
        self.centring: Centring | None = None
        self.size = 0.5
        self.trajectory = TRAJECTORY_GIVEN_PEOPLE if density.dimensions else TRAJECTORY
        self.place = space.at(x)
        self.gradient = np.zeros_like(x)  # where the latest move began
        density.evaluate(self.place.inputs)

    def move(self, gain: float = 0.0) -> None:
        """Move every chain once. During warm-up, `gain` says how far to tune the step size."""
        random, start = self.random, self.place
        anchors, log_density, self.gradient = self._begin()
        momentum = random.standard_normal(start.x.shape)
        energy = (momentum * momentum).sum(axis=1) / 2 - log_density
        length = self.trajectory * random.uniform(*JITTER)
        steps = min(math.ceil(length / self.size), MOST_STEPS)
        size = min(length / steps, self.size) / (5 if not gain and random.random() < CAUTIOUS else 1)
        root = size * self.root

        x = start.x
        momentum += self.gradient @ root / 2
        for step in range(steps, 0, -1):
            x = x + momentum @ root.T
            log_density, gradient = self._visit(x, anchors)
            momentum += gradient @ root if step > 1 else gradient @ root / 2

        log_ratio = energy - (momentum * momentum).sum(axis=1) / 2 + log_density
        self._end(start, ~(log_ratio > -random.standard_exponential(len(x))))
        if gain:
            acceptance = np.nan_to_num(np.exp(log_ratio.clip(max=0))).mean()
            self.size = min(self.size * math.exp(gain * (acceptance - ACCEPTANCE)), LONGEST_STEP)

    def scatter(self, reach: float) -> None:
        """Start the chains apart, by `reach` standard deviations or as far as the density falls no faster than that."""
        start = self.place
        anchors, before, _ = self._begin()
        offsets = reach * self.random.standard_normal(start.x.shape) @ self.root.T
        for _ in range(8):
            far = ~(self._visit(start.x + offsets, anchors)[0] > before - reach**2 * (self.space.size + 4))
            if not far.any():
                break
            offsets[far] /= 2
        self._end(start, far)

    def fit_metric(self, curvature: Array, gradients: Array | None = None) -> None:
        """Fit the metric to a `curvature` on its own axes, and to a window's `gradients`.

        The first needs no draws, so it serves for many parameters. The covariance of the second is the mean curvature,
        which takes in walls that are not near.
        """
        if gradients is not None:
            whitened = (gradients - gradients.mean(axis=0)) @ self.root
            weight = len(gradients) + 3 * self.space.size
            curvature = (np.nan_to_num(whitened.T @ whitened) + 3 * self.space.size * curvature) / weight
        values, vectors = np.linalg.eigh(curvature)
        self.root = self.root @ vectors / np.sqrt(values.clip(1e-3, 1e12))

    def curvature(self) -> Array:
        """By differences along the metric's axes, and made positive. Each chain probes a different axis."""
        start, size, chains = self.place, self.space.size, self.density.chains
        anchors, _, here = self._begin()
        total, counts = np.zeros((size, size)), np.zeros(size)
        for turn in range(min(size, math.ceil(max(size, PROBES) / chains))):
            axes = (turn + np.arange(chains) * math.ceil(size / chains)) % size
            step = PROBE * (-1) ** np.arange(chains)[:, None]
            change = (here - self._visit(start.x + step * self.root.T[axes], anchors)[1]) @ self.root / step
            found = np.isfinite(change).all(axis=1)
            np.add.at(total, axes[found], change[found])
            np.add.at(counts, axes[found], 1)
        self._end(start, np.ones(chains, bool))
        total /= counts.clip(1)[:, None]
        total[counts == 0, counts == 0] = PROBE**-2  # the model is undefined that close
        values, vectors = np.linalg.eigh((total + total.T) / 2)
        return (vectors * np.abs(values)) @ vectors.T

    def _begin(self) -> tuple[Array | None, Array, Array]:
        """Save the state, and return what stays still in a move, with the log density and its gradient."""
        normals, inputs = self.density.save().normals, self.place.inputs
        if not self.centring:
            return None, *self._posterior(None)
        magnification = self.centring.magnification(inputs, self.density.dimensions)
        return self.centring.anchors(inputs, normals), *self._posterior(magnification)

    def _visit(self, x: Array, anchors: Array | None) -> tuple[Array, Array]:
        self.place, magnification = self.space.at(x), None
        if self.centring and anchors is not None:
            magnification = self.centring.magnification(self.place.inputs, self.density.dimensions)
            self.centring.normals(self.place.inputs, magnification, anchors, out=self.density.state.normals)
        self.density.evaluate(self.place.inputs)
        return self._posterior(magnification)

    def _posterior(self, magnification: Array | None) -> tuple[Array, Array]:
        log_density, scores = self.density.totals()
        if self.centring and magnification is not None:
            log_volume, along = self.centring.along(self.density, magnification)
            log_density += log_volume
            scores += along
        return log_density + self.place.log_prior, self.place.pulled_back(scores)

    def _end(self, start: ChainPlace, rejected: np.ndarray) -> None:
        if rejected.any():
            self.density.restore(np.flatnonzero(rejected))
            self.place = self.space.at(np.where(rejected[:, None], start.x, self.place.x))
            self.density.place(self.place.inputs)
