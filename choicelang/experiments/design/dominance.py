"""Which alternatives differ only in their attributes, and which level of each attribute is the better."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.experiments.design.experiment import Experiment
from choicelang.experiments.design.respondents import representative
from choicelang.experiments.design.space import DesignSpace
from choicelang.frozen import frozen

# How one level compares with another. Joined by `or` over the attributes, they tell how two alternatives compare.
SAME, BETTER, WORSE, TRADE_OFF = 0, 1, 2, 3
BACKGROUNDS = 8  # settings of the other attributes, in all of which a level must be the better
RESPONDENTS = 8
ROUNDING = 1e-9
POSITION_NAME = re.compile(r"\d+|[a-z]|(alt|alternative|opt|option)_?(\d+|[a-h])", re.IGNORECASE)  # `b`, `2`, `alt2`


@frozen(eq=False)
class ComparablePair:
    """Two alternatives that can be compared, with their `cells` [attribute, 2] and the `order` of those cells' values.

    They are `alike` if swapping them makes the same task.
    """

    first: int
    second: int
    alike: bool
    cells: Integers
    order: Integers  # [attribute, the first's value, the second's value]

    def compare(self, tasks: Integers) -> Integers:
        each = self.order[np.arange(len(self.cells)), tasks[:, self.cells[:, 0]], tasks[:, self.cells[:, 1]]]
        return np.bitwise_or.reduce(each, axis=1)


def comparable_pairs(experiment: Experiment, centre: Array) -> list[ComparablePair]:
    """Alternatives with the same attributes and the same utility function, or one with a status quo.

    The constant of a status quo, or of an unlabelled alternative, plays no part.
    """
    space = experiment.space
    groups: dict[tuple[int, ...], list[int]] = {}
    for alternative in range(len(space.labels)):
        groups.setdefault(tuple(space.profile(alternative)), []).append(alternative)
    pairs: list[ComparablePair] = []
    for members in (members for attributes, members in groups.items() if attributes and len(members) > 1):
        try:
            pairs += list(_pairs_among(experiment, centre, members))
        except ChoiceError:  # One's utility is undefined at another's level, as a log is at a status quo of zero.
            by_levels: dict[tuple[tuple[int, ...], ...], list[int]] = {}
            for one in members:
                by_levels.setdefault(tuple(space.cells[at].levels for at in space.profile(one).values()), []).append(
                    one
                )
            pairs += [pair for same in by_levels.values() for pair in _pairs_among(experiment, centre, same)]
    return pairs


def _pairs_among(experiment: Experiment, centre: Array, members: Sequence[int]) -> Iterator[ComparablePair]:
    """Give all the members the same profile, and run each attribute through its values."""
    space = experiment.space
    cells = np.array([list(space.profile(member).values()) for member in members])
    values = [np.flatnonzero(space.allowed[column].any(axis=0)) for column in cells.T]
    backgrounds = space.random_tasks(BACKGROUNDS, np.random.default_rng(0))
    varied = next((at for at, member in enumerate(members) if not space.is_fixed(member)), 0)
    backgrounds[:, cells] = backgrounds[:, None, cells[varied]]
    tasks = np.tile(backgrounds, (sum(map(len, values)), 1, 1))
    starts = np.cumsum([0, *map(len, values)])
    for column, own, start in zip(cells.T, values, starts, strict=False):
        tasks[start : start + len(own), :, column] = own[:, None, None]
    lowered = experiment.lower(
        tasks.reshape(-1, tasks.shape[-1]), None, representative(experiment.respondents, RESPONDENTS)
    )
    utilities, slopes = (np.moveaxis(part[:, :, 0], 2, 0) for part in lowered.utilities(centre[None]))
    for one, other in combinations(range(len(members)), 2):
        first, second = members[one], members[other]
        gaps = [part[first] - part[second] for part in (utilities, slopes)]
        alike = all(_is_zero(gap, part[first]) for gap, part in zip(gaps, (utilities, slopes), strict=True))
        generic = all(_is_zero(gap - gap[:1], part[first]) for gap, part in zip(gaps, (utilities, slopes), strict=True))
        fixed = space.is_fixed(first) + space.is_fixed(second)
        unlabelled = _are_unlabelled(space, first, second)
        if fixed == 1 and generic or fixed == 0 and (alike or generic and unlabelled):
            worths = utilities[first].reshape(len(tasks), -1)
            order = np.full((len(values), *space.allowed.shape[1:] * 2), TRADE_OFF)
            for attribute, (own, start) in enumerate(zip(values, starts, strict=False)):
                order[attribute][np.ix_(own, own)] = _order(worths[start : start + len(own)])
            if sum(len(own) > 1 for own in values) == 1:  # With one attribute, the better level is what is asked.
                order[order != SAME] = TRADE_OFF
            yield ComparablePair(first, second, alike, cells[[one, other]].T, order)


def _are_unlabelled(space: DesignSpace, first: int, second: int) -> bool:
    """Whether two alternatives are named by position and share their levels, so that a constant is an order effect.

    With one attribute, as in a study of brands and prices, the names are all else that there is to choose by.
    """
    own, other = ([space.cells[at].levels for at in space.profile(one).values()] for one in (first, second))
    by_position = all(POSITION_NAME.fullmatch(space.labels[one]) for one in (first, second))
    return by_position and own == other and sum(len(levels) > 1 for levels in own) > 1


def _is_zero(gaps: Array, values: Array) -> bool:
    return bool((np.abs(gaps) <= ROUNDING * (1 + np.abs(values).max(axis=0))).all())


def _order(worths: Array) -> Integers:
    """How values compare, given their utilities [value, setting]. Two of equal worth have no known order."""
    gains = worths[:, None] - worths
    tolerance = ROUNDING * np.abs(worths).max()
    better = (gains >= -tolerance).all(axis=2) & (gains > tolerance).any(axis=2)
    order = np.where(better, BETTER, np.where(better.T, WORSE, TRADE_OFF))
    np.fill_diagonal(order, SAME)
    return order
