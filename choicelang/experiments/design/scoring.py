"""How good a design is: its errors, the people that it needs, and its balance, overlap and dominance."""

import math
from collections.abc import Sequence

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.experiments.design.criteria import Criterion, Z, effects
from choicelang.experiments.design.dominance import SAME, TRADE_OFF
from choicelang.experiments.design.experiment import free_parameters
from choicelang.experiments.design.identification import is_singular, refuse_singular, refuse_too_few_tasks
from choicelang.experiments.design.information import Information
from choicelang.experiments.design.problem import DesignProblem
from choicelang.experiments.design.respondents import MOST_RESPONDENTS
from choicelang.experiments.design.space import DesignSpace
from choicelang.runtime.results.records import Record

SEED = 20_240  # Every design is scored on the same draws, which no search has seen.
WORK = 3e7  # slopes that may be worked out for the mean over the prior
LEAST_DRAWS, MOST_DRAWS = 16, 1_024
POINTS, FEW_POINTS = 4_096, 512  # of tastes: at the centre of the prior, and at each draw from it
PEOPLE, FEW_PEOPLE = 16_384, 2_048
FEW_RESPONDENTS = 16
RANDOM_DESIGNS, FEW_RANDOM_DESIGNS = 21, 5
MANY_TASKS = 48  # with which random designs differ little, so that few are needed


class Precision(Record):
    """`se` is for one respondent who answers every task. `people_needed` is None where there is no effect to find."""

    value: float
    se: float
    people_needed: int | None


class DesignScore(Record):
    """The errors are for one respondent who answers every task, and are means over the prior if there is one."""

    criterion: str
    tasks: int
    blocks: int
    d_error: float
    a_error: float
    s_error: float | None
    wtp_error: float | None
    random_error: float | None  # the criterion's median over random designs
    prior_draws: int | None
    people_needed: int | None
    parameters: dict[str, Precision]
    wtp: dict[str, Precision]
    balance: dict[str, dict[str, int]]  # how often each level of each attribute is shown
    imbalance: int  # cells that would have to change for every column to be balanced
    block_imbalance: int  # the same within the blocks, added up
    overlap: dict[str, float]  # the share of tasks in which all alternatives have the same level
    dominance: int | None  # tasks with a dominated alternative, or None if no two can be compared
    repeated_alternatives: int | None  # tasks that have them, likewise
    repeated_tasks: int
    broken: dict[str, int]  # tasks that break each `require`
    largest_probability: float | None  # of an answer, on average over the tasks

    @property
    def error(self) -> float:
        """The value of the criterion."""
        return float(self[f"{self.criterion}_error"])


def score_design(
    problem: DesignProblem, tasks: Integers, blocks: Sequence[Integers], pool: Integers | None
) -> DesignScore:
    """`pool` has the tasks from which random designs are drawn."""
    experiment, beliefs, space = problem.experiment, problem.beliefs, problem.space
    refuse_too_few_tasks(experiment, len(tasks))
    respondents = FEW_RESPONDENTS if experiment.dimensions else MOST_RESPONDENTS
    each_point = len(tasks) * experiment.n_answers * len(experiment.names)
    each_point *= int(np.clip(experiment.respondents.height, 1, respondents))
    points = 2 ** int(math.log2(np.clip(WORK / each_point, FEW_POINTS, POINTS)))
    central = Information(experiment, beliefs.centre[None], points, respondents, SEED)
    at_centre = central.of_designs([tasks], blocks, PEOPLE, SEED)[0]
    refuse_singular(experiment, at_centre[0], "this design", "use more tasks, or tasks that vary more")
    over_prior = at_centre
    if beliefs.uncertain:
        over_prior = _rough(problem, len(tasks), WORK).of_designs([tasks], blocks, FEW_PEOPLE, SEED)[0]

    covariance, gaps = np.linalg.inv(at_centre[0]), effects(experiment, beliefs.centre)
    identity, values = np.eye(len(gaps)), beliefs.centre[free_parameters(experiment.program)]
    parameters = {
        name: _precision(value, variance, gap, len(blocks))
        for name, value, variance, gap in zip(experiment.names, values, covariance.diagonal(), gaps, strict=True)
    }
    wtp = {
        name: _precision(one.value, float(one.slopes @ covariance @ one.slopes), one.value, len(blocks))
        for name, one in problem.money.items()
    }
    money = np.array([one.slopes for one in problem.money.values()])
    tests = identity[gaps != 0] * Z / gaps[gaps != 0, None]
    comparisons = np.array([pair.compare(tasks) for pair in problem.pairs]).reshape(-1, len(tasks))
    repeated = comparisons == SAME
    dominated = ~repeated & (comparisons != TRADE_OFF)
    violations = (problem.constraints.violations(tasks) > 0).sum(axis=0)
    same = 1 - space.varying(tasks).mean(axis=0)
    return DesignScore(
        criterion=problem.criterion.name,
        tasks=len(tasks),
        blocks=len(blocks),
        d_error=float(Criterion("d")(over_prior)),
        a_error=float(Criterion("a", identity)(over_prior)) / len(gaps),
        s_error=float(Criterion("s", tests, largest=True)(over_prior)) if len(tests) else None,
        wtp_error=float(Criterion("wtp", money)(over_prior)) if len(money) else None,
        random_error=None if pool is None else _random_error(problem, tasks, blocks, pool, over_prior),
        prior_draws=len(over_prior) if beliefs.uncertain else None,
        people_needed=max((one.people_needed for one in parameters.values() if one.people_needed), default=None),
        parameters=parameters,
        wtp=wtp,
        balance=_level_counts(space, tasks),
        imbalance=space.imbalance(tasks),
        block_imbalance=sum(space.imbalance(tasks[block]) for block in blocks),
        overlap={space.attributes[at].name: float(share) for at, share in zip(space.compared, same, strict=True)},
        dominance=int(dominated.any(axis=0).sum()) if problem.pairs else None,
        repeated_alternatives=int(repeated.any(axis=0).sum()) if problem.pairs else None,
        repeated_tasks=sum(len(block) - len(set(problem.constraints.keys(tasks[block]))) for block in blocks),
        broken={line.value.span.text: int(n) for line, n in zip(problem.constraints.lines, violations, strict=False)},
        largest_probability=float(central.shares(tasks).max(axis=1).mean()),
    )


def _precision(value: float, variance: float, effect: float, n_blocks: int) -> Precision:
    """Each person answers one block, so it takes as many people as there are blocks to answer every task."""
    needed = max(n_blocks, math.ceil(n_blocks * Z**2 * variance / effect**2)) if effect else None
    return Precision(float(value), math.sqrt(variance), needed)


def _rough(problem: DesignProblem, n_tasks: int, work: float, at_centre: bool = False) -> Information:
    """Information with few points, at as many draws from the prior as the work allows for this many tasks."""
    experiment, centre = problem.experiment, problem.beliefs.centre[None]
    information = Information(experiment, centre, FEW_POINTS, FEW_RESPONDENTS, SEED)
    if at_centre or not problem.beliefs.uncertain:
        return information
    most = LEAST_DRAWS if experiment.tasks_are_linked else MOST_DRAWS
    count = 2 ** int(math.log2(np.clip(work / (n_tasks * information.size), LEAST_DRAWS, most)))
    return Information(experiment, problem.beliefs.draws(count, SEED), FEW_POINTS, FEW_RESPONDENTS, SEED)


def _random_error(
    problem: DesignProblem, tasks: Integers, blocks: Sequence[Integers], pool: Integers, over_prior: Array
) -> float | None:
    """The criterion's median over random designs, or None if most do not identify the model.

    They are scored roughly, so the design's own error is multiplied by their ratio to it on the same draws.
    """
    experiment, random = problem.experiment, np.random.default_rng(SEED)
    mixture = experiment.dimensions or experiment.tasks_are_linked
    count = FEW_RANDOM_DESIGNS if mixture or len(tasks) > MANY_TASKS else RANDOM_DESIGNS
    designs = [tasks, *(pool[np.resize(random.permutation(len(pool)), len(tasks))] for _ in range(count))]
    information = _rough(problem, count * len(tasks), WORK / 64, at_centre=experiment.tasks_are_linked)
    each = information.of_designs(designs, blocks, FEW_PEOPLE, SEED)
    own, *others = (math.inf if is_singular(one[0]) else float(problem.criterion(one)) for one in each)
    ratio = float(np.median(others)) / own
    return ratio * float(problem.criterion(over_prior)) if 0 < ratio < math.inf else None


def _level_counts(space: DesignSpace, tasks: Integers) -> dict[str, dict[str, int]]:
    """For each attribute, or for each of its columns if their levels differ. A cell with one level is left out."""
    counts, found = space.counts(tasks), {}
    for number, attribute in enumerate(space.attributes):
        own = [at for at, cell in enumerate(space.cells) if cell.attribute == number and len(cell.levels) > 1]
        pooled = len({space.cells[at].levels for at in own}) == 1
        for name, cells in ({attribute.name: own} if pooled else {space.cells[at].column: [at] for at in own}).items():
            found[name] = {attribute.texts[v]: int(counts[cells, v].sum()) for v in space.cells[cells[0]].levels}
    return found
