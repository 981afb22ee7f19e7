"""Finding a choice's constants from what its parameters do to the utilities, whatever they are called."""

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import PLAIN, TASK, ZERO, Array, Integers, Role, both
from choicelang.frozen import frozen

STEP = 1e-3  # in a parameter, to see what it does
ROUNDING = 1e-6  # in a slope, relative to the largest


@frozen(eq=False)
class Constant:
    """Parameters that move together, one for each class, and what they add to utility as [segment, alternative]."""

    members: list[int]
    effects: Array


def find_constants(population: Evaluator, number: int, theta: Array, codes: Integers) -> list[Constant]:
    """The estimated parameters that add one amount to some alternatives of a block, in every task of a segment.

    `codes` number each task's segment, and are -1 for the tasks that do not count.
    """
    program = population.program
    typical = np.zeros((len(program.model.classes) or 1, program.variables.person.dimensions.size))
    evaluator = Evaluator.at_draws(program.model, population.sample, typical)
    block = evaluator.program.blocks[number]
    slots, count = block.alternatives.axis, len(block.alternatives.labels)
    utility = evaluator.over_task_draws(block.lines("utility", ZERO, PLAIN.over(block.alternatives)))
    if slots not in utility.axes:
        return []
    offered = evaluator.known(both(block.asked, block.situation().available), TASK, slots) == 1
    tasks, places = np.nonzero(offered & (codes >= 0)[:, None])
    groups = codes[tasks] * count + evaluator.known(block.alternatives.index, TASK, slots)[tasks, places].astype(int)

    def utilities(values: Array) -> Array:
        return evaluator.by_class([utility], values, TASK)[0][tasks, :, places]

    stems: dict[str, list[int]] = {}
    for at, item in enumerate(program.parameters.items):
        if not item.fixed and item.role is Role.COEFFICIENT:
            stems.setdefault(item.stem or item.name, []).append(at)
    base, found = utilities(theta), []
    for members in stems.values():
        slopes = (utilities(theta + STEP * np.isin(np.arange(len(theta)), members)) - base) / STEP
        by_group = np.zeros(((codes.max() + 1) * count, slopes.shape[1]))
        by_group[groups] = slopes
        sizes = np.abs(by_group)
        tolerance = ROUNDING * sizes.max(axis=0)
        is_steady = (np.abs(slopes - by_group[groups]) <= tolerance).all()
        has_one_size = ((sizes <= tolerance) | (sizes >= sizes.max(axis=0) - tolerance)).all()
        if sizes.max() > ROUNDING and is_steady and has_one_size:
            found.append(Constant(members, np.where(sizes > tolerance, by_group, 0).mean(axis=1).reshape(-1, count)))
    return found
