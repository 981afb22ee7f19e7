"""Hamiltonian moves of all the parameters at once, with people's standard normals carried along."""

import math
from functools import partial

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.centring import AnchorMap, Centring
from choicelang.runtime.bayes.density import JointDensity
from choicelang.runtime.bayes.leapfrog import kick_and_drift
from choicelang.runtime.bayes.space import ChainPlace, Space

# Trajectories, in standard deviations. Given people's normals the parameters have less room than in all, and going
# past the middle of that room makes up for some of it.
TRAJECTORY = 1.6
TRAJECTORY_GIVEN_PEOPLE = 2.3
JITTER = (0.7, 1.25)
ACCEPTANCE = 0.75
LONGEST_STEP = 1.2
MOST_STEPS = 64
MOST_FIRST_STEPS = 6  # until the first metric is replaced, which is sooner done than walking with a bad one
CAUTIOUS = 0.05  # the share of moves with much shorter steps, which free a chain from a narrow place
PROBE = 0.1  # standard deviations, for differences of the gradient
PROBES = 128  # for few parameters, the curvature is averaged over chains until about this many are used


class ParameterMoves:
    """The chains share a metric and a step size. `root` times its transpose is the metric's covariance."""

    def __init__(self, density: JointDensity, space: Space, x: Array, root: Array, random: np.random.Generator) -> None:
        self.density, self.space, self.random = density, space, random
        self.root = root
        self.centring: Centring | None = None
        self._anchors = np.empty_like(density.state.normals)  # what stays still in a move
        self.size = 0.5
        self._most_steps = MOST_FIRST_STEPS if density.dimensions else MOST_STEPS
        self.trajectory = TRAJECTORY_GIVEN_PEOPLE if density.dimensions else TRAJECTORY
        self.place = space.at(x)
        self.gradient = np.zeros_like(x)  # where the latest move began
        density.evaluate(self.place.inputs)

    def adopt(self, centring: Centring) -> None:
        self.centring = centring
        self.density.adopt_centres(centring.centres)

    def move(self, gain: float = 0.0) -> None:
        """Move every chain once. During warm-up, `gain` says how far to tune the step size."""
        random, start = self.random, self.place
        log_density, self.gradient = self._begin()
        momentum = random.standard_normal(start.x.shape)
        energy = (momentum * momentum).sum(axis=1) / 2 - log_density
        length = self.trajectory * random.uniform(*JITTER)
        steps = min(math.ceil(length / self.size), self._most_steps)
        size = min(length / steps, self.size) / (5 if not gain and random.random() < CAUTIOUS else 1)
        kick, drift = kick_and_drift(size)

        x = start.x
        momentum += kick / 2 * self.gradient @ self.root
        for step in range(steps, 0, -1):
            x = x + drift * momentum @ self.root.T
            log_density, gradient = self._visit(x)
            momentum += (kick if step > 1 else kick / 2) * gradient @ self.root

        log_ratio = energy - (momentum * momentum).sum(axis=1) / 2 + log_density
        self._end(start, ~(log_ratio > -random.standard_exponential(len(x))))
        if gain:
            acceptance = np.nan_to_num(np.exp(log_ratio.clip(max=0))).mean()
            self.size = min(self.size * math.exp(gain * (acceptance - ACCEPTANCE)), LONGEST_STEP)

    def scatter(self, reach: float) -> None:
        """Start the chains apart, by `reach` standard deviations or as far as the density falls no faster than that."""
        start = self.place
        before, _ = self._begin()
        offsets = reach * self.random.standard_normal(start.x.shape) @ self.root.T
        for _ in range(8):
            far = ~(self._visit(start.x + offsets)[0] > before - reach**2 * (self.space.size + 4))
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
            self._most_steps = min(2 * self._most_steps, MOST_STEPS)
            self.size = max(self.size, 0.25)
            whitened = (gradients - gradients.mean(axis=0)) @ self.root
            weight = len(gradients) + 3 * self.space.size
            curvature = (np.nan_to_num(whitened.T @ whitened) + 3 * self.space.size * curvature) / weight
        values, vectors = np.linalg.eigh(curvature)
        self.root = self.root @ vectors / np.sqrt(values.clip(1e-3, 1e12))

    def curvature(self) -> Array:
        """By differences along the metric's axes, and made positive. Each chain probes a different axis."""
        start, size, chains = self.place, self.space.size, self.density.chains
        _, here = self._begin()
        total, counts = np.zeros((size, size)), np.zeros(size)
        for turn in range(min(size, math.ceil(max(size, PROBES) / chains))):
            axes = (turn + np.arange(chains) * math.ceil(size / chains)) % size
            step = PROBE * (-1) ** np.arange(chains)[:, None]
            change = (here - self._visit(start.x + step * self.root.T[axes])[1]) @ self.root / step
            found = np.isfinite(change).all(axis=1)
            np.add.at(total, axes[found], change[found])
            np.add.at(counts, axes[found], 1)
        self._end(start, np.ones(chains, bool))
        total /= counts.clip(1)[:, None]
        total[counts == 0, counts == 0] = PROBE**-2  # the model is undefined that close
        values, vectors = np.linalg.eigh((total + total.T) / 2)
        return (vectors * np.abs(values)) @ vectors.T

    def _begin(self) -> tuple[Array, Array]:
        """Save the state and find the anchors. Return the log density and its gradient."""
        normals = self.density.save().normals
        if motion := self._motion():
            self.density.each_chain(partial(motion.find_anchors, normals, self._anchors))
        return self._posterior(motion)

    def _visit(self, x: Array) -> tuple[Array, Array]:
        self.place = self.space.at(x)
        if motion := self._motion():
            self.density.each_chain(partial(motion.find_normals, self._anchors, self.density.state.normals))
        self.density.evaluate(self.place.inputs)
        return self._posterior(motion)

    def _motion(self) -> AnchorMap | None:
        return self.centring.at(self.place.inputs) if self.centring else None

    def _posterior(self, motion: AnchorMap | None) -> tuple[Array, Array]:
        log_density, scores, _ = totals = self.density.totals()
        if self.centring and motion:
            log_volume, along = self.centring.along(self.density, totals, motion)
            log_density += log_volume
            scores += along
        return log_density + self.place.log_prior, self.place.pulled_back(scores)

    def _end(self, start: ChainPlace, rejected: np.ndarray) -> None:
        if rejected.any():
            self.density.restore_chains(rejected)
            self.place = self.space.at(np.where(rejected[:, None], start.x, self.place.x))
            self.density.place(self.place.inputs)
