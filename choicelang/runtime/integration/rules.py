"""Integration rules for a standard normal, made to be moved onto a posterior that is only roughly normal.

Their tails outlast any posterior's, and they give a normal's mean and variance all but exactly. The scores of a person
with many tasks are large and nearly linear in the draws, and their noise would otherwise drown the derivatives.
"""

import math
from functools import cached_property, lru_cache

import numpy as np

from choicelang.dsl.diagnostics import error
from choicelang.dsl.settings import MOST_DRAWS, MOST_NODES
from choicelang.frozen import frozen
from choicelang.runtime.execution.blocks import packed
from choicelang.runtime.integration.sequences import Floats, Keys, mixed, normal_pairs, pseudo_random, sobol

LATTICE_DIMENSIONS = 2
MANY_DIMENSIONS = 13  # from here on, a few hundred points cannot show a posterior's moments
MANY_POINTS = 14  # for each entry of a covariance
MOST_SPHERICAL = 512  # points, once they are many
LOGISTIC_SCALE = 0.68
RADIAL_SCALE = 0.56
STRETCH = 4.0  # how far out, in standard deviations, a lattice starts to spread


@frozen
class Cubature:
    """Independent randomisations of one rule. The weights of each sum to 1."""

    points: Floats  # set, dimension, point
    log_weights: Floats  # set, point

    @cached_property
    def weights(self) -> Floats:
        return np.exp(self.log_weights)

    @cached_property
    def blocks(self) -> Floats:
        """Packed for a kernel that multiplies by the prior itself."""
        return packed(self.points, self.log_weights + (self.points**2).sum(axis=1) / 2)


def randomised_rule(keys: Keys, dimensions: int, count: int, nearly_normal: bool = False) -> Cubature:
    """Sobol points suit skewed posteriors best. Their bias shows on `nearly_normal` ones, until they are more."""
    if dimensions <= LATTICE_DIMENSIONS and count >= 8**dimensions:
        return _shifted_lattice(keys, dimensions, count)
    least_sobol = MANY_POINTS * dimensions**2 * (2 if nearly_normal and count <= MOST_SPHERICAL else 1)
    if dimensions > LATTICE_DIMENSIONS and 4 * dimensions <= count < least_sobol:
        return _spherical_radial(keys, dimensions, count // (2 * dimensions))
    return _heavy_tailed_sobol(keys, dimensions, count)


@lru_cache(4)
def random_rotations(seed: int, count: int, dimensions: int) -> Floats:
    """Orthogonal matrices, each as likely as any other."""
    axes, triangle = np.linalg.qr(np.random.default_rng(seed % 2**64).normal(size=(count, dimensions, dimensions)))
    return np.asarray(axes * np.sign(np.einsum("kii->ki", triangle))[:, None], float)


def hermite_rule(nodes: int, dimensions: int) -> Cubature:
    points, weights = gauss_hermite(nodes, dimensions)
    return Cubature(points.T[None], np.log(weights)[None])


def gauss_hermite(nodes: int, dimensions: int = 1) -> tuple[Floats, Floats]:
    """The product rule for standard normals: points [point, dimension], and weights that sum to 1."""
    line, weights = np.polynomial.hermite_e.hermegauss(nodes)
    index = np.indices((nodes,) * dimensions).reshape(dimensions, -1).T
    return line[index], (weights / weights.sum())[index].prod(axis=1).clip(np.finfo(float).tiny)


def default_nodes(dimensions: int) -> int:
    return min(48, max(3, int(4100 ** (1 / dimensions))))


def require_few_nodes(nodes: int, dimensions: int) -> None:
    if nodes > MOST_NODES or nodes**dimensions > MOST_DRAWS:
        raise error(
            "too-many-draws",
            None,
            f"quadrature with {nodes:,} nodes for each of {dimensions} random variables is past the limit of "
            f"{MOST_NODES} nodes for each and {MOST_DRAWS:,} points in all",
            "use fewer nodes, or `draws adaptive`",
        )


def _shifted_lattice(keys: Keys, dimensions: int, count: int) -> Cubature:
    """The trapezoid rule on a ball. It converges as fast as Gauss-Hermite, and a random shift shows its error."""
    unit_ball = math.pi ** (dimensions / 2) / math.gamma(dimensions / 2 + 1)
    steps = (count / unit_ball) ** (1 / dimensions)
    # A shift does not show what the ball cuts off, so its radius errs on the large side.
    spacing = min(max(2.0 * math.sqrt(steps), 5.0), 9.0) / steps
    reach = math.ceil(steps) + 1
    grid = np.indices((2 * reach + 1,) * dimensions).reshape(dimensions, -1) - reach
    shifted = spacing * (grid + pseudo_random(keys, dimensions, 1) - 0.5)
    nearest = np.argpartition((shifted**2).sum(axis=1), count)[:, None, :count]
    even = np.take_along_axis(shifted, nearest, axis=2) / STRETCH
    points = STRETCH * np.sinh(even)
    return Cubature(points, _normalised((np.log(np.cosh(even)) - points**2 / 2).sum(axis=1)))


def _spherical_radial(keys: Keys, dimensions: int, shells: int) -> Cubature:
    """On each shell, both ends of a random set of axes. The radii are evenly spaced quantiles of a logistic."""
    sets, uniform = len(keys), pseudo_random(mixed(keys, -1), 2, shells * dimensions**2)
    normal = normal_pairs(uniform[:, 0], uniform[:, 1])[0]
    axes = np.linalg.qr(normal.reshape(sets, shells, dimensions, dimensions))[0]
    quantile = (np.arange(shells) + pseudo_random(keys, 1, 1)[:, 0]) / shells
    logistic = math.sqrt(dimensions - 0.5) + RADIAL_SCALE * np.log(quantile / (1 - quantile))
    radius = np.logaddexp(0, 3 * logistic) / 3  # bent to stay positive
    log_stride = -np.log(quantile * (1 - quantile)) - np.logaddexp(0, -3 * logistic)
    log_weights = _normalised((dimensions - 1) * np.log(radius) - radius**2 / 2 + log_stride)
    radius *= np.sqrt(dimensions / (np.exp(log_weights) * radius**2).sum(axis=1, keepdims=True))
    points = (np.concatenate([axes, -axes], axis=3) * radius[..., None, None]).swapaxes(1, 2)
    return Cubature(points.reshape(sets, dimensions, -1), _normalised(log_weights.repeat(2 * dimensions, axis=1)))


def _heavy_tailed_sobol(keys: Keys, dimensions: int, count: int) -> Cubature:
    """Logistic draws in opposite pairs. Adjusting their variance biases them, unless they are many."""
    uniform = sobol(keys, dimensions, (count + 1) // 2)
    half = LOGISTIC_SCALE * np.log(uniform / (1 - uniform))
    log_ratio = -(half**2 / 2 + np.log(uniform * (1 - uniform))).sum(axis=1)
    points = np.concatenate([half, -half], axis=2)[..., :count]
    log_weights = _normalised(np.tile(log_ratio, 2)[:, :count])
    if count >= MANY_POINTS * dimensions**2:
        values, vectors = np.linalg.eigh((points * np.exp(log_weights)[:, None]) @ points.mT)
        points = (vectors / np.sqrt(values)[:, None]) @ vectors.mT @ points
    return Cubature(points, log_weights)


def _normalised(log_weights: Floats) -> Floats:
    shifted = log_weights - log_weights.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
