"""The model's own likelihood with each person's random variables given, in place of being integrated out."""

from copy import copy
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.algebra import dot
from choicelang.compiler.graph.node import PERSON, Array, Axis, leaf
from choicelang.compiler.lowering.program import lower
from choicelang.compiler.lowering.variables import Standard
from choicelang.compiler.passes.signature import Output, score_port
from choicelang.runtime.execution.chain_kernel import ChainKernel, zeros
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.problem import Problem


class PeopleState(NamedTuple):
    """All chains' people. A person is a block and a lane, as the kernel has them."""

    normals: Array  # chain, block, dimension, lane: the standard normals behind the random variables
    log_density: Array  # chain, block, lane: of a person's normals and answers, with classes summed out
    slopes: Array  # like the normals: the derivatives by them
    scores: Array  # chain, block, input, lane: the derivatives by the kernel's inputs


class JointDensity:
    """`state` is updated in place. Only a model without random variables may have frequencies."""

    def __init__(self, problem: Problem, chains: int) -> None:
        likelihood, panel = problem.likelihood, problem.sample.panel
        self.chains = chains
        self.dimensions = likelihood.dimensions
        self.n_persons = likelihood.n_persons
        program = lower(problem.program.model, problem.sample, _given) if self.dimensions else problem.program
        loglik = program.integrated(program.log_integrand)
        self.kernel = Kernel([Output(loglik)], panel, gradient=True, threads=likelihood.threads)
        self._bound = ChainKernel(self.kernel, chains)
        self.counts = self.kernel.in_lanes(likelihood.importance if not self.dimensions else np.ones(self.n_persons))
        self.is_person = self._bound.is_person.ravel() > 0  # of the rows of `by_person`

        arrays, name = self._bound.arrays, self.kernel.signature.active[0].detail
        blocks, lanes = self.counts.shape
        none = zeros((chains, blocks, 0, lanes))
        self._inputs = arrays[name]
        self.state = PeopleState(
            arrays.get("normals", none),
            arrays["result0"],
            arrays.get(score_port("normals"), none),
            arrays[score_port(name)],
        )
        self._saved = PeopleState(*map(copy, self.state))

    def evaluate(self, inputs: Array | None = None) -> None:
        """Bring the state up to date with its normals, and with new `inputs` [chain, input] if they are given."""
        if inputs is not None:
            self.place(inputs)
        self._bound.run()

    def place(self, inputs: Array) -> None:
        self._inputs[:] = inputs[..., None]

    def totals(self) -> tuple[Array, Array]:
        """Each chain's log density, and its derivatives by the inputs."""
        state = self.state
        log_density = state.log_density.reshape(self.chains, -1) @ self.counts.ravel()
        return log_density, (state.scores @ self.counts[..., None]).sum(axis=1)[..., 0]

    def save(self) -> PeopleState:
        """Remember the state before a move."""
        for saved, current in zip(self._saved, self.state, strict=True):
            saved[...] = current
        return self._saved

    def restore(self, *rejected: np.ndarray) -> None:
        """Go back to the saved state for some chains, or for some people as arrays of chains, blocks and lanes."""
        for saved, current in zip(self._saved, self.state, strict=True):
            where: tuple = (*rejected[:2], ..., *rejected[2:])
            current[where] = saved[where]


def by_person(values: Array) -> Array:
    """[chain, block, item, lane] as [person, chain, item], with a row for each spare lane too."""
    chains, blocks, items, lanes = values.shape
    return values.transpose(1, 3, 0, 2).reshape(blocks * lanes, chains, items)


def in_lanes(values: Array, blocks: int) -> Array:
    """[person, ...] as [block, ..., lane], where the people are the rows of `by_person`."""
    return np.moveaxis(values.reshape(blocks, len(values) // blocks, *values.shape[1:]), 1, -1)


def _given(dimensions: Axis, classes: Axis | None) -> Standard:
    normals = leaf("input", "normals", (PERSON, dimensions), active=True)
    return Standard(dimensions, normals, log_weight=-0.5 * dot(dimensions, normals, normals))
