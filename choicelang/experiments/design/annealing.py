"""Simulated annealing over designs, in chains that share nothing, so that threads cannot change what is found."""

import itertools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import field
from time import monotonic
from typing import NamedTuple, Protocol

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.experiments.design.constraints import TaskConstraints
from choicelang.experiments.design.criteria import Criterion
from choicelang.frozen import frozen

# Temperatures and the weights of imbalance, at the first and last stage, in units of a typical move's rise.
HOT, COLD = 0.13, 0.02
LIGHT, HEAVY = 0.01, 1.0
PRICE_RATE = 0.3  # how fast a level that is shown too often grows dearer, beside the weight
WAKE_SECONDS = 0.1  # A wait with no end would not notice Ctrl-C.
FORCING_STAGES = 12  # at most, each of which doubles the weight, if the levels are not balanced at the end


@frozen
class Goal:
    """What is searched for. `pool` has tasks that meet the constraints, and `blocks` the tasks of each block."""

    criterion: Criterion
    constraints: TaskConstraints
    moves: Integers
    pool: Integers
    blocks: Sequence[Integers]
    balance: bool
    ridge: float = 1e-5  # this much of a random design's information is added, so that a singular design has a score
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def n_tasks(self) -> int:
        return sum(map(len, self.blocks))

    @property
    def distinct(self) -> bool:
        """Whether there are enough tasks for none to be asked twice."""
        return len(self.pool) >= self.n_tasks

    def random_design(self, random: np.random.Generator) -> Integers:
        return self.pool[np.resize(random.permutation(len(self.pool)), self.n_tasks)]


class Stage(NamedTuple):
    """The log of the criterion after a stage, and the mean rise of the moves in it that made that worse."""

    energy: float
    rise: float


class Chain(Protocol):
    tasks: Integers

    def step(self, temperature: float, weight: float, prices: Array) -> Stage:
        """Run one stage. Showing a value costs its price [cell, value], plus the weight for each other showing."""


class ChainMaker(Protocol):
    goal: Goal

    @property
    def chains(self) -> int: ...

    @property
    def stages(self) -> int: ...

    def chain(self, tasks: Integers, random: np.random.Generator) -> Chain: ...


class Found(NamedTuple):
    imbalance: int
    energy: float
    tasks: Integers


def anneal(
    search: ChainMaker, seed: int, threads: int, seconds: float | None, progress: Callable[[str], None]
) -> list[Found]:
    """Each chain's best design. Ctrl-C sets the goal's `stop`, and ends the search with what it has.

    With `seconds`, each thread runs one chain, which cools by the clock.
    """
    goal, count = search.goal, threads if seconds else search.chains
    best: dict[int, Found] = {}
    done = [0.0] * count
    began = monotonic()

    def elapsed(stage: int) -> float:
        return (monotonic() - began) / seconds if seconds else stage / (search.stages - 1)

    def run(number: int) -> None:
        try:
            for fraction, found in _cooled(search, np.random.default_rng([seed, number]), elapsed):
                done[number] = fraction
                if number not in best or found[:2] < best[number][:2]:
                    best[number] = found
                least = math.exp(min(one[:2] for one in list(best.values()))[1])
                progress(f"{sum(done) / count:.0%} of the search, {goal.criterion.name.upper()}-error {least:.5g}")
        except BaseException:  # The other threads must not go on alone.
            goal.stop.set()
            raise

    with ThreadPoolExecutor(min(threads, count)) as pool:
        try:
            for future in [pool.submit(run, number) for number in range(count)]:
                while not wait([future], WAKE_SECONDS).done:
                    pass
                future.result()
        except KeyboardInterrupt:
            goal.stop.set()
    if not best:
        raise KeyboardInterrupt
    return [best[number] for number in sorted(best)]


def _cooled(
    search: ChainMaker, random: np.random.Generator, elapsed: Callable[[int], float]
) -> Iterator[tuple[float, Found]]:
    """Run one chain, and yield how far it is and its design after each stage."""
    goal, space = search.goal, search.goal.constraints.space
    if goal.stop.is_set():
        return
    chain = search.chain(goal.random_design(random), random)
    prices = np.zeros(space.allowed.shape)
    even = goal.n_tasks / space.allowed.sum(axis=1, keepdims=True)
    temperature = weight = fraction = 0.0
    forced = 0
    for stage in itertools.count():
        step = chain.step(temperature, weight, prices)
        imbalance = space.imbalance(chain.tasks) if goal.balance else 0
        yield fraction, Found(imbalance, step.energy if math.isfinite(step.energy) else math.inf, chain.tasks.copy())
        forced += fraction == 1
        if goal.stop.is_set() or forced > (FORCING_STAGES if imbalance else 1):
            return
        fraction = min(elapsed(stage), 1.0)
        temperature = step.rise * HOT * (COLD / HOT) ** fraction * (imbalance > 0 or not forced)
        if goal.balance:
            weight = 2 * weight if forced else step.rise * LIGHT * (HEAVY / LIGHT) ** fraction
            prices += PRICE_RATE * weight * (space.counts(chain.tasks) - even) * (not forced)
