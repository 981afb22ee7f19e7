"""The willingness to pay that a design should measure, with its slopes by the parameters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.node import PERSON, TASK, Array
from choicelang.compiler.lowering.family_levels import each_level
from choicelang.compiler.lowering.registry import entry_name
from choicelang.dsl import syntax
from choicelang.experiments.design.experiment import Experiment, Sloped


class Valued(NamedTuple):
    value: float
    slopes: Array


def money_values(experiment: Experiment, centre: Array) -> dict[str, Valued]:
    """The WTP for each attribute or level if the design varies the `price`, and otherwise each `derive`."""
    found = _against_price(experiment, centre) or dict(_derived(experiment, centre))
    return {name: one for name, one in found.items() if np.isfinite(one.slopes).all() and one.slopes.any()}


def _against_price(experiment: Experiment, centre: Array) -> dict[str, Valued]:
    """A value that all alternatives share has the attribute's name, and any other also the alternative's."""
    space, price = experiment.space, experiment.model.roles.get("price")
    by_name: dict[str, dict[str, Valued]] = {}
    for alternative, label in enumerate(space.labels) if price else ():
        cells = [at for at in space.profile(alternative).values() if len(space.cells[at].levels) > 1]
        names = {at: (space.cells[at].column, space.attributes[space.cells[at].attribute].template) for at in cells}
        priced = next((at for at in cells if price and price.text in names[at]), None)
        if priced is None or not space.attributes[space.cells[priced].attribute].values.dtype.is_numeric():
            continue
        amounts, utilities = _by_level(experiment, centre, priced, alternative)
        cheapest, dearest = np.argmin(amounts), np.argmax(amounts)
        money = _step(utilities, dearest, cheapest, amounts[dearest] - amounts[cheapest])
        for at in cells if money.value else ():
            for name, gain in _gains(experiment, centre, at, alternative) if at != priced else ():
                slopes = (gain.slopes * money.value - gain.value * money.slopes) / -(money.value**2)
                by_name.setdefault(name, {})[label] = Valued(-gain.value / money.value, slopes)
    found: dict[str, Valued] = {}
    for name, each in by_name.items():
        first, *others = each.values()
        shared = all(np.allclose(first.slopes, other.slopes) for other in others)
        found |= {name: first} if shared else {f"{name} of {label}": one for label, one in each.items()}
    return found


def _gains(experiment: Experiment, centre: Array, at: int, alternative: int) -> Iterator[tuple[str, Valued]]:
    """The utility of one unit of an attribute if that is constant, and otherwise of each level against the base."""
    cell = experiment.space.cells[at]
    attribute = experiment.space.attributes[cell.attribute]
    texts = [attribute.texts[level] for level in cell.levels]
    amounts, utilities = _by_level(experiment, centre, at, alternative)
    indexes = [index for index, _ in experiment.program.indexes if index.name in (attribute.template, cell.column)]
    if not indexes and not np.isnan(amounts).any():
        units = [_step(utilities, level, 0, amounts[level] - amounts[0]) for level in range(1, len(texts))]
        if all(np.allclose(units[0].slopes, unit.slopes) for unit in units):
            yield attribute.name, units[0]
            return
    unmoved = [level for level in range(len(texts)) if np.count_nonzero(utilities.slopes[level]) == _fewest(utilities)]
    base = next((texts.index(index.base) for index in indexes if index.base in texts), unmoved[0])
    for level, text in enumerate(texts):
        if level != base:
            yield f"{attribute.name}[{text}]", _step(utilities, level, base, 1)


def _fewest(utilities: Sloped) -> int:
    """The number of parameters that the plainest level reads. With hand-written dummies, that level is the base."""
    return int(np.count_nonzero(utilities.slopes, axis=1).min())


def _by_level(experiment: Experiment, centre: Array, at: int, alternative: int) -> tuple[Array, Sloped]:
    """A cell's levels as numbers, and the utility at each: the mean over respondents and classes, at median tastes."""
    cell = experiment.space.cells[at]
    values = experiment.space.attributes[cell.attribute].values.gather(list(cell.levels))
    lowered = experiment.lower(experiment.space.combinations([at]))
    weights = np.exp(lowered.log_weights(centre[None]).values[:, 0])
    utilities, slopes = (part[:, :, 0, alternative] for part in lowered.utilities(centre[None]))
    amounts = values.to_numpy().astype(float) if values.dtype.is_numeric() else np.full(len(values), np.nan)
    means = np.einsum("lrc,rc->l", utilities, weights), np.einsum("lrkc,rc->lk", slopes, weights)
    return amounts, Sloped(*(mean / len(weights) for mean in means))


def _step(utilities: Sloped, to: int | np.intp, start: int | np.intp, units: float) -> Valued:
    values, slopes = utilities
    return Valued(float(values[to] - values[start]) / units, (slopes[to] - slopes[start]) / units)


def _derived(experiment: Experiment, centre: Array) -> Iterator[tuple[str, Valued]]:
    lowered, expressions = experiment.sample, experiment.program.expressions
    for name, definition in experiment.model.derived.items():
        word = syntax.Name(definition.span, name)
        for levels, context in each_level(expressions, word):
            node = expressions.node(word, context)
            if not {PERSON, TASK, lowered.point, lowered.block.alternatives.axis} & set(node.axes):
                values, slopes = (part[0, 0, 0] for part in lowered.sloped(node, centre[None], []))
                for at, label in enumerate(experiment.model.classes if node.axes else [""]):
                    yield entry_name(name, [*levels, *filter(None, [label])]), Valued(values[at], slopes[:, at])
