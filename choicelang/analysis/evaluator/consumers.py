"""Simulated consumers for a block of amounts: each has a task, a class, tastes and errors, and spends its budget."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from choicelang.analysis.evaluator.batch import Batch
from choicelang.analysis.evaluator.cases import CHUNK, PART, Cases
from choicelang.analysis.evaluator.core import Evaluator
from choicelang.analysis.evaluator.revealed_tastes import RevealedTastes, revealed_tastes
from choicelang.analysis.evaluator.tastes import dimensions_read
from choicelang.compiler.graph.algebra import element, exp, lookup, where
from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import ZERO, Array, Node, rewrite
from choicelang.compiler.lowering.amounts import AmountBlock
from choicelang.compiler.lowering.expressions import Context
from choicelang.dsl.diagnostics import error
from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.demand import Demand, ErrorDraws, Goods, demand
from choicelang.runtime.integration.sequences import mixed, numbered_keys, pseudo_random, sobol

TOTAL_DRAWS, TOTAL_ERRORS = 2**21, 2**25  # over all tasks, and over their goods too, within these limits for each
FEWEST_DRAWS, FEWEST_WITH_TASTES, MOST_DRAWS = 64, 256, 2**14


class Purchases(NamedTuple):
    """Means over the consumers of each task: `amounts` and `consuming` are [parameters, state, task, slot].

    With two states, `surplus` is [parameters, task, kind, draw], and `masses` is the probability of each of those.
    """

    amounts: Array
    consuming: Array
    surplus: Array
    masses: Array


class Consumers:
    """Those of one block, in one state of the data or two: the `contexts`. They have the same errors in both.

    A consumer's `kind` is a class with a pattern of attendance. If the evaluator is a posterior, their tastes follow
    each person's answers at `theta`, and their errors agree with any amounts that the data hold.
    """

    def __init__(self, evaluator: Evaluator, block: AmountBlock, contexts: Sequence[Context], theta: Array) -> None:
        self._evaluator, self._block, self._theta = evaluator, block, theta
        program = evaluator.program
        self._is_conditional = evaluator.posterior is not None
        self.knows_amounts = self._is_conditional and block.is_answered
        if self._is_conditional:
            _refuse_unrevealed(evaluator)
        self.n_classes = len(program.model.classes) or 1
        self._n_patterns = 2 ** len(program.model.attended)
        self.n_kinds = self.n_classes * self._n_patterns
        self._states = [[*map(self._of_kind, self._quantities(context))] for context in contexts]
        self._revealed: list[Node] = []
        if self.knows_amounts:  # which say nothing of the error of a good that was not on offer
            log_shares = where(block.situation().available, block.log_shares(), -np.inf)
            self._revealed = [block.chosen, self._of_kind(log_shares)]
        self._dimensions = dimensions_read(program, list(chain(*self._states, self._revealed)))

    def _quantities(self, context: Context) -> list[Node]:
        """The fields of `Goods`, and then the probability of a kind."""
        program, block = self._evaluator.program, self._block
        situation = block.relative_situation(context)
        utility = where(situation.available, situation.utility, -np.inf)
        arguments = [situation.arguments[name] for name in ("gamma", "alpha", "price", "sigma")]
        log_mass = ZERO
        if not self._is_conditional:
            log_mass = program.log_membership(context) + program.attendance.log_prior(context)
        return [utility, *arguments, block.budget(context), exp(log_mass)]

    def _of_kind(self, node: Node) -> Node:
        """A quantity for the kind that is a case's PART."""
        program, kinds = self._evaluator.program, np.arange(self.n_kinds)
        if patterns := program.attendance.patterns:
            pattern = lookup(PART, (kinds % self._n_patterns).tolist())
            node = rewrite(
                program.attendance.by_pattern(node),
                lambda part: element(part, patterns, pattern) if part.known else None,
            )
        if program.classes:
            node = element(node, program.classes, lookup(PART, (kinds // self._n_patterns).tolist()))
        return node

    @property
    def has_tastes(self) -> bool:
        """Whether consumers differ in anything but their errors."""
        return bool(self._dimensions) or self.n_kinds > 1

    @cached_property
    def draws(self) -> int:
        """How many consumers of each kind stand for a task. It is a power of 2, as Sobol points need."""
        total = min(TOTAL_DRAWS, TOTAL_ERRORS // self._block.alternatives.axis.size)
        wanted = max(1, total // (self._evaluator.panel.n_tasks * self.n_kinds))
        fewest = FEWEST_WITH_TASTES if self._dimensions else FEWEST_DRAWS
        return min(max(1 << wanted.bit_length() - 1, fewest), MOST_DRAWS)

    def cells(self, draws: int) -> int:
        """How many numbers one task takes, for each set of parameters."""
        slots = self._block.alternatives.axis.size
        return self.n_kinds * max(draws, self._n_tastes(draws) * slots * self.n_classes)

    def in_chunks(self, tasks: Integers) -> list[Integers]:
        """Runs of tasks that are small enough to be simulated at once."""
        step = max(1, CHUNK // self.cells(self.draws))
        return [tasks[first : first + step] for first in range(0, len(tasks), step)]

    def _n_tastes(self, draws: int) -> int:
        """With random variables, each block of errors has tastes of its own."""
        return draws // capacity(1) if self._dimensions else 1

    def simulate(self, tasks: Integers, draws: int, thetas: Array) -> Purchases:
        """A task has the same consumers at all `thetas`. One that is listed again has new ones."""
        slots, tastes = self._block.alternatives.axis, self._n_tastes(draws)
        shape = len(tasks), self.n_kinds, tastes
        owner, kind, taste = np.indices(shape).reshape(3, -1)
        shifts = pseudo_random(self._keys(tasks), slots.size + len(self._dimensions), 1)[..., 0]
        z, masses = self._tastes(tasks, tastes, shifts[:, slots.size :])
        z = np.broadcast_to(z, (*shape, len(self._dimensions))).reshape(len(owner), -1)
        program, n_cases = self._evaluator.program, len(owner)
        cases = Cases(program, (), self._dimensions, tasks[owner], np.zeros_like(owner), kind, np.ones(n_cases), z)

        def computed(nodes: Sequence[Node]) -> list[Array]:
            """As [parameters times case, slot]."""
            found = Batch(cases, nodes, len(thetas), [slots], interpreted=True)(thetas) if nodes else []
            return [values[:, :, 0].reshape(-1, slots.size) for values in found]

        states, weights = [], []
        for nodes in self._states:
            utility, gamma, alpha, price, sigma, budget, mass = computed(nodes)
            states.append(Goods(utility, gamma, alpha, price, sigma[:, 0], budget[:, 0]))
            weights.append(mass[:, 0].reshape(len(thetas), *shape) * masses[..., None] / tastes)
        blocks = draws // capacity(tastes)
        points = sobol(numbered_keys(1, self._seed), slots.size, draws)[0]
        first_blocks = np.tile(taste * blocks, len(thetas))
        error_shifts = np.tile(shifts[owner, : slots.size], (len(thetas), 1))
        errors = ErrorDraws(points, blocks, first_blocks, error_shifts, *computed(self._revealed))
        return _averaged(demand(states, errors, self._block.outside_slot, self._evaluator.threads), np.array(weights))

    @property
    def _seed(self) -> int:
        return self._evaluator.model.settings.seed

    def _keys(self, tasks: Integers) -> np.ndarray:
        """A key that follows the person and the task's place among theirs. Equal tasks must be adjacent."""
        panel = self._evaluator.panel
        people, order = panel.owners[tasks], np.arange(len(tasks))
        repeats = order - np.maximum.accumulate(np.where(np.diff(tasks, prepend=-1), order, 0))
        keys = mixed(self._evaluator.sample.person_keys[people], self._seed)
        return mixed(mixed(keys, tasks - panel.starts[people]), repeats)

    def _tastes(self, tasks: Integers, count: int, shifts: Array) -> tuple[Array, Array]:
        """Standard normals [task, kind, taste, dimension], and a factor of each [task, kind]'s probability."""
        if self._is_conditional and self.has_tastes:
            people = self._evaluator.panel.owners[tasks]
            return self._posterior.z[people, :, :count][..., self._dimensions], self._posterior.classes[people]
        if not self._dimensions:
            return np.zeros(0), np.ones((1, 1))
        from scipy.special import ndtri

        points = sobol(numbered_keys(1, self._seed + 1), len(self._dimensions), count)[0].T
        return ndtri(((points + shifts[:, None]) % 1).clip(np.finfo(float).eps))[:, None], np.ones((1, 1))

    @cached_property
    def _posterior(self) -> RevealedTastes:
        return revealed_tastes(self._evaluator, self._theta, self._n_tastes(self.draws))


def _averaged(found: Demand, weights: Array) -> Purchases:
    """Add up the cases of each task, whose probabilities are [state, parameters, task, kind, taste]."""
    by_task = weights.reshape(*weights.shape[:3], -1)
    amounts, consuming = (
        np.einsum("sptcj,sptc->pstj", values.reshape(*by_task.shape, -1), by_task)
        for values in (found.amounts, found.consuming)
    )
    # With tastes last, the first draws of a task differ in them, and so can stand for all its draws.
    surplus = found.surplus.reshape(*weights.shape[1:], -1).swapaxes(-1, -2)
    masses = np.broadcast_to(weights[-1][..., None, :] / max(surplus.shape[-2], 1), surplus.shape)
    by_draw = (*weights.shape[1:4], -1)
    return Purchases(amounts, consuming, surplus.reshape(by_draw), masses.reshape(by_draw))


def _refuse_unrevealed(evaluator: Evaluator) -> None:
    model = evaluator.model
    spans = {f"`attend {name}`": line.span for name, line in model.attended.items()}
    spans |= {
        f"`{name}`, drawn in each task": one.span for name, one in model.randoms.items() if one.drawn_each == "task"
    }
    for what, span in spans.items():
        message = f"amounts can be forecast given people's tastes and classes, but not given {what}"
        raise error("population-only", span, message, "leave out `--given-answers`")
