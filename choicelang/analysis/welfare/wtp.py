"""Willingness to pay for each attribute: minus its slope in utility over that of the price."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.summaries import quantiles
from choicelang.analysis.evaluator.trials import enters
from choicelang.analysis.evaluator.vocabulary import (
    TASK,
    ZERO,
    Array,
    Node,
    array,
    both,
    difference,
    nodes,
    total,
    where,
)
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.attributes import Attribute, attributes_in, with_setting
from choicelang.analysis.prediction.steps import MOST_LEVELS, Coding, Step
from choicelang.analysis.uncertainty import draws_in_fit
from choicelang.analysis.welfare.money_values import MoneyMeasure, UtilityGain
from choicelang.analysis.welfare.prices import Money, priced_blocks, priced_context
from choicelang.analysis.welfare.traits import Traits
from choicelang.dsl.diagnostics import error, listed
from choicelang.runtime.results.welfare import MoneyValue

NO_STEPS = f"it has no slope, and no step between 2 to {MOST_LEVELS} levels that changes utility"
NOT_OFFERED = "it changes no utility of an available alternative in a task with a price"
IN_PRICE = "it is read only as part of the price"
OUTSIDE = "it enters no alternative's own utility in a block with a price"


@dataclass
class Entry:
    """What one row of the WTP table values: a gain in each block that has the column."""

    column: str
    base: str | None = None
    gains: list[UtilityGain] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Columns:
    """Each column that a choice reads: its entries by `COLUMN` or `COLUMN[LEVEL]`, or why it has none."""

    entries: dict[str, Entry] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)  # attributes, under a rule that gives nothing a value
    omitted: dict[str, str] = field(default_factory=dict)


def check(population: Evaluator) -> None:
    priced_blocks(population.program)


def figures(fitted: Fitted) -> dict[str, dict[str, MoneyValue] | dict[str, str]]:
    draws, columns = draws_in_fit(fitted.result), _columns(fitted.population)
    found, valued = {}, set(columns.refused)
    for name, measure in _measures(fitted, columns).items():
        entry = columns.entries[name]
        found[name] = replace(measure.summary(draws), base=entry.base, notes=entry.notes or None)
        valued.add(entry.column)
    found |= {name: MoneyValue(None, reason=reason) for name, reason in columns.refused.items() if name not in found}
    reasons = _other_columns(fitted.population) | columns.omitted
    reasons |= {entry.column: NOT_OFFERED for entry in columns.entries.values()}
    omitted = {name: reason for name, reason in reasons.items() if name not in valued}
    return {"wtp": found, "wtp_omitted": omitted} if omitted else {"wtp": found}


def wtp_values(fitted: Fitted) -> dict[str, MoneyValue]:
    """The WTP table alone."""
    return cast("dict[str, MoneyValue]", figures(fitted)["wtp"])


def wtp_distribution(fitted: Fitted, count: int = 2000) -> dict[str, Array]:
    """An equally weighted sample of each attribute's WTP over people, at the estimates: evenly spaced quantiles."""
    shares = (np.arange(count) + 0.5) / count
    return {name: quantiles(*measure.distribution, shares) for name, measure in wtp_measures(fitted).items()}


def person_wtp(fitted: Fitted) -> dict[str, Array]:
    """Each person's mean WTP given their answers, in the order of the sample's `person_labels`.

    Where the mean does not exist, it is the ratio of the means of the two slopes. It is NaN for a person who never
    met the attribute.
    """
    posterior, panel, found = fitted.posterior, fitted.posterior.panel, {}
    without_mean = {name for name, measure in wtp_measures(fitted).items() if measure.reason}
    ones = array(np.ones(panel.n_tasks), (TASK,))
    for name, entry in _columns(posterior).entries.items():
        sums = np.zeros((2, panel.n_persons))
        for gain in entry.gains:
            assert gain.axis
            pair = (gain.utility, -gain.slope) if name in without_mean else (-gain.utility / gain.slope, ones)
            by_task = posterior.means([total(gain.axis, where(gain.mask, x, 0) * ones) for x in pair])
            sums += np.add.reduceat(by_task(fitted.result.values), panel.starts[:-1], axis=1)
        if sums[1].any():
            with np.errstate(invalid="ignore"):
                found[name] = sums[0] / sums[1]
    return found


def wtp_measures(fitted: Fitted) -> dict[str, MoneyMeasure]:
    """By column, or `COLUMN[LEVEL]` for a category."""
    require_price(fitted)
    return _measures(fitted, _columns(fitted.population))


def wtp_entries(evaluator: Evaluator) -> dict[str, Entry]:
    """What each row of the WTP table values."""
    return _columns(evaluator).entries


def require_price(fitted: Fitted) -> None:
    if fitted.model.has_only_amounts:
        message = "willingness to pay is that of single choices, and `mdcev` explains amounts"
        raise error("not-for-amounts", None, message, "change the attribute in a `scenario`, which gives the surplus")
    if "price" not in fitted.model.roles or not fitted.model.choices:
        fix = "add `price COLUMN`, naming the money column in the utilities"
        raise error("no-price", None, "willingness to pay needs a `choice` block and a `price`", fix)


def alternative_gain(money: Money, gain: Node) -> UtilityGain:
    """A gain in single alternatives. It counts in those that it enters and that are on offer."""
    block, slots = money.block, money.block.alternatives.axis
    offered = both(both(block.asked, money.anywhere), block.situation().available)
    return UtilityGain(gain, money.own_slope, both(offered, enters(money.program, gain, slots)), slots)


def _measures(fitted: Fitted, columns: Columns) -> dict[str, MoneyMeasure]:
    found = {name: MoneyMeasure(fitted, entry.gains) for name, entry in columns.entries.items()}
    return {name: measure for name, measure in found.items() if len(measure.cases)}


def _columns(evaluator: Evaluator) -> Columns:
    found = Columns()
    for money in priced_blocks(evaluator.program):
        attributes = attributes_in(evaluator, money.utility)
        coding = Coding(evaluator, money.utility, money.block, attributes)
        gains = {attribute: gains_of(attribute, coding) for attribute in attributes}
        found.omitted |= {attribute.name: NO_STEPS for attribute in attributes if not gains[attribute]}
        sums = {attribute: sum((gain for _, gain in own), ZERO) for attribute, own in gains.items() if own}
        traits = Traits(coding, sums)
        for attribute in sums:
            kind = traits.kind_of(attribute, has_steps=gains[attribute][0][0] is not None)
            if kind.reason:
                found.omitted[attribute.name] = kind.reason
            elif money.refusal:
                found.refused[attribute.name] = money.refusal
            else:
                for step, gain in gains[attribute]:
                    name, entry = _entry(attribute.name, step, kind.doubt)
                    found.entries.setdefault(name, entry).gains.append(alternative_gain(money, gain))
    return found


def gains_of(attribute: Attribute, coding: Coding) -> list[tuple[Step | None, Node]]:
    """What a unit of an amount adds to utility, or each step of any other column."""
    utility = coding.index
    slope = attribute.slope(utility)
    steps = coding.steps(attribute, is_amount=slope is not ZERO)
    if steps is None:
        return [(None, slope)]
    if steps and steps[0].level is None and _is_linear(attribute, utility, slope):
        return [(steps[0], slope)]  # the same as the step from 0 to 1, and cheaper
    return [(s, difference(with_setting(utility, s.after), with_setting(utility, s.before))) for s in steps]


def _is_linear(attribute: Attribute, utility: Node, slope: Node) -> bool:
    comparisons = [node for node in nodes(utility) if node.op in ("less", "at_most", "equal", "recode")]
    return attribute.leaves.keys().isdisjoint(nodes(slope, *comparisons))


def _entry(column: str, step: Step | None, doubt: str) -> tuple[str, Entry]:
    notes = [doubt] if doubt else []
    if not step or step.level is None:
        return column, Entry(column, notes=notes)
    if step.together:
        group = listed(sorted([column, *step.together]))
        notes.append(f"The columns {group} are read as effects codes of one attribute, whose base is -1 in them all.")
    return f"{column}[{step.level}]", Entry(column, step.base, notes=notes)


def _other_columns(evaluator: Evaluator) -> dict[str, str]:
    """Every column behind the choices' probabilities but the price itself, with the reason that may apply to it."""
    program = evaluator.program
    context = priced_context(program)
    blocks = [block for block in program.blocks if not block.statement.has_amounts]
    read = [program.log_membership(context), *(one.probabilities(one.situation(context)) for one in blocks)]
    outside_price = {attribute.name for attribute in attributes_in(evaluator, *read)}
    prices = {evaluator.sample.find(name) for name in context.marked}
    names = [attribute.name for attribute in attributes_in(evaluator, *read, in_price=True)]
    return {name: OUTSIDE if name in outside_price else IN_PRICE for name in names if name not in prices}
