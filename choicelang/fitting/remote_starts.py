"""A fit whose starts are explored on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from choicelang.fitting.workers import PackedProblem
from choicelang.runtime.estimation import Estimates, estimate
from choicelang.runtime.estimation.explorer import End, Explorer, Start
from choicelang.runtime.execution.pools import pool
from choicelang.runtime.problem import Problem


def estimate_on_cluster(problem: Problem, scheduler: object, progress: Callable[[str], None]) -> Estimates:
    """Estimate with the starts shared out among workers. The last steps from the best one are taken here."""
    packed = PackedProblem.of(problem)

    def map_starts(explorer: Explorer, starts: Iterable[Start]) -> Iterator[End]:
        return cluster.map(packed.bind(partial(_explored, explorer)), starts)

    with pool(scheduler) as cluster:
        return estimate(problem.likelihood, problem.program.model.settings, progress, map_starts=map_starts)


def _explored(explorer: Explorer, problem: Problem, start: Start) -> End:
    return next(explorer(problem.likelihood, [start]))
