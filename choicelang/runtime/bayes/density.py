"""The model's own likelihood with each person's random variables given, in place of being integrated out."""

from collections.abc import Callable
from copy import copy
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.algebra import element, lookup
from choicelang.compiler.graph.distinct import on_rows
from choicelang.compiler.graph.interpreter import Panel
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node, leaf, rewrite
from choicelang.compiler.lowering.program import Program, lower
from choicelang.compiler.lowering.variables import Standard
from choicelang.compiler.passes.signature import Output, score_port
from choicelang.dsl.diagnostics import error
from choicelang.runtime.bayes.inputs import Inputs
from choicelang.runtime.execution.chain_kernel import ChainKernel, zeros
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.threads import share_out
from choicelang.runtime.problem import Problem

APART_NUMBERS = 2**15  # in a chain's normals: from here on each chain is worked on alone, and threads share them out


class PeopleState(NamedTuple):
    """All chains' people. A person is a block and a lane, as the kernel has them."""

    normals: Array  # chain, block, dimension, lane: the independent standard normals behind the random variables
    log_density: Array  # chain, block, lane: of a person's normals and answers, with classes summed out
    slopes: Array  # like the normals: the derivatives by them
    answer_slopes: Array  # likewise: those of the answers alone, by the normals once they are correlated
    scores: Array  # chain, block, input, lane: the derivatives by the inputs that the kernel reads


class Totals(NamedTuple):
    """Sums over people, for each chain."""

    log_density: Array
    scores: Array  # chain, input
    slopes: Array  # chain, dimension, column: the slopes times each normal, and then times each column of the centres


class JointDensity:
    """`state` is updated in place.

    The normals are correlated outside the kernel. Inside, it would find every person's score for each correlation, of
    which only the sum is needed, and that is one product of matrices.
    """

    def __init__(self, problem: Problem, chains: int) -> None:
        likelihood = problem.likelihood
        self.chains = chains
        self.dimensions = likelihood.dimensions
        self.inputs = Inputs(likelihood.parameters, self.dimensions)
        program = lower(problem.program.model, problem.sample, _given) if self.dimensions else problem.program
        loglik = _reading(self.inputs, program, program.integrated(program.log_integrand))
        self.panel = problem.sample.panel
        self.owners = np.arange(likelihood.n_persons)  # the likelihood's person for each one here
        importance = likelihood.importance
        if self.dimensions and (likelihood.frequencies != 1).any():  # people who share a row do not share their normals
            self.owners = np.repeat(self.owners, likelihood.frequencies.astype(int))
            loglik, self.panel = _repeated(loglik, self.panel, self.owners)
            importance = likelihood.weights[self.owners]
        self.n_persons = len(self.owners)
        self.kernel = Kernel([Output(loglik)], self.panel, gradient=True, threads=likelihood.threads)
        self._bound = ChainKernel(self.kernel, chains)
        self.counts = self.kernel.in_lanes(importance)
        self.total_count = float(self.counts.sum())
        self.is_person = self._bound.is_person.ravel() > 0  # of the rows of `by_person`

        arrays = self._bound.arrays
        blocks, lanes = self.counts.shape
        shape = (chains, blocks, self.dimensions, lanes)
        self._read = arrays.get("theta", zeros((chains, len(self.inputs.read), lanes)))
        self._correlated = arrays.get("normals", zeros(shape))
        self._root = np.empty(0)
        self.state = PeopleState(
            zeros(shape) if self.inputs.groups else self._correlated,
            arrays["result0"],
            zeros(shape),
            arrays.get(score_port("normals"), zeros(shape)),
            arrays.get(score_port("theta"), zeros((chains, blocks, len(self.inputs.read), lanes))),
        )
        self._saved = PeopleState(*map(copy, self.state))
        # People side by side, for sums over them. These serve gradients alone, for which single precision is enough.
        self._slopes = np.empty((chains, 1 + bool(self.inputs.groups), self.dimensions, blocks, lanes), np.float32)
        self._weights = self.counts.astype(np.float32)
        self.adopt_centres(np.empty((blocks, 0, lanes)))

    def adopt_centres(self, centres: Array) -> None:
        """Take the columns [block, column, lane] by which `totals` multiplies the slopes, beside the normals."""
        self._columns = np.empty((self.chains, self.dimensions + centres.shape[1], *self.counts.shape), np.float32)
        self._columns[:, self.dimensions :] = centres.swapaxes(0, 1) * self.counts

    def each_chain(self, work: Callable[[slice], None]) -> None:
        """Call `work` for slices that cover the chains. They depend on the size alone, so threads change nothing."""
        if self.state.normals[0].size < APART_NUMBERS:
            work(slice(None))
            return

        def quietly(thread: int, first: int, last: int) -> None:
            with np.errstate(all="ignore"):  # which each thread must say for itself
                work(slice(first, last))

        share_out(quietly, [(chain, chain + 1) for chain in range(self.chains)], self.kernel.threads)

    def evaluate(self, inputs: Array | None = None) -> None:
        """Bring the state up to date with its normals, and with new `inputs` [chain, input] if they are given."""
        if inputs is not None:
            self.place(inputs)
        if self.inputs.groups:
            self.each_chain(self._correlate)
        self._bound.run()
        if self.dimensions:
            self.each_chain(self._add_population)

    def _correlate(self, chains: slice) -> None:
        np.matmul(self._root[chains], self.state.normals[chains], out=self._correlated[chains])

    def _add_population(self, chains: slice) -> None:
        """Add the normals' own density to that of the answers."""
        normals, log_density, slopes, answer_slopes, _ = (part[chains] for part in self.state)
        if self.inputs.groups:
            answer_slopes = np.matmul(self._root[chains], answer_slopes, out=slopes)
        np.subtract(answer_slopes, normals, out=slopes)
        log_density -= half_squares(normals)

    def place(self, inputs: Array) -> None:
        self._read[:] = inputs[:, self.inputs.read, None]
        if self.inputs.groups:
            self._root = self.inputs.root(inputs)[:, None]

    def totals(self) -> Totals:
        state, dimensions, people = self.state, self.dimensions, self.counts.size
        scores = np.zeros((self.chains, self.inputs.size))
        by_normals = np.empty((self.chains, self._slopes.shape[1], dimensions, dimensions))
        by_centres = np.empty((self.chains, dimensions, self._columns.shape[1] - dimensions))

        def add_up(chains: slice) -> None:
            scores[chains, self.inputs.read] = (state.scores[chains] @ self.counts[..., None]).sum(axis=1)[..., 0]
            if not dimensions:
                return
            slopes, columns = self._slopes[chains], self._columns[chains]
            columns[:, :dimensions] = state.normals[chains].swapaxes(1, 2)
            columns[:, :dimensions] *= self._weights
            for at, part in enumerate((state.slopes, state.answer_slopes)[: slopes.shape[1]]):
                slopes[:, at] = part[chains].swapaxes(1, 2)
            slopes, columns = slopes.reshape(*slopes.shape[:3], people), columns.reshape(len(columns), -1, people).mT
            by_normals[chains] = slopes @ columns[:, None, :, :dimensions]
            by_centres[chains] = slopes[:, 0] @ columns[..., dimensions:]

        self.each_chain(add_up)
        self.inputs.add_root_scores(scores, by_normals[:, -1])
        log_density = state.log_density.reshape(self.chains, -1) @ self.counts.ravel()
        return Totals(log_density, scores, np.concatenate([by_normals[:, 0], by_centres], axis=2))

    def person_scores(self, wanted: np.ndarray) -> np.ndarray:
        """Each person's derivatives by some inputs, as [person, chain, input] in single precision."""
        state, inputs = self.state, self.inputs
        if not np.isin(wanted, inputs.read).all():
            slopes, normals = (by_person(part.astype(np.float32)) for part in (state.answer_slopes, state.normals))
            scores = np.zeros((self.counts.size, self.chains, inputs.size), np.float32)
            scores[..., inputs.read] = by_person(state.scores)
            inputs.add_root_scores(scores, slopes[..., None] * normals[..., None, :])
            return scores[..., wanted]
        return by_person(state.scores[:, :, np.searchsorted(inputs.read, wanted)].astype(np.float32))

    def save(self) -> PeopleState:
        """Remember the state before a move."""

        def copy_state(chains: slice) -> None:
            for saved, current in zip(self._saved, self.state, strict=True):
                saved[chains] = current[chains]

        self.each_chain(copy_state)
        return self._saved

    def restore_chains(self, rejected: np.ndarray) -> None:
        """Go back to the saved state for the chains that are marked."""
        for chain in np.flatnonzero(rejected):
            for saved, current in zip(self._saved, self.state, strict=True):
                current[chain] = saved[chain]

    def restore_people(self, rejected: np.ndarray, chains: slice) -> None:
        """The same for the people of some chains who are marked, as [chain, block, lane]."""
        chain, block, lane = np.nonzero(rejected)
        for saved, current in zip(self._saved, self.state, strict=True):
            current[chains][chain, block, ..., lane] = saved[chains][chain, block, ..., lane]


def half_squares(values: Array) -> Array:
    """Half of each person's sum of squares."""
    return np.einsum("cbdl,cbdl->cbl", values, values) / 2


def by_person(values: Array) -> Array:
    """[chain, block, item, lane] as [person, chain, item], with a row for each spare lane too."""
    chains, blocks, items, lanes = values.shape
    return values.transpose(1, 3, 0, 2).reshape(blocks * lanes, chains, items)


def in_lanes(values: Array, blocks: int) -> Array:
    """[person, ...] as [block, ..., lane], where the people are the rows of `by_person`."""
    return np.moveaxis(values.reshape(blocks, len(values) // blocks, *values.shape[1:]), 1, -1)


def _given(dimensions: Axis, classes: Axis | None) -> Standard:
    return Standard(dimensions, leaf("input", "normals", (PERSON, dimensions), active=True), correlated=True)


def _repeated(loglik: Node, panel: Panel, owners: np.ndarray) -> tuple[Node, Panel]:
    """The graph and its panel for a copy of each of these people."""
    lengths = panel.lengths[owners]
    starts = np.concatenate([[0], np.cumsum(lengths)])
    tasks = np.arange(starts[-1]) + np.repeat(panel.starts[owners] - starts[:-1], lengths)
    return rewrite(loglik, on_rows(panel, {PERSON: owners, TASK: tasks})), Panel(starts)


def _reading(inputs: Inputs, program: Program, loglik: Node) -> Node:
    """The graph with its parameters taken from a vector of just the inputs that it reads."""
    axis = Axis("parameter", len(inputs.read))
    vector = leaf("input", "theta", (axis,), active=True)
    places = np.searchsorted(inputs.read, np.arange(inputs.size)).clip(max=axis.size - 1).tolist()

    def moved(node: Node) -> Node | None:
        if node.op != "element" or node.args[0] is not program.registry.vector:
            return None
        index = node.args[1]
        if index.op == "constant" and int(index.detail) not in inputs.read:
            message = "`method bayes` cannot sample a model that reads a correlation of its random variables"
            raise error("not-bayesian", None, message, "use it only in `derive`, or fit with `method likelihood`")
        return element(vector, axis, places[int(index.detail)] if index.op == "constant" else lookup(index, places))

    return rewrite(loglik, moved)
