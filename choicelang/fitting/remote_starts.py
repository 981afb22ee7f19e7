"""A fit whose starts are explored on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from choicelang.compiler.graph.node import Array
from choicelang.fitting.workers import PackedProblem
from choicelang.runtime.estimation import Estimates, estimate
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.objective import Objective, Tally, silent
from choicelang.runtime.estimation.search import Afresh, End
from choicelang.runtime.execution.pools import pool
from choicelang.runtime.integration import integration_for
from choicelang.runtime.problem import Problem


def estimate_on_cluster(problem: Problem, scheduler: object, progress: Callable[[str], None]) -> Estimates:
    """Estimate with the starts shared out among workers. The last steps from the best one are taken here."""
    packed = PackedProblem.of(problem)

    def map_starts(explore: Callable, starts: Iterable[Array]) -> Iterator[End]:
        if not isinstance(explore, Afresh):
            return map(explore, starts)
        return cluster.map(packed.bind(partial(_explored, explore.objective.penalty, explore.damping)), starts)

    with pool(scheduler) as cluster:
        return estimate(problem.likelihood, problem.program.model.settings, progress, map_starts=map_starts)


def _explored(penalty: Array | None, damping: Array, problem: Problem, start: Array) -> End:
    likelihood = problem.likelihood
    integration = integration_for(likelihood, problem.program.model.settings)
    objective = Objective(
        likelihood, Coordinates(likelihood.parameters), integration.importance, penalty, Tally(), silent
    )
    return Afresh(objective, integration, damping)(start)
