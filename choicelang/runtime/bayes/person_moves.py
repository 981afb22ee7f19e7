"""Hamiltonian moves of each person's standard normals, given the parameters."""

import math

import numpy as np

from choicelang.compiler.graph.algebra import dot
from choicelang.compiler.graph.interpreter import Panel
from choicelang.compiler.graph.node import PERSON, Array, Axis, leaf
from choicelang.compiler.passes.signature import Output
from choicelang.runtime.bayes.density import JointDensity, in_lanes
from choicelang.runtime.execution.chain_kernel import ChainKernel, zeros
from choicelang.runtime.execution.kernel import Kernel

TRAJECTORY = 1.9  # in a person's standard deviations: a little over a quarter turn, which forgets the start
ACCEPTANCE = 0.8
MOST_STEPS = 12
MOST_REDRAWS = 1_000
IMPOSSIBLE = -1e100
JITTER = (0.75, 1.25)


class PersonMoves:
    """Everyone has a metric and a step size of their own, and is accepted or rejected alone.

    So the steps need not shrink as the sample grows, and one person's sharp posterior holds no one else back.
    """

    def __init__(self, density: JointDensity, random: np.random.Generator) -> None:
        self.density, self.random = density, random
        state = density.state
        chains, blocks, dimensions, lanes = state.normals.shape
        self.steps = math.ceil(1.3 * dimensions**0.25)
        self._fewest_steps = self.steps
        self._sizes = np.full((blocks, lanes), TRAJECTORY / self.steps / 2)
        self._momentum, self._step = zeros(state.normals.shape), zeros(state.log_density.shape)
        self._roots = zeros((2, blocks, dimensions, dimensions, lanes))  # of each covariance, and its transpose
        self._roots[:] = np.eye(dimensions)[..., None]
        product = _product(density.n_persons, dimensions, density.kernel.threads)
        self._drift, self._kick = (
            ChainKernel(
                product,
                chains,
                {"matrix": np.broadcast_to(root, (chains, *root.shape)), "vector": vector, "step": self._step},
            )
            for root, vector in zip(self._roots, (self._momentum, state.slopes), strict=True)
        )

    def find_possible(self) -> None:
        """Draw afresh anyone whose answers are impossible where they stand, as they can be where a model has edges."""
        state = self.density.state
        for _ in range(MOST_REDRAWS):
            chains, blocks, lanes = np.nonzero(~(state.log_density > IMPOSSIBLE))
            if not len(chains):
                return
            state.normals[chains, blocks, :, lanes] = self.random.normal(0, 1.5, (len(chains), self.density.dimensions))
            self.density.evaluate()

    def move(self, gain: float = 0.0) -> None:
        """Move everyone once. During warm-up, `gain` says how far to tune the step sizes."""
        density, state, momentum = self.density, self.density.state, self._momentum
        drift, kick = self._drift.arrays["result0"], self._kick.arrays["result0"]
        before = density.save()
        self.random.standard_normal(out=momentum)
        np.multiply(self._sizes, self.random.uniform(*JITTER, self._step.shape), out=self._step)
        energy = _kinetic(momentum) - before.log_density

        self._kick.run()
        momentum += kick / 2
        for step in range(self.steps, 0, -1):
            self._drift.run()
            np.add(state.normals, drift, out=state.normals)
            density.evaluate()
            self._kick.run()
            momentum += kick if step > 1 else kick / 2

        log_ratio = energy - _kinetic(momentum) + state.log_density
        density.restore(*np.nonzero(~(log_ratio > -self.random.standard_exponential(log_ratio.shape))))
        if gain:
            acceptance = np.nan_to_num(np.exp(log_ratio.clip(max=0))).mean(axis=0)
            self._sizes = (self._sizes * np.exp(gain * (acceptance - ACCEPTANCE))).clip(max=TRAJECTORY / self.steps)

    def adopt(self, roots: Array) -> None:
        """Take the root of each person's metric, [person, dimension, dimension]."""
        root = in_lanes(roots, len(self._sizes))
        self._roots[0] = root
        self._roots[1] = root.swapaxes(1, 2)

    def choose_steps(self) -> None:
        """Take enough steps for most people to go most of the way."""
        needed = round(0.7 * TRAJECTORY / np.quantile(self._sizes, 0.25))
        self.steps = min(max(needed, self._fewest_steps), MOST_STEPS)
        self._sizes = self._sizes.clip(max=TRAJECTORY / self.steps)


def _kinetic(momentum: Array) -> Array:
    return np.einsum("cbdl,cbdl->cbl", momentum, momentum) / 2


def _product(n_persons: int, dimensions: int, threads: int) -> Kernel:
    """Each person's step times their matrix times their vector. NumPy takes ten times as long over small matrices."""
    rows, columns = Axis("row", dimensions), Axis("column", dimensions)
    matrix, vector = leaf("input", "matrix", (PERSON, rows, columns)), leaf("input", "vector", (PERSON, columns))
    product = leaf("input", "step", (PERSON,)) * dot(columns, matrix, vector)
    return Kernel([Output(product)], Panel(np.arange(n_persons + 1)), threads=threads, regroup=False)
