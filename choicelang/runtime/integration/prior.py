"""Draws from the standard normal prior, whatever a person answered."""

import math
from functools import lru_cache

import numpy as np

from choicelang.compiler.graph.quantile import normal_quantile
from choicelang.dsl.diagnostics import error
from choicelang.runtime.execution.blocks import packed, packed_shape
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration import sequences
from choicelang.runtime.integration.pool import Respondents, uncentred
from choicelang.runtime.integration.rules import default_nodes, gauss_hermite
from choicelang.runtime.integration.sequences import Floats, mixed, numbered_keys

DEFAULT_DRAWS = 1000
POOL_BYTES = 256 * 2**20
HALTON_BYTES = 2 * 2**30
KEPT_BYTES = 32 * 2**20
CHUNK_BYTES = 2**19  # made at a time, so that the temporaries stay in the processor's cache
FEWEST_SETS = 3  # the simulation error is measured by handing people each other's sets

GENERATORS = {
    "adaptive": sequences.sobol,
    "sobol": sequences.sobol,
    "mlhs": sequences.latin_hypercube,
    "random": sequences.pseudo_random,
}


def prior_points(people: Respondents, scheme: str, count: int | None, seed: int) -> Points:
    """Points for unconditional integration. `adaptive` has nothing to adapt to here, and gives Sobol draws."""
    if scheme == "quadrature":
        nodes, weights = gauss_hermite(count or default_nodes(people.dimensions), people.dimensions)
        return uncentred(people, packed(nodes.T[None], np.log(weights)), np.zeros(people.n_persons, np.int64))
    count = count or DEFAULT_DRAWS
    set_bytes = 8 * math.prod(packed_shape(people.dimensions, count))
    chosen, spare = np.arange(people.n_persons), max(0, FEWEST_SETS - people.n_persons)
    labels: np.ndarray
    if scheme == "halton":
        _require_room_for_halton(people.n_persons, count, set_bytes)
        labels = np.concatenate([people.appearance, people.n_persons + np.arange(spare)])
    else:
        labels = np.concatenate([mixed(people.person_keys, seed), numbered_keys(spare, seed)])
        if len(labels) > (room := max(FEWEST_SETS, POOL_BYTES // set_bytes)):
            chosen, labels = labels % np.uint64(room), numbered_keys(room, seed)
    make = _recent_sets if len(labels) * set_bytes <= KEPT_BYTES else _sets
    return uncentred(people, make(scheme, labels.tobytes(), labels.dtype, people.dimensions, count), chosen)


def _sets(scheme: str, raw_labels: bytes, dtype: np.dtype, dimensions: int, count: int) -> Floats:
    generate, labels = sequences.halton if scheme == "halton" else GENERATORS[scheme], np.frombuffer(raw_labels, dtype)
    sets = np.empty((len(labels), *packed_shape(dimensions, count)))
    step = max(1, CHUNK_BYTES // sets[0].nbytes)
    for first in range(0, len(labels), step):
        uniform = generate(labels[first : first + step], dimensions, count)
        sets[first : first + step] = packed(normal_quantile(uniform), -math.log(count))
    sets.flags.writeable = False
    return sets


_recent_sets = lru_cache(4)(_sets)  # the fits of a study ask for the same ones again and again


def standard_normals(count: int, dimensions: int, seed: int) -> Floats:
    """One set of scrambled Sobol draws, [draw, dimension]."""
    return np.ascontiguousarray(normal_quantile(sequences.sobol(numbered_keys(1, seed), dimensions, count))[0].T)


def _require_room_for_halton(n_persons: int, count: int, set_bytes: int) -> None:
    if n_persons * set_bytes > HALTON_BYTES:
        raise error(
            "too-many-draws",
            None,
            f"{count:,} Halton draws for each of {n_persons:,} people need {n_persons * set_bytes / 2**30:.1f} GB, "
            f"and the limit is {HALTON_BYTES // 2**30} GB",
            "use fewer draws, or `adaptive` or `sobol`, which need little memory",
        )
