"""Elasticities and marginal effects of the predicted shares, from symbolic derivatives with respect to the data."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import repeat

import numpy as np
import polars as pl

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.trials import nonzero
from choicelang.analysis.evaluator.vocabulary import (
    ONE,
    TASK,
    ZERO,
    Array,
    Axis,
    Block,
    Context,
    Node,
    array,
    both,
    difference,
    equal,
    missing,
    nodes,
    position,
    spans_tasks,
    tangent,
    total,
    where,
)
from choicelang.analysis.prediction.attributes import Attribute, Setting, attributes_in, with_setting
from choicelang.analysis.prediction.forecasts import Forecast, forecasts
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.prediction.sampling_error import SubsampledShares, relative_sizes
from choicelang.analysis.prediction.steps import Coding, Step
from choicelang.analysis.uncertainty import is_uncertain
from choicelang.analysis.uncertainty.ranges import Uncertainty
from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.frozen import frozen

AT_ONCE = 2**23  # tasks times slots times directions, in one run of a kernel
_NAMES = ("column", "of", "level", "answer", "alternative")
_FIGURES = ("elasticity", "marginal_effect", "se", "low", "high", "elasticity_se", "elasticity_low", "elasticity_high")
SCHEMA = pl.Schema(
    [*((name, pl.String) for name in _NAMES), *((name, pl.Float64) for name in _FIGURES), ("base", pl.String)]
)


@frozen
class ColumnChange:
    """A column, to be changed in every row, or in long layout in the `rows` `of` one alternative."""

    attribute: Attribute
    of: str | None = None
    rows: Node = ONE
    shown: Collection[int] | None = None  # the alternatives whose figures are wanted, if not all


def elasticities(prediction: Prediction, columns: Collection[str] = (), own: bool = False) -> pl.DataFrame:
    """A row for each column that a prediction reads and each share that it predicts.

    A category has a row for each `level` but its `base`, whose marginal effect is the change from the base to it.
    `se`, `low` and `high` belong to the marginal effect. With `own`, an alternative has rows only for the columns
    in its own utility.
    """
    evaluator, rows = prediction.evaluator, list[tuple]()
    membership, wanted = evaluator.program.log_membership(), {name.casefold() for name in columns}
    known = [one.name for one in attributes_in(evaluator, membership, *(one.node for one in prediction.forecasts))]
    for name in (name for name in columns if name.casefold() not in map(str.casefold, known)):
        fix = did_you_mean(name, known, f"choose from {listed(known)}")
        raise error("unknown-column", None, f"no prediction changes with a column `{name}`", fix)
    for number, forecast in enumerate(prediction.forecasts):
        if not prediction.weights(forecast).any():
            continue
        coding, amounts = _coding(evaluator, forecast), []
        for attribute in coding.columns:
            if wanted and attribute.name.casefold() not in wanted:
                continue
            is_amount = attribute.is_amount(forecast.node + membership)
            steps = coding.steps(attribute, is_amount)
            has_slope = steps is None or is_amount and _was_amount(prediction, number, attribute.name)
            if own and has_slope and forecast.is_among_many and _is_by_alternative(forecast, attribute):
                rows += _own_slopes(prediction, forecast, attribute)
                continue
            changes = _changes(forecast, attribute)
            if own:
                changes = _direct(evaluator, forecast, changes, steps or [])
            if has_slope:
                amounts += changes
            elif steps:
                rows += [row for change in changes for row in _steps(prediction, number, change, steps)]
        rows += _slopes(prediction, number, amounts) if amounts else ()
    return pl.DataFrame(rows, SCHEMA, orient="row").fill_nan(None)


def _coding(evaluator: Evaluator, forecast: Forecast) -> Coding:
    block = forecast.part if isinstance(forecast.part, Block) else None
    membership = evaluator.program.log_membership()
    index = block.situation().utility if block else forecast.node
    return Coding(evaluator, index + membership, block, attributes_in(evaluator, forecast.node, membership))


def _was_amount(prediction: Prediction, number: int, name: str) -> bool:
    """Whether a column that holds only codes in new data held other numbers in the data that were fitted."""
    if not prediction.is_new or prediction.fitted.without_data:
        return False
    population = prediction.fitted.population
    coding = _coding(population, forecasts(population.program)[number])
    return any(column.name == name and coding.steps(column, is_amount=True) is None for column in coding.columns)


def _is_by_alternative(forecast: Forecast, attribute: Attribute) -> bool:
    """Whether a column has a value for each alternative of a task."""
    block = forecast.part
    return isinstance(block, Block) and any(block.alternatives.axis in node.axes for node in attribute.leaves)


def _changes(forecast: Forecast, attribute: Attribute) -> list[ColumnChange]:
    if not isinstance(forecast.part, Block) or not _is_by_alternative(forecast, attribute):
        return [ColumnChange(attribute)]
    alternatives = forecast.part.alternatives
    rows = {at: both(alternatives.present, equal(alternatives.index, at)) for at in alternatives.inside}
    return [ColumnChange(attribute, alternatives.labels[at], mask) for at, mask in rows.items()]


def _direct(
    evaluator: Evaluator, forecast: Forecast, changes: list[ColumnChange], steps: list[Step]
) -> list[ColumnChange]:
    """The changes, each shown only for the alternatives whose own utility it moves."""
    if not isinstance(block := forecast.part, Block):
        return changes
    situation, slots = block.situation(), block.alternatives.axis
    utility = situation.utility
    gains = [difference(with_setting(utility, step.after), with_setting(utility, step.before)) for step in steps]
    offered = evaluator.known(both(block.asked, situation.available), TASK, slots) == 1
    moved = np.zeros(offered.shape, bool)
    for gain in gains or [changes[0].attribute.slope(utility)]:
        moved |= offered & nonzero(evaluator.program, gain, slots)
    places = np.unique(evaluator.known(block.alternatives.index, TASK, slots)[moved]).astype(int).tolist()
    owners = {forecast.labels[at]: at for at in places}
    direct = [replace(one, shown=[owners[one.of]]) for one in changes if one.of in owners]
    return direct + [replace(one, shown=places) for one in changes if one.of is None and places]


def _own_slopes(prediction: Prediction, forecast: Forecast, attribute: Attribute) -> Iterator[tuple]:
    """The direct effects of a column among many alternatives, all at once and in bounded memory."""
    block, result, program = forecast.part, prediction.fitted.result, prediction.evaluator.program
    assert isinstance(block, Block)
    situation, slots, target = block.situation(), block.alternatives.axis, position(forecast.axis)
    membership = program.log_membership()
    in_others = any(
        node.detail is slots and node.op != "stack" and attribute.is_amount(node)
        for node in nodes(situation.utility, membership)
    )
    is_plain = block.rule.name == "logit" and not (
        situation.root or block.statement.has_screening or program.model.attended
    )
    if is_plain and not in_others:  # which takes a pass over the alternatives, and not one for each
        slope = forecast.node * (1 - forecast.node) * situation.at(attribute.slope(situation.utility), target)
    else:
        slope = _slope(forecast, membership, dict.fromkeys(attribute.numbers, equal(position(slots), target)))
    offered, amount = (
        both(block.asked, situation.at(situation.available, target)),
        situation.at(attribute.numbers[0], target),
    )
    proportional = slope * where(missing(amount), 0, amount)
    parts = [*(replace(forecast, node=where(offered, node, 0)) for node in (slope, proportional)), forecast]
    with np.errstate(all="ignore"):
        figures = _effect_and_elasticity(np.array([[prediction.share_of(part) for part in parts]]))[0]
        errors = Uncertainty.unknown(*figures.shape)
        if is_uncertain(result):
            errors = prediction.rough_uncertainty(
                lambda thetas: _effect_and_elasticity(
                    np.stack([prediction.rough_shares(part, thetas) for part in parts], 1)
                )
            )
    for at in np.flatnonzero(figures[0]).tolist():
        yield from _rows(
            prediction, forecast, ColumnChange(attribute, forecast.labels[at], shown=[at]), None, figures, errors
        )


def _slopes(prediction: Prediction, number: int, changes: list[ColumnChange]) -> Iterator[tuple]:
    """Several changes share a kernel, each moving along its own place on an axis of directions."""
    forecast, evaluator, result = prediction.forecasts[number], prediction.evaluator, prediction.fitted.result
    weights, membership = prediction.weights(forecast), evaluator.program.log_membership()
    shares = prediction.share_of(forecast)
    mean = prediction.for_totals(forecast).mean
    size = max(1, min(len(changes), AT_ONCE // (evaluator.panel.n_tasks * forecast.axis.size)))
    for group in (changes[first : first + size] for first in range(0, len(changes), size)):
        directions = Axis("direction", len(group))
        axes = (forecast.level, forecast.axis, directions)
        seeds = {leaf: array(np.zeros(len(group)), (directions,)) for one in group for leaf in one.attribute.numbers}
        for change, unit in zip(group, np.eye(len(group)), strict=True):
            for leaf in change.attribute.numbers:
                seeds[leaf] += array(unit, (directions,)) * change.rows
        node = _slope(forecast, membership, seeds)
        slopes = mean(node, axes)
        by_row = not isinstance(forecast.part, Block) and any(prediction.sample.slots in x.axes for x in seeds)
        if by_row or spans_tasks(node):  # Several amounts of one column count, so each moves in proportion.
            proportional = _slope(forecast, membership, {x: where(seed, x, 0) for x, seed in seeds.items()})
            scaled = prediction.averaged(forecast, mean(proportional, axes), weights)
        else:
            amounts = np.column_stack([_amounts(prediction, forecast, change) for change in group])
            proportional = node * array(amounts, (forecast.level, directions))
            scaled = prediction.averaged(forecast, slopes, weights, amounts)
        quantities = [node, proportional, forecast.node]
        errors = Uncertainty.unknown(2, len(shares), len(group))
        if is_uncertain(result):
            means = SubsampledShares(
                evaluator, forecast, weights, relative_sizes(slopes), quantities, along=[directions]
            )
            errors = means.uncertainty(result, _effect_and_elasticity)
        with np.errstate(all="ignore"):
            figures = np.array([prediction.averaged(forecast, slopes, weights), scaled / shares[:, None]])
        for at, change in enumerate(group):
            yield from _rows(prediction, forecast, change, None, figures[..., at], errors[..., at])


def _slope(forecast: Forecast, membership: Node, seeds: dict[Node, Node]) -> Node:
    """How a forecast moves with the data, also through the probabilities of the classes."""
    node, drift = tangent(forecast.node, seeds), tangent(membership, seeds)
    return node if drift is ZERO else node + forecast.node * drift


def _effect_and_elasticity(means: Array) -> Array:
    """From the means of the slope, of the slope times the amount, and of the share."""
    return np.stack([means[:, 0], means[:, 1] / means[:, 2]], axis=1)


def _amounts(prediction: Prediction, forecast: Forecast, change: ColumnChange) -> Array:
    """The column's value in each task. Where it is blank, nothing reads it."""
    node = where(change.rows, change.attribute.numbers[0], 0)
    first = TASK if TASK in node.axes else forecast.level
    node = where(missing(node), 0, node)
    for axis in [axis for axis in node.axes if axis.size]:
        node = total(axis, node)
    values = np.nan_to_num(prediction.evaluator.known(node, first))
    return values if first is forecast.level else np.maximum.reduceat(values, prediction.panel.starts[:-1])


def _steps(prediction: Prediction, number: int, change: ColumnChange, steps: list[Step]) -> Iterator[tuple]:
    """The steps of one column share their base."""
    forecast, evaluator, result = prediction.forecasts[number], prediction.evaluator, prediction.fitted.result
    weights = prediction.weights(forecast)

    def context_for(setting: Setting) -> Context:
        def changed(name: str, node: Node, as_label: bool) -> Node:
            return where(change.rows, array(setting[node], ()), node) if node in setting else node

        return Context(change=changed)

    contexts = [context_for(setting) for setting in (steps[0].before, *(step.after for step in steps))]
    quantities = [forecasts(evaluator.program, context)[number].node for context in contexts]
    mean = prediction.for_totals(forecast).mean
    before, *after = map(mean, quantities, repeat((forecast.level, forecast.axis)), contexts)
    effects = np.stack([values - before for values in after], axis=2)
    errors = Uncertainty.unknown(len(steps), 2, len(forecast.keys))
    if is_uncertain(result):
        means = SubsampledShares(evaluator, forecast, weights, relative_sizes(effects), quantities, contexts)
        errors = means.uncertainty(result, _step_and_no_elasticity)
    blank = np.full(len(forecast.keys), np.nan)  # a step has no elasticity
    for at, step in enumerate(steps):
        figures = np.array([prediction.averaged(forecast, effects[..., at], weights), blank])
        yield from _rows(prediction, forecast, change, step, figures, errors[at])


def _step_and_no_elasticity(shares: Array) -> Array:
    """From the shares at the base and after each step, as [parameters, step, effect or elasticity, label]."""
    effects = shares[:, 1:] - shares[:, :1]
    return np.stack([effects, effects * np.nan], axis=2)


def _rows(
    prediction: Prediction,
    forecast: Forecast,
    change: ColumnChange,
    step: Step | None,
    figures: Array,
    errors: Uncertainty,
) -> Iterator[tuple]:
    """Lay out one change's figures as rows. `figures` and `errors` are [marginal effect or elasticity, label]."""
    interval = prediction.fitted.result.interval
    labels = forecast.labels or [None]
    for at in range(len(labels)) if change.shown is None else change.shown:
        label = labels[at]
        effect, elasticity = (errors[kind, at].around(float(figures[kind, at]), interval) for kind in (0, 1))
        names = change.attribute.name, change.of, step and step.level, forecast.name, label
        yield *names, elasticity.estimate, *effect, *elasticity[1:], step and step.base
