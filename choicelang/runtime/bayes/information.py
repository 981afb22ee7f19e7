"""The curvature of the posterior in many parameters, from the outer product of people's scores.

Differences of the gradient cost a pass over the data for each parameter, and show the curvature at one draw of people's
normals, which among hundreds of directions is near zero in some by chance. The outer product has neither fault.
"""

import math

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.runtime.bayes.centring import of_chain
from choicelang.runtime.bayes.parameter_moves import ParameterMoves

MANY_PARAMETERS = 100
CASES = 30  # people times draws, for each parameter
PROBE = 1e-4  # standard deviations, for differences of the prior's gradient


def information_draws(moves: ParameterMoves) -> int:
    """How many sweeps of all chains the outer product needs, or 0 if differences serve better."""
    density, space = moves.density, moves.space
    if not moves.centring or space.size <= MANY_PARAMETERS or density.n_persons < 2 * len(space.single):
        return 0
    return math.ceil(CASES * space.size / (density.n_persons * density.chains))


def information(moves: ParameterMoves) -> Array:
    """The outer product along the axes of the present metric, averaged over the chains."""
    density, space, place = moves.density, moves.space, moves.place
    identity, total = np.eye(place.inputs.shape[1]), np.zeros((space.size,) * 2)
    for chain, x in enumerate(place.x):
        here = space.at(np.tile(x, (len(identity), 1)))
        jacobian = here.pulled_back(identity) - here.pulled_back(0 * identity)
        scores = _scores(moves, chain)[density.is_person] @ (jacobian @ moves.root).astype(np.float32)
        total += scores.T @ scores
    return total / density.chains


def prior_curvature(moves: ParameterMoves) -> Array:
    """What the prior adds along the same axes."""
    space, root, x = moves.space, moves.root, moves.place.x.mean(axis=0)
    around = space.at(np.vstack([x, x + PROBE * root.T]))
    slopes = around.pulled_back(np.zeros_like(around.inputs)) @ root
    curvature = (slopes[0] - slopes[1:]) / PROBE
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    return (vectors * np.abs(values)) @ vectors.T


def _scores(moves: ParameterMoves, chain: int) -> np.ndarray:
    """Each person's derivatives by the inputs as their normals move along, [person, input]."""
    centring, state, dimensions = moves.centring, moves.density.state, moves.density.dimensions
    assert centring
    magnification = centring.magnification(moves.place.inputs[chain, None], dimensions)[0].astype(np.float32)
    by_anchor = of_chain(state.slopes, chain) @ magnification
    by_stretch = by_anchor[:, :, None] * of_chain(state.normals, chain)[:, None] + magnification.T
    scores = of_chain(state.scores, chain)
    scores += by_stretch.reshape(len(scores), -1) @ centring.stretch.T.astype(np.float32)
    blocks, _, lanes = state.normals.shape[1:]
    shift = centring.shift.reshape(len(centring.shifted), blocks, dimensions, lanes)
    shifted = np.einsum("qbdl,bld->blq", shift, by_anchor.reshape(blocks, lanes, dimensions))
    scores[:, centring.shifted] += shifted.reshape(len(scores), -1)
    return scores
