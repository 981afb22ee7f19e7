"""Whether the data can tell the parameters apart, and whether the likelihood has a maximum."""

from collections.abc import Iterator
from dataclasses import field

import numpy as np

from choicelang.compiler.graph.node import Node, nodes
from choicelang.compiler.lowering.program import Program
from choicelang.fitting.checks.generic_values import Recipe
from choicelang.fitting.checks.null_space import FlatDirection, flats_in, has_full_rank, members_of
from choicelang.fitting.checks.scores import RECIPES, ScoreMatrix, generic_scores, penalised
from choicelang.fitting.checks.separation import Separation, separations
from choicelang.fitting.checks.subsample import Subsample
from choicelang.fitting.checks.variance_components import integrated_flats
from choicelang.frozen import frozen
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.problem import Problem

MANY_TASKS = 20_000  # above this, a part of the sample is tried first
PART = 4_000  # records in that part, at least
PART_PER_PARAMETER = 20
PEOPLE_PER_PARAMETER = 5  # with fewer, each task is a record of its own
GOLDEN_RATIO = 0.6180339887498949


@frozen
class Identification:
    """What stands in the way of a single maximum. Both lists are empty for a sound model."""

    flats: list[FlatDirection] = field(default_factory=list)
    separations: list[Separation] = field(default_factory=list)


def check_identification(problem: Problem, left_out: set[int]) -> Identification:
    """Look for flat directions and perfect prediction in the free parameters, but for those `left_out`.

    A part of a large sample is tried first. It can clear a model, but only the whole can refuse one.
    """
    coordinates = Coordinates(problem.program.parameters)
    # A penalty identifies a spline's shape, but not its size against a multiplier. One coefficient stands for that.
    for _, *others in penalised(problem.program.parameters):
        coordinates.free[others] = False
    examined = coordinates.free.copy()
    examined[list(left_out)] = False
    if not examined.any():
        return Identification()
    part = _part(problem, int(examined.sum()))
    first = part and generic_scores(part, coordinates, examined, RECIPES[0])
    if first and has_full_rank(first.scores) and not separations(first, coordinates):
        return Identification(_integrated(first, coordinates))
    flats: list[FlatDirection] = []
    for subsample in _whole_samples(problem, int(examined.sum())):
        if not (matrices := _until_full_rank(subsample, coordinates, examined)):
            return Identification()  # the driver explains why the model is not defined
        flats = [] if has_full_rank(matrices[-1].scores) else _provably_flat(problem.program, flats_in(matrices))
        if all(one.evidence != "few records" for one in flats):
            break
    if any(one.linear for one in flats):
        return Identification(flats)
    if separated := separations(matrices[0], coordinates):
        return Identification([], separated)
    return Identification(flats or _integrated(matrices[-1], coordinates))


def _part(problem: Problem, count: int) -> Subsample | None:
    """Fewer records than the full check takes, but enough to clear `count` parameters; None for a small sample."""
    panel, wanted = problem.sample.panel, max(PART, PART_PER_PARAMETER * count)
    if problem.program.model.is_hybrid and count < panel.n_persons <= PEOPLE_PER_PARAMETER * count:
        return Subsample(problem)  # with tasks as records, each would repeat its person's measures
    if panel.n_tasks < max(MANY_TASKS, 3 * wanted):
        return None
    if problem.program.classes or problem.program.model.attended:
        return Subsample(problem, people=_spaced(panel.n_persons, wanted)) if panel.n_persons > 3 * wanted else None
    return Subsample(problem, tasks=_spaced(panel.n_tasks, wanted))


def _spaced(total: int, count: int) -> np.ndarray:
    """Positions spread over a range. Multiples of the golden ratio fall in step with no design."""
    return np.sort((np.arange(count) * GOLDEN_RATIO % 1 * total).astype(np.int64))


def _whole_samples(problem: Problem, count: int) -> Iterator[Subsample]:
    """The whole sample with people as its records, and then with tasks.

    Given their draws, a person's tasks are independent, unless there are classes or patterns of attendance.
    """
    panel = problem.sample.panel
    divisible = panel.n_tasks > panel.n_persons and not (problem.program.classes or problem.program.model.attended)
    if not divisible or panel.n_persons > PEOPLE_PER_PARAMETER * count:
        yield Subsample(problem)
    if divisible:
        yield Subsample(problem, tasks=np.arange(panel.n_tasks))


def _until_full_rank(subsample: Subsample, coordinates: Coordinates, examined: np.ndarray) -> list[ScoreMatrix]:
    """The score matrices of the recipes in turn, up to the first that has full rank."""
    found = []
    for one in filter(None, (generic_scores(subsample, coordinates, examined, recipe) for recipe in RECIPES)):
        found.append(one)
        if has_full_rank(one.scores):
            break
    return found


def _integrated(first: ScoreMatrix, coordinates: Coordinates) -> list[FlatDirection]:
    """The directions that are flat after integration, at two sets of values."""
    problem = first.subsample.problem
    if not problem.likelihood.dimensions:
        return []
    whole = Subsample(problem)
    flats = _provably_flat(problem.program, integrated_flats(whole, first))
    if flats and (second := generic_scores(first.subsample, coordinates, first.examined, Recipe(5))):
        again = members_of(integrated_flats(whole, second))
        return [one for one in flats if again.issuperset(one.members)]
    return []


def _provably_flat(program: Program, flats: list[FlatDirection]) -> list[FlatDirection]:
    """Drop the directions that generic values cannot judge, and leave them to the fit.

    A term with a corner may be flat in one region only, and classes are told apart by how far apart they are.
    """
    if not flats:
        return []
    cornered: set[Node] = set()
    doubtful: set[int] = set()
    for node in nodes(*program.spans, enter=lambda node: not node.known):
        compares = node.op in ("less", "at_most", "equal") and any(arg.active for arg in node.args)
        if compares or not node.known and not cornered.isdisjoint(node.args):
            cornered.add(node)
            if node.op not in ("add", "stack") and not (node.op == "where" and node.args[0].known):
                doubtful.update(program.registry.used(node, program.data.panel))
    doubtful.intersection_update(program.registry.used(program.loglik, program.data.panel, lambda node: node.active))
    mixing = {at for at, item in enumerate(program.parameters.items) if item.in_class is not None}
    smoothed = {at for group in penalised(program.parameters) for at in group}

    def excuses(one: FlatDirection) -> set[int]:
        rescales = one.evidence == "exact" and not one.linear
        return doubtful | (mixing if one.evidence == "weak" else set()) | (set() if rescales else smoothed)

    return [one for one in flats if excuses(one).isdisjoint(one.members)]
