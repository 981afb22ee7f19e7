"""Hamiltonian moves of each person's standard normals, given the parameters."""

from functools import partial

import numpy as np

from choicelang.compiler.graph.algebra import dot
from choicelang.compiler.graph.interpreter import Panel
from choicelang.compiler.graph.node import PERSON, Array, Axis, leaf
from choicelang.compiler.passes.signature import Output
from choicelang.runtime.bayes.density import JointDensity, half_squares, in_lanes
from choicelang.runtime.bayes.leapfrog import kick_and_drift
from choicelang.runtime.execution.chain_kernel import ChainKernel, zeros
from choicelang.runtime.execution.kernel import Kernel

TRAJECTORY = 1.9  # in a person's standard deviations: a little over a quarter turn, which forgets the start
ACCEPTANCE = 0.8
FEWEST_STEPS, MOST_STEPS = 2, 12
MOST_REDRAWS = 1_000
IMPOSSIBLE = -1e100
JITTER = (0.75, 1.25)


class PersonMoves:
    """Everyone has a step size of their own, and perhaps a metric, and is accepted or rejected alone.

    So the steps need not shrink as the sample grows, and one person's sharp posterior holds no one else back.
    """

    def __init__(self, density: JointDensity, random: np.random.Generator, own_metrics: bool) -> None:
        self.density = density
        self.random = random
        self.steps = FEWEST_STEPS
        self._sizes = np.full(density.counts.shape, TRAJECTORY / self.steps / 2)
        self._momentum = zeros(density.state.normals.shape)
        self._streams = random.spawn(density.chains)  # so that threads may draw the momenta
        self.metric = (OwnMetrics if own_metrics else SharedMetric)(density, self._momentum)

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
        kick, drift = kick_and_drift(self._sizes * self.random.uniform(*JITTER, state.log_density.shape))
        limits = -self.random.standard_exponential(kick.shape)
        log_ratio = -density.save().log_density

        def begin(chains: slice) -> None:
            for stream, own in zip(self._streams[chains], momentum[chains], strict=True):
                stream.standard_normal(out=own)
            log_ratio[chains] += half_squares(momentum[chains])

        def end(chains: slice) -> None:
            log_ratio[chains] += state.log_density[chains] - half_squares(momentum[chains])
            density.restore_people(~(log_ratio[chains] > limits[chains]), chains)

        density.each_chain(begin)
        self.metric.kick(kick / 2)
        for step in range(self.steps, 0, -1):
            self.metric.drift(drift)
            density.evaluate()
            self.metric.kick(kick if step > 1 else kick / 2)
        density.each_chain(end)
        if gain:
            acceptance = np.nan_to_num(np.exp(log_ratio.clip(max=0))).mean(axis=0)
            self._sizes = (self._sizes * np.exp(gain * (acceptance - ACCEPTANCE))).clip(max=TRAJECTORY / self.steps)

    def choose_steps(self) -> None:
        """Take enough steps for most people to go most of the way."""
        needed = round(0.7 * TRAJECTORY / np.quantile(self._sizes, 0.25))
        self.steps = min(max(needed, FEWEST_STEPS), MOST_STEPS)
        self._sizes = self._sizes.clip(max=TRAJECTORY / self.steps)


class SharedMetric:
    """One metric for everyone. Its root times its transpose is a covariance of the normals."""

    def __init__(self, density: JointDensity, momentum: Array) -> None:
        self._root = np.eye(density.dimensions)
        self._momentum = momentum
        self._density = density
        self._change = np.empty_like(momentum)

    def adopt(self, root: Array) -> None:
        self._root = root

    def drift(self, step: Array) -> None:
        """Move each person's normals by their `step` along the momentum."""
        self._density.each_chain(partial(self._add, self._density.state.normals, step, self._root, self._momentum))

    def kick(self, step: Array) -> None:
        """Move their momentum along the slopes."""
        slopes = self._density.state.slopes
        self._density.each_chain(partial(self._add, self._momentum, step, self._root.T.copy(), slopes))

    def _add(self, moved: Array, step: Array, matrix: Array, vectors: Array, chains: slice) -> None:
        change = np.matmul(matrix, vectors[chains], out=self._change[chains])
        change *= step[chains, :, None]
        moved[chains] += change


class OwnMetrics:
    """The same, with a metric for each person."""

    def __init__(self, density: JointDensity, momentum: Array) -> None:
        chains, blocks, dimensions, lanes = momentum.shape
        self._normals = density.state.normals
        self._momentum = momentum
        self._step = zeros((chains, blocks, lanes))
        self._roots = zeros((2, blocks, dimensions, dimensions, lanes))  # of each covariance, and its transpose
        self._roots[:] = np.eye(dimensions)[..., None]
        product = _product(density.n_persons, dimensions, density.kernel.threads)
        self._velocity, self._force = (
            ChainKernel(
                product,
                chains,
                {"matrix": np.broadcast_to(root, (chains, *root.shape)), "vector": vector, "step": self._step},
            )
            for root, vector in zip(self._roots, (momentum, density.state.slopes), strict=True)
        )

    def adopt(self, roots: Array) -> None:
        """Take the roots as [person, dimension, dimension]."""
        root = in_lanes(roots, self._roots.shape[1])
        self._roots[0] = root
        self._roots[1] = root.swapaxes(1, 2)

    def drift(self, step: Array) -> None:
        self._add(self._normals, step, self._velocity)

    def kick(self, step: Array) -> None:
        self._add(self._momentum, step, self._force)

    def _add(self, moved: Array, step: Array, product: ChainKernel) -> None:
        self._step[:] = step
        product.run()
        moved += product.arrays["result0"]


def _product(n_persons: int, dimensions: int, threads: int) -> Kernel:
    """Each person's step times their matrix times their vector. NumPy takes ten times as long over small matrices."""
    rows, columns = Axis("row", dimensions), Axis("column", dimensions)
    matrix, vector = leaf("input", "matrix", (PERSON, rows, columns)), leaf("input", "vector", (PERSON, columns))
    product = leaf("input", "step", (PERSON,)) * dot(columns, matrix, vector)
    return Kernel([Output(product)], Panel(np.arange(n_persons + 1)), threads=threads, regroup=False)
