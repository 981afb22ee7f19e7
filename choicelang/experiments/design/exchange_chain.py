"""A chain of the search for any model. For each task in turn it scores many moves, and draws one by their merit."""

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.experiments.design.annealing import Goal, Stage
from choicelang.experiments.design.experiment import Sloped
from choicelang.experiments.design.information import Information
from choicelang.experiments.design.moves import applied
from choicelang.experiments.design.panel import Answers, SimulatedBlock, answers_of

CHAINS = 4
LEAST_STAGES, MOST_STAGES = 6, 24  # each is one visit to every task
LEAST_CANDIDATES, MOST_CANDIDATES = 24, 48
WORK = 1.5e7  # that a chain may do, in slopes
PEOPLE = 256  # simulated for each block
LEAST_PEOPLE = 16  # for each respondent and draw from the prior
LARGEST_RISE = 1.0  # counted of a move that makes the log of the criterion worse


class ExchangeSearch:
    chains = CHAINS

    def __init__(self, goal: Goal, information: Information, typical: Array) -> None:
        self.goal = goal
        self.information = information
        self.ridge = goal.ridge * typical
        space = goal.constraints.space
        each = goal.n_tasks * (information.size + typical.size)  # the work of one candidate for every task
        affordable = np.clip(WORK / (LEAST_STAGES * each), LEAST_CANDIDATES, MOST_CANDIDATES)
        self.candidates = int(min(affordable, 2 * (space.allowed.sum() - len(space.cells))))
        work = self.candidates * each
        self.stages = int(np.clip(WORK / work, LEAST_STAGES, MOST_STAGES))

    def chain(self, tasks: Integers, random: np.random.Generator) -> "ExchangeChain":
        return ExchangeChain(self, tasks, random)


class ExchangeChain:
    def __init__(self, search: ExchangeSearch, tasks: Integers, random: np.random.Generator) -> None:
        self.tasks = tasks.copy()
        self._search = search
        self._random = random
        self._seed = int(random.integers(2**32))

    def step(self, temperature: float, weight: float, prices: Array) -> Stage:
        search, goal = self._search, self._search.goal
        space, cells = goal.constraints.space, np.arange(self.tasks.shape[1])
        candidates = self._candidates()
        keys = goal.constraints.keys(self.tasks)
        linked = search.information.experiment.tasks_are_linked
        tally = _LinkedTasks(search, self.tasks, self._seed) if linked else _SeparateTasks(search, self.tasks)
        rises, energy = [], np.inf
        each = search.information.in_groups(candidates)
        for task, (own, probabilities) in enumerate(zip(candidates, each, strict=True)):
            if goal.stop.is_set():
                break
            energies = np.log(goal.criterion(tally.with_each(task, probabilities) + search.ridge))
            others = space.counts(np.delete(self.tasks, task, axis=0))
            merits = energies + (prices + weight * others)[cells, own].sum(axis=1)
            own_keys = goal.constraints.keys(own)
            merits[1:][np.isin(own_keys[1:], np.delete(keys, task)) & goal.distinct] = np.inf
            best = int(np.nanargmin(merits - temperature * self._random.gumbel(size=len(own))))
            tally.keep(task, best)
            self.tasks[task], keys[task], energy = own[best], own_keys[best], energies[best]
            rises += (energies[energies > energies[0]] - energies[0]).clip(max=LARGEST_RISE).tolist()
        return Stage(energy, float(np.mean(rises or 0.0)))

    def _candidates(self) -> list[Integers]:
        """For each task: itself, and then different tasks that are one move away and meet the constraints."""
        goal, count = self._search.goal, self._search.candidates
        parents = self.tasks.repeat(4 * count, axis=0)
        moves = goal.moves[self._random.integers(len(goal.moves), size=len(parents))]
        moved = applied(goal.constraints.space, moves, parents)
        moved = np.where(goal.constraints.met(moved)[:, None], moved, parents).reshape(len(self.tasks), 4 * count, -1)
        found = []
        for task, near in zip(self.tasks, moved, strict=True):
            near = np.concatenate([task[None], near])
            fingerprints = near @ self._random.integers(2**40, size=near.shape[1])
            found.append(near[np.sort(np.unique(fingerprints, return_index=True)[1])[: 1 + count]])
        return found


class _SeparateTasks:
    """The information of tasks that are not linked, which is the sum of their own."""

    def __init__(self, search: ExchangeSearch, tasks: Integers) -> None:
        self._information = search.information
        self._total = search.information.summed([tasks])[0]

    def with_each(self, task: int, candidates: Sloped) -> Array:
        """The design's information with each candidate in a task's place. The first is the task itself."""
        factors = self._information.factors(candidates)
        each = factors @ factors.mT
        self._totals = self._total - each[0] + each
        return self._totals

    def keep(self, task: int, candidate: int) -> None:
        self._total = self._totals[candidate]


class _LinkedTasks:
    """The information of linked tasks, which is the sum of their blocks'. Each step simulates the same people."""

    def __init__(self, search: ExchangeSearch, tasks: Integers, seed: int) -> None:
        self._information = search.information
        self._own = [answers_of(one) for one in search.information.in_groups([tasks[b] for b in search.goal.blocks])]
        self._seed = seed
        self._blocks = search.goal.blocks
        self._places = [(block, place) for block, members in enumerate(self._blocks) for place in range(len(members))]
        self._people = max(LEAST_PEOPLE, PEOPLE // search.information.log_weights.values[..., 0].size)
        self._each = [self._simulated(block).information() for block in range(1, len(self._blocks))]
        self._each.insert(0, np.zeros_like(search.ridge))

    def _simulated(self, block: int) -> SimulatedBlock:
        random = np.random.default_rng([self._seed, block])
        return SimulatedBlock(self._information.log_weights, self._own[block], self._people, random)

    def with_each(self, task: int, candidates: Sloped) -> Array:
        block, place = self._places[task]
        if place == 0:
            self._block = self._simulated(block)
        self._block.remove(place)
        self._answers = answers_of(candidates)
        self._options = self._block.information_with(self._answers)
        return self._options + sum(one for at, one in enumerate(self._each) if at != block)

    def keep(self, task: int, candidate: int) -> None:
        block, place = self._places[task]
        self._block.put(place, Answers(*(part[candidate] for part in self._answers)))
        self._each[block] = self._options[candidate]
