"""Attribute importance: the range of an attribute's part-worths, as a share of the sum of all attributes' ranges."""

import numpy as np

from choicelang.analysis.conjoint.features import Feature, Products, at_levels
from choicelang.analysis.conjoint.means import mean_proportions
from choicelang.analysis.evaluator.vocabulary import Axis, Node, add, difference, largest, less, stack, where
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.attributes import Setting, with_setting
from choicelang.dsl.diagnostics import error
from choicelang.runtime.results.conjoint import Proportion
from choicelang.runtime.results.result import Result


def importance(fitted: Fitted, opt_out: str | None = None) -> dict[str, Proportion]:
    """The mean of people's importances, by attribute; with several blocks, by `COLUMN.ATTRIBUTE`."""
    blocks = fitted.population.program.blocks
    found: dict[str, Proportion] = {}
    for block in blocks:
        products = Products(fitted.population, block, opt_out)
        levels = {name: settings for name, settings in _levels(products).items() if len(settings) > 1}
        if len(levels) < 2:
            continue
        ranges = [_range(products.utility, settings) for settings in levels.values()]
        along, whole = Axis("attribute", len(ranges)), add(*ranges)
        shares = where(less(0, whole), stack(along, ranges) / whole, 0)  # those who care for nothing do not count
        means = mean_proportions(fitted, shares, along, products.cells, products.axes[1], _interval, rescaled=True)
        found |= {f"{block.name}." * (len(blocks) > 1) + name: mean for name, mean in zip(levels, means, strict=True)}
    if not found:
        span = blocks[0].statement.span if blocks else None
        message = "importance compares the attributes of a choice, and this model has fewer than two that vary"
        raise error("no-attributes", span, message)
    return found


def _range(utility: Node, settings: list[Setting]) -> Node:
    """How far utility moves between an attribute's best level and its worst, with all else as it is."""
    levels = Axis("level", len(settings))
    worths = difference(at_levels(utility, settings, levels), with_setting(utility, settings[0]))
    return largest(levels, worths) + largest(levels, -worths)


def _interval(result: Result, estimate: float, error: float) -> tuple[float, float]:
    """Unlike a share, an importance may well be zero, where log-odds would give an interval of 0 to 1."""
    return result.interval(estimate, error, low=0, high=1)


def _levels(products: Products) -> dict[str, list[Setting]]:
    """Each attribute's levels. Dummies or effects codes that exclude each other are one attribute."""
    groups: list[list[Feature]] = []
    for feature in products.features:
        siblings = (group for group in groups if all(_exclusive(feature, other, products.cells) for other in group))
        if group := next(siblings, None):
            group.append(feature)
        else:
            groups.append([feature])
    return {" / ".join(feature.name for feature in group): _joint_levels(group, products.cells) for group in groups}


def _exclusive(first: Feature, second: Feature, cells: np.ndarray) -> bool:
    """Whether both are codes of the same products that are -1 together, and never 1 together."""
    if first.is_category or second.is_category or (np.isnan(first.values) != np.isnan(second.values))[cells].any():
        return False
    ours, theirs = codes = np.array([first.values, second.values])[:, cells & ~np.isnan(first.values)]
    are_codes = np.isin(codes, (-1, 0, 1)).all() and (codes == 1).any(axis=1).all()
    return bool(are_codes and ((ours == -1) == (theirs == -1)).all() and not (codes == 1).all(axis=0).any())


def _joint_levels(group: list[Feature], cells: np.ndarray) -> list[Setting]:
    if len(group) == 1:
        return list(group[0].levels(cells).values())
    patterns = np.unique([feature.values[cells & ~np.isnan(feature.values)] for feature in group], axis=1).T
    return [
        {leaf: value for feature, value in zip(group, pattern, strict=True) for leaf in feature.at_number(value)}
        for pattern in patterns.tolist()
    ]
