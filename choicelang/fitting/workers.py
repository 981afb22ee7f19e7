"""Sending a problem to other processes. A kernel cannot travel, so each worker makes the problem again, once."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from functools import lru_cache, partial
from typing import Any, TypeVar

from choicelang.compiler.models.parameters import Parameters
from choicelang.dsl.checker import check
from choicelang.dsl.diagnostics import Source
from choicelang.dsl.settings import Settings
from choicelang.frozen import frozen
from choicelang.runtime.data.tables import Table
from choicelang.runtime.execution.blas import one_blas_thread
from choicelang.runtime.execution.pools import Pool
from choicelang.runtime.problem import Problem, prepare

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@frozen
class PackedProblem:
    """A problem as plain data. `table` is the sample after every `join` and `keep`, with its value labels."""

    token: str  # tells problems apart, so that a worker need not compare their data
    source: Source = field(compare=False)
    settings: Settings = field(compare=False)
    table: Table = field(compare=False)
    coding: dict[str, Any] = field(compare=False)
    parameters: Parameters = field(compare=False)

    @classmethod
    def of(cls, problem: Problem) -> "PackedProblem":
        model = problem.program.model
        sample = problem.sample
        parameters = problem.program.parameters
        return cls(secrets.token_hex(), model.source, model.settings, sample.table, sample.coding, parameters)

    def bind(self, function: Callable[[Problem, Item], Outcome]) -> Callable[[Item], Outcome]:
        """Make a picklable function of an item, which calls `function` with the problem wherever it runs."""
        return partial(_call, self, function)


def map_on(
    pool: Pool, problem: Problem, function: Callable[[Problem, Item], Outcome], items: Sequence[Item]
) -> Iterator[Outcome]:
    """`function(problem, item)` for each item, in order. In this process, the problem's own kernel serves."""
    return pool.map(PackedProblem.of(problem).bind(function), items, partial(_with_one_blas_thread, function, problem))


def _call(packed: PackedProblem, function: Callable[[Problem, Item], Outcome], item: Item) -> Outcome:
    return _with_one_blas_thread(function, _unpacked(packed), item)


def _with_one_blas_thread(function: Callable[[Problem, Item], Outcome], problem: Problem, item: Item) -> Outcome:
    """BLAS adds up in another order on several threads, and results must not depend on where a job runs."""
    with one_blas_thread():
        return function(problem, item)


@lru_cache(maxsize=1)
def _unpacked(packed: PackedProblem) -> Problem:
    model = replace(check(packed.source), settings=packed.settings, keeps=[])
    return prepare(model, packed.table, threads=1, coding=packed.coding).with_parameters(packed.parameters)
