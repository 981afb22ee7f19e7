"""Making a design, from the checks before the search to the choice among its chains."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.dsl.diagnostics import error
from choicelang.experiments.design.annealing import ChainMaker, Found, Goal, anneal
from choicelang.experiments.design.blocking import even_blocks, in_balanced_blocks
from choicelang.experiments.design.constraints import TaskConstraints
from choicelang.experiments.design.exchange_chain import ExchangeSearch
from choicelang.experiments.design.identification import is_singular, refuse_singular, refuse_too_few_tasks
from choicelang.experiments.design.information import Information
from choicelang.experiments.design.logit_chain import LogitSearch
from choicelang.experiments.design.logit_tables import is_plain_logit, utility_terms
from choicelang.experiments.design.moves import feasible_tasks, move_table
from choicelang.experiments.design.problem import DesignProblem
from choicelang.runtime.execution.threads import available_cores

# Draws from the prior during the search: for a plain logit, for other models, and for mixtures.
LOGIT_DRAWS, OTHER_DRAWS, MIXTURE_DRAWS = 64, 32, 8
POINTS = 128  # of tastes
RESPONDENTS, FEW_RESPONDENTS = 16, 4  # the latter where each needs both points and draws
TYPICAL_TASKS = 256  # whose mean information stands for a random design's
TASKS_PER_PARAMETER = 8  # and at least so many, which all but ensures that they identify what any design can
FINER = 8  # times as many draws, points and people choose among the chains' designs
PEOPLE = 4_096
CERTAIN = 0.99  # the mean chance of a task's likeliest answer


class Searched(NamedTuple):
    tasks: Integers
    blocks: list[Integers]
    pool: Integers
    interrupted: bool


def search_design(problem: DesignProblem, progress: Callable[[str], None]) -> Searched:
    options, experiment, space = problem.options, problem.experiment, problem.space
    assert options.tasks
    if space.allowed.sum(axis=1).max() == 1:
        raise error("cannot-design", None, "every column has only one level, so there is nothing to choose")
    refuse_too_few_tasks(experiment, options.tasks)
    progress("finding tasks that meet the constraints")
    random = np.random.default_rng(problem.seed)
    moves = move_table(problem.constraints, random)
    pool = feasible_tasks(
        problem.constraints, moves, max(options.tasks, TASKS_PER_PARAMETER * len(experiment.names)), random
    )
    blocks = even_blocks(options.tasks, options.blocks or 1)
    goal = Goal(problem.criterion, problem.constraints, moves, pool, blocks, options.balance)
    search = _search_for(problem, goal)
    found = anneal(search, problem.seed, options.threads or available_cores(), options.seconds, progress)
    progress("choosing among the designs")
    found = [one for one in found if one.imbalance == min(other.imbalance for other in found)]
    tasks = min(found, key=lambda one: one.energy).tasks
    try:
        tasks = tasks if goal.stop.is_set() else _best(problem, goal, found)
    except KeyboardInterrupt:
        goal.stop.set()
    if len(blocks) > 1 and not experiment.tasks_are_linked:
        tasks = in_balanced_blocks(space, tasks, len(blocks), random)
    return Searched(tasks, blocks, pool, goal.stop.is_set())


def _search_for(problem: DesignProblem, goal: Goal) -> ChainMaker:
    """The compiled search if it applies, once it is clear that some design identifies the model."""
    experiment, beliefs = problem.experiment, problem.beliefs
    terms = None
    if is_plain_logit(experiment, problem.constraints):
        thetas = beliefs.draws(LOGIT_DRAWS, problem.seed)
        terms = utility_terms(experiment, thetas)
    if terms is None:
        thetas = beliefs.draws(MIXTURE_DRAWS if experiment.dimensions else OTHER_DRAWS, problem.seed)
    information = Information(experiment, thetas, POINTS, _respondents(problem), problem.seed)
    typical = _typical(problem, information, goal, goal.pool)
    for matrix in filter(is_singular, typical):
        refuse_singular(experiment, matrix, *_cause(problem, information, goal))
    return ExchangeSearch(goal, information, typical) if terms is None else LogitSearch(goal, terms, typical)


def _typical(problem: DesignProblem, information: Information, goal: Goal, pool: Integers) -> Array:
    """The information of a random design from a pool of tasks, on average."""
    count, per_block = len(problem.experiment.names), len(goal.blocks[0])
    some = pool[: max(TYPICAL_TASKS, TASKS_PER_PARAMETER * count)]
    if problem.experiment.tasks_are_linked:
        some = np.resize(some, (max(4 * per_block, TASKS_PER_PARAMETER * count), some.shape[1]))
    blocks = even_blocks(len(some), max(1, len(some) // per_block))
    return information.at_shared_points([some], blocks, PEOPLE // 2, problem.seed)[0] * goal.n_tasks / len(some)


def _cause(problem: DesignProblem, information: Information, goal: Goal) -> tuple[str, str]:
    """Which designs fail to identify the model, and the remedy, found by lifting the constraints in turn."""
    random = np.random.default_rng(problem.seed)

    def identifies(pool: Integers) -> bool:
        return not any(map(is_singular, _typical(problem, information, goal, pool)))

    if information.shares(goal.pool[:TYPICAL_TASKS]).max(axis=1).mean() > CERTAIN:
        return (
            "every design",
            "at the assumed values the answers are all but certain: check them against the levels' units",
        )
    lenient = TaskConstraints(problem.experiment, problem.pairs, True, problem.options.varying)
    if identifies(feasible_tasks(lenient, goal.moves, len(goal.pool), random)):
        return "every design with no dominated alternative", "add levels or attributes, or pass `--allow-dominated`"
    if identifies(problem.space.random_tasks(max(TYPICAL_TASKS, len(goal.pool)), random)):
        return "every design that meets the constraints", "loosen `require` or `--varying`, or leave out a parameter"
    return (
        "every design",
        "give a `per` its `base`, fix or leave out a parameter, add levels, or assume values other than 0",
    )


def _respondents(problem: DesignProblem) -> int:
    return FEW_RESPONDENTS if problem.experiment.dimensions and problem.beliefs.uncertain else RESPONDENTS


def _best(problem: DesignProblem, goal: Goal, found: list[Found]) -> Integers:
    """The best of the chains' designs. Where the criterion is simulated, fresh and finer draws decide."""
    experiment = problem.experiment
    simulated = problem.beliefs.uncertain or experiment.dimensions or experiment.tasks_are_linked
    if not simulated or len(found) == 1:
        return min(found, key=lambda one: one.energy).tasks
    thetas = problem.beliefs.draws(MIXTURE_DRAWS if experiment.dimensions else FINER * OTHER_DRAWS, problem.seed + 2)
    information = Information(experiment, thetas, FINER * POINTS, _respondents(problem), problem.seed + 2)
    people = PEOPLE // min(len(thetas), FINER)
    scores = goal.criterion(information.of_designs([one.tasks for one in found], goal.blocks, people, problem.seed))
    return found[int(np.argmin(scores))].tasks
