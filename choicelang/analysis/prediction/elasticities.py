"""Elasticities and marginal effects of the predicted shares, from symbolic derivatives with respect to the data."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.attributes import Attribute, attributes_in
from choicelang.analysis.prediction.forecasts import Forecast, forecasts
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.compiler.graph.algebra import both, equal, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import ONE, ZERO, Array, Axis, Node, array
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.expressions import Context
from choicelang.compiler.passes.tangent import tangent
from choicelang.dsl.diagnostics import did_you_mean, error, listed

AT_ONCE = 2**21  # tasks times slots times directions, in one run of a kernel
SCHEMA = dict.fromkeys(("column", "of", "level", "answer", "alternative"), pl.String)
SCHEMA |= {"elasticity": pl.Float64, "marginal_effect": pl.Float64}  # type: ignore[dict-item]


@dataclass(frozen=True)
class Lever:
    """A column, to be changed in every row, or in long layout in the rows `of` one alternative."""

    attribute: Attribute
    of: str | None = None
    rows: Node = ONE


def elasticities(fitted: Fitted, data: object = None, columns: Collection[str] = ()) -> pl.DataFrame:
    """A row for each column that a prediction reads and each share that it predicts.

    A category has a row for each `level` but its base, whose marginal effect is the change from the base to it.
    """
    prediction = Prediction(fitted, data)
    program, rows = prediction.over.program, list[tuple]()
    membership, wanted = program.log_membership(), {name.casefold() for name in columns}
    known = [
        a.name for a in attributes_in(program, prediction.sample, membership, *(f.node for f in prediction.forecasts))
    ]
    for name in (name for name in columns if name.casefold() not in map(str.casefold, known)):
        fix = did_you_mean(name, known, f"choose from {listed(known)}")
        raise error("unknown-column", None, f"no prediction changes with a column `{name}`", fix)
    for number, forecast in enumerate(prediction.forecasts):
        amounts = []
        for attribute in attributes_in(program, prediction.sample, forecast.node, membership):
            if wanted and attribute.name.casefold() not in wanted:
                continue
            levers = _levers(prediction, forecast, attribute)
            if attribute.is_amount(forecast.node + membership):
                amounts += levers
            else:
                rows += [row for lever in levers for row in _steps(prediction, number, lever)]
        rows += _slopes(prediction, number, amounts)
    return pl.DataFrame(rows, SCHEMA, orient="row").fill_nan(None)


def _levers(prediction: Prediction, forecast: Forecast, attribute: Attribute) -> list[Lever]:
    if not isinstance(forecast.part, Block) or all(prediction.sample.slots not in x.axes for x in attribute.leaves):
        return [Lever(attribute)]
    alternatives = forecast.part.alternatives
    rows = (both(alternatives.present, equal(alternatives.index, at)) for at in alternatives.everyone)
    return [Lever(attribute, label, mask) for label, mask in zip(alternatives.labels, rows, strict=True)]


def _slopes(prediction: Prediction, number: int, levers: list[Lever]) -> Iterator[tuple]:
    """Several levers share a kernel, each moving along its own place on an axis of directions."""
    forecast, panel = prediction.forecasts[number], prediction.panel
    weights, membership = prediction.weights(forecast), prediction.over.program.log_membership()
    shares = prediction.averaged(forecast, prediction.values[number], weights)
    step = max(1, min(len(levers), AT_ONCE // (panel.n_tasks * forecast.axis.size)))
    for group in (levers[first : first + step] for first in range(0, len(levers), step)):
        directions = Axis("direction", len(group))
        seeds = {leaf: array(np.zeros(len(group)), (directions,)) for one in levers for leaf in one.attribute.numbers}
        for lever, unit in zip(group, np.eye(len(group)), strict=True):
            for leaf in lever.attribute.numbers:
                seeds[leaf] += array(unit, (directions,)) * lever.rows
        node = tangent(forecast.node, seeds)
        if (drift := tangent(membership, seeds)) is not ZERO:
            node += forecast.node * drift
        slopes = prediction.mean(node, (forecast.level, forecast.axis, directions))
        for lever, slope in zip(group, np.moveaxis(slopes, 2, 0), strict=True):
            effects = prediction.averaged(forecast, slope, weights)
            scaled = prediction.averaged(forecast, slope * _amounts(prediction, forecast, lever)[:, None], weights)
            with np.errstate(all="ignore"):
                yield from _rows(forecast, lever, None, scaled / shares, effects)


def _amounts(prediction: Prediction, forecast: Forecast, lever: Lever) -> Array:
    """The column's value in each task. Where it is blank, nothing reads it."""
    node = where(lever.rows, lever.attribute.numbers[0], 0)
    first = node.axes[0] if node.axes[0].rank > forecast.level.rank else forecast.level
    values = np.nan_to_num(evaluate(node, prediction.panel, (first, *(a for a in node.axes if a.size))))
    values = values.reshape(len(values), -1).sum(axis=1)
    return values if first is forecast.level else np.maximum.reduceat(values, prediction.panel.starts[:-1])


def _steps(prediction: Prediction, number: int, lever: Lever) -> Iterator[tuple]:
    forecast, attribute = prediction.forecasts[number], lever.attribute
    weights = prediction.weights(forecast)

    def shares(level: str) -> Array:
        def change(name: str, node: Node, as_label: bool) -> Node:
            value = array(attribute.value(level, as_label), ())
            return where(lever.rows, value, node) if node in attribute.leaves else node

        context = Context(change=change)
        changed = forecasts(prediction.over.program, context)[number]
        values = prediction.mean(changed.node, (changed.level, changed.axis), context)
        return prediction.averaged(forecast, values, weights)

    found = [shares(level) for level in attribute.levels]
    for level, after in zip(attribute.levels[1:], found[1:], strict=True):
        yield from _rows(forecast, lever, level, after * np.nan, after - found[0])


def _rows(forecast: Forecast, lever: Lever, level: str | None, elasticity: Array, effect: Array) -> Iterator[tuple]:
    for label, *figures in zip(forecast.labels or [None], elasticity.tolist(), effect.tolist(), strict=True):
        yield lever.attribute.name, lever.of, level, forecast.name, label, *figures
