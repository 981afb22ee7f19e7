"""Draws of the population's tastes, before anyone's answers are known."""

import math
from dataclasses import dataclass, replace

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.compiler.lowering.program import Program
from choicelang.runtime.execution.blocks import blocks_for, packed_shape
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.prior import DEFAULT_DRAWS, KEPT_BYTES, prior_points
from choicelang.runtime.integration.sequences import mixed

FEWEST_SETS = 64  # in a pool, however many dimensions they have
MOST_SETS = 600  # which leave a twenty-fourth of one set's error in a total
DRAWS_IN_TOTAL = 2**20  # over all people, behind a total
FEWEST_DRAWS = 128  # of each person, behind a total
RUN_SALT = -1  # which no seed is


@dataclass
class _People:
    n_persons: int
    n_classes: int
    dimensions: int
    person_keys: np.ndarray
    appearance: Integers
    centred: bool = False


def population_points(program: Program, person_keys: np.ndarray) -> Points | None:
    """Each person's draws, which follow their key. There are none without random variables.

    Many people share the sets of a pool, since making a set for each would take longer than predicting with it.
    """
    if not (dimensions := program.variables.person.dimensions.size):
        return None
    seed = program.model.settings.seed
    room = max(FEWEST_SETS, KEPT_BYTES // (8 * math.prod(packed_shape(dimensions, DEFAULT_DRAWS))))
    keys = person_keys if len(person_keys) <= room else np.arange(min(room, MOST_SETS), dtype=np.uint64)
    people = _People(len(keys), len(program.model.classes) or 1, dimensions, keys, np.arange(len(keys)))
    points = prior_points(people, "sobol", DEFAULT_DRAWS, seed)
    return points if keys is person_keys else points.of_people(_picks(person_keys, seed, len(keys)))


def for_totals(points: Points, person_keys: np.ndarray, weights: Array) -> Points:
    """As few of each person's `population_points` as a weighted total over many people needs.

    A run of Sobol points is evenly spread if it starts at a multiple of its length, and that is a power of two. Each
    person takes one such run, and their errors cancel.
    """
    people = weights.sum() ** 2 / (weights @ weights)  # who would count as much with equal weights
    count = max(FEWEST_DRAWS, 2 ** math.ceil(math.log2(DRAWS_IN_TOTAL / people)))
    if count > DEFAULT_DRAWS:
        return points
    blocks = blocks_for(count)
    return replace(
        points,
        first=points.first + blocks * _picks(person_keys, RUN_SALT, DEFAULT_DRAWS // count),
        blocks=np.full(len(person_keys), blocks),
        log_scale=points.log_scale + math.log(DEFAULT_DRAWS / count),
    )


def _picks(person_keys: np.ndarray, salt: int, count: int) -> Integers:
    """A number below `count` for each person, as if at random."""
    return (mixed(person_keys, salt) % np.uint64(count)).astype(np.int64)
