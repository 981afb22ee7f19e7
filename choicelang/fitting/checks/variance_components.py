"""Flat directions that show only in the mean over the draws, as when only a sum of two variances is identified.

They hold for draws of any size. Small draws make a rule of few points all but exact, so noise cannot hide them.
"""

from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.fitting.checks.null_space import (
    FlatDirection,
    flat,
    has_enough_records,
    has_full_rank,
    normalised_circuits,
)
from choicelang.fitting.checks.scores import ScoreMatrix
from choicelang.fitting.checks.subsample import Subsample, uniform
from choicelang.runtime.integration import gauss_hermite

SCREEN_SIZE = 1e-3  # of the draws in the quick rule
SUSPECT = 3e-5  # a singular value under which the quick rule passes a direction on
SUSPECT_PART = 1e-3  # of such a direction, for a parameter to be a suspect
FLAT = 1e-9  # a singular value under which the rule of high degree finds a direction flat
FLAT_PART = 1e-4
MOST_POINTS = 4100  # in that rule
MOST_NODES = 24  # and in one of its dimensions
EXACT_DIGITS = 5.5  # its draws shrink until their power of one less than the nodes has this many zeros
MOST_DIMENSIONS = 7
ALL_DIMENSIONS = 4  # so few need no choosing among
PEOPLE = 60  # on whom that rule is run, and two more for each parameter
SETS = 8  # of values for the dimensions that it does not integrate


def integrated_flats(whole: Subsample, matrix: ScoreMatrix) -> list[FlatDirection]:
    """Find the directions that are flat only after integrating over the draws.

    A quick rule that is exact for variances clears most models. One of high degree judges the others.
    """
    count, shrink = whole.dimensions, 1 / np.sqrt(whole.panel.lengths.max())
    axes = np.hstack([np.eye(count), -np.eye(count)]) * np.sqrt(count) * SCREEN_SIZE * shrink
    scores = _scores(whole, matrix, axes[None], -np.log(2 * count))
    sizes = np.linalg.norm(scores, axis=0)
    if not np.isfinite(sizes).all() or has_full_rank(scores / np.where(sizes > 0, sizes, 1), SUSPECT):
        return []
    suspects = np.any(normalised_circuits(scores, SUSPECT, SUSPECT_PART), axis=0)
    few = Subsample(whole.problem, people=np.flatnonzero(whole.counted)[_informative_people(scores)])
    moving = np.arange(count) if count <= ALL_DIMENSIONS else _loaded(few, matrix, suspects)
    if not 0 < len(moving) <= MOST_DIMENSIONS:
        return []
    nodes = min(MOST_NODES, int(MOST_POINTS ** (1 / len(moving))))
    points, weights = gauss_hermite(nodes, len(moving))
    sets = np.repeat(3 * uniform(1, SETS, count)[..., None] - 1.5, len(points), axis=2)
    sets[:, moving] = points.T * 10 ** (-EXACT_DIGITS / (nodes - 1)) * min(1.0, 2 * shrink)
    scores = _scores(few, matrix, sets, np.log(weights))
    if not np.isfinite(scores).all():
        return []
    found = [row for row in normalised_circuits(scores, FLAT, FLAT_PART) if has_enough_records(scores, row)]
    return [replace(flat(matrix, row), integrated=True) for row in found]


def _scores(subsample: Subsample, matrix: ScoreMatrix, sets: Array, log_weights: Array | float) -> Array:
    return subsample.evaluate(matrix.theta, subsample.points(sets, log_weights))[1][:, matrix.examined] * matrix.units


def _informative_people(scores: Array) -> np.ndarray:
    """Some people at even steps, and those who alone inform a parameter."""
    count = PEOPLE + 2 * scores.shape[1]
    leverage = (np.linalg.qr(scores)[0] ** 2).sum(axis=1)
    return np.union1d(np.argsort(-leverage)[:count], np.arange(0, len(scores), len(scores) // count + 1))


def _loaded(subsample: Subsample, matrix: ScoreMatrix, suspects: np.ndarray) -> np.ndarray:
    """The dimensions that the suspects multiply. They have no score without them."""
    count = subsample.dimensions
    idle = suspects & ~_scores(subsample, matrix, np.zeros((1, count, 1)), 0.0).any(axis=0)
    return np.flatnonzero(
        [_scores(subsample, matrix, axis[None, :, None], 0.0)[:, idle].any() for axis in np.eye(count)]
    )
