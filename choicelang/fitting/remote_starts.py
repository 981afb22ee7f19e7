"""A fit's starts, explored on a cluster. A kernel cannot travel, so each worker makes the problem again."""

import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import polars as pl
from threadpoolctl import threadpool_limits

from choicelang.compiler.graph.node import Array
from choicelang.dsl.checker import check
from choicelang.dsl.diagnostics import Source
from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation import Estimates, estimate
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.objective import Objective, Tally, silent
from choicelang.runtime.estimation.search import Afresh, End
from choicelang.runtime.execution.pools import pool
from choicelang.runtime.integration import integration_for
from choicelang.runtime.problem import Problem, prepare


@dataclass(frozen=True)
class Brief:
    """`rows` are the sample after every `join` and `keep`. `token` tells briefs apart."""

    token: str
    source: Source = field(compare=False)
    settings: Settings = field(compare=False)
    rows: pl.DataFrame = field(compare=False)
    penalty: Array | None = field(compare=False)
    damping: Array = field(compare=False)


def estimate_on_cluster(problem: Problem, scheduler: object, progress: Callable[[str], None]) -> Estimates:
    """A single start is explored here, and so are the last steps from the best one."""
    model, token = problem.program.model, secrets.token_hex()

    def map_starts(explore: Callable, starts: Iterable[Array]) -> Iterator[End]:
        if not isinstance(explore, Afresh):
            return map(explore, starts)
        rows = problem.sample.table.frame()
        brief = Brief(token, model.source, model.settings, rows, explore.objective.penalty, explore.damping)
        return cluster.map(partial(_explored, brief), starts)

    with pool(scheduler) as cluster:
        return estimate(problem.likelihood, model.settings, progress, map_starts=map_starts)


def _explored(brief: Brief, start: Array) -> End:
    with threadpool_limits(1, "blas"):
        return _rebuilt(brief)(start)


@lru_cache(maxsize=1)
def _rebuilt(brief: Brief) -> Afresh:
    model = replace(check(brief.source), settings=brief.settings, tables=[], keeps=[])
    likelihood = prepare(model, brief.rows, threads=1).likelihood
    integration, coordinates = integration_for(likelihood, brief.settings), Coordinates(likelihood.parameters)
    objective = Objective(likelihood, coordinates, integration.importance, brief.penalty, Tally(), silent)
    return Afresh(objective, integration, brief.damping)
