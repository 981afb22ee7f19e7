"""What a model can predict: for each choice block and each other answer, a graph of probabilities or of a mean."""

from collections.abc import Container, Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from choicelang.analysis.evaluator.vocabulary import (
    ONE,
    PLAIN,
    TASK,
    ZERO,
    AmountBlock,
    Answer,
    Array,
    Axis,
    Block,
    Context,
    Integers,
    Node,
    Panel,
    Program,
    both,
    equal,
    evaluate,
    first_where,
    missing,
    negation,
    position,
    total,
    unrepeated,
    where,
)
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.frozen import frozen


@frozen
class Forecast:
    """`node` runs along `axis`, whose slots hold the `labels` at `index` wherever they are `offered`.

    An amount has one slot and no labels, and its node is its mean. `name` and `keys` are those of results.
    """

    part: Block | Answer
    name: str
    level: Axis
    labels: tuple[str, ...]
    keys: tuple[str, ...]
    axis: Axis
    node: Node
    index: Node
    offered: Node
    asked: Node

    def known(self, node: Node, panel: Panel) -> Array:
        return evaluate(node, panel, (self.level, self.axis))

    def places(self, panel: Panel) -> Integers:
        """The label in each slot, as [task or person, slot]."""
        index = np.nan_to_num(evaluate(self.index, panel)).astype(np.int64)
        return panel.spread(index, self.index.axes, (self.level, self.axis))  # type: ignore[arg-type, return-value]

    def summed(self, panel: Panel, values: Array, weights: Array, factors: Array | None = None) -> Array:
        """The weighted sums of [task, slot, figure], as [label, figure]. Tasks of no weight may hold anything.

        Any `factors`, [task, figure], multiply the values.
        """
        rows = slice(None) if weights.all() else np.flatnonzero(weights)
        places, values = unrepeated(self.places(panel)), values[rows]
        weights = weights[rows, None] if factors is None else weights[rows, None] * factors[rows]
        with np.errstate(invalid="ignore"):
            if (places == places[0]).all():  # every task has the same label in each slot
                places, terms = places[0], np.einsum("tf,tsf->sf", weights, values)[None]
            else:
                places, terms = places[rows].ravel(), values * weights[:, None]
        sums = [np.bincount(places, figure.ravel(), len(self.keys)) for figure in np.moveaxis(terms, 2, 0)]
        return np.column_stack(sums).astype(float)

    @property
    def is_among_many(self) -> bool:
        """Whether there are so many alternatives that no value can be held for each in each task."""
        return isinstance(self.part, Block) and self.part.alternatives.axis.large

    @property
    def is_answered(self) -> bool:
        """Whether the data hold answers. A column that is blank throughout holds none."""
        statement, expressions = self.part.statement, self.part.expressions
        written = statement.columns[0] if isinstance(statement, syntax.Choice) else statement.low or statement.name
        context = PLAIN.over(self.part.alternatives) if isinstance(self.part, Block) else PLAIN
        try:
            answers = expressions.known(written, "an answer", replace(context, as_label=True))
        except ChoiceError:  # their column is absent
            return False
        return not np.isnan(evaluate(answers, expressions.data.panel)).all()

    def observed(self) -> Node | None:
        """Each slot's share of what was chosen, which is 1 or 0 for one choice, or the amount. None without answers."""
        part = self.part
        if not self.is_answered or isinstance(part, Answer) and part.statement.low:
            return None
        try:
            answer = self._share_chosen(part) if isinstance(part, Block) else part.observed()
        except ChoiceError:  # edited data may keep answers that no longer fit them, and are still fit to predict for
            return None
        return equal(answer, position(self.axis)) if self.labels and isinstance(part, Answer) else answer

    def _share_chosen(self, block: Block) -> Node:
        return block.situation().at(block.chosen, position(block.alternatives.target)) / block.choices_made

    def choices_made(self) -> Node:
        """How many choices each task stands for: the total of its `counts` if the data have them, and otherwise 1."""
        counted = isinstance(self.part, Block) and self.part.statement.has_counts and self.observed() is not None
        return self.part.choices_made if counted and isinstance(self.part, Block) else ONE


def forecasts(program: Program, context: Context = PLAIN, given_answers: bool = False) -> list[Forecast]:
    """Each is averaged over what people heed: in the population, or given the answers in the program's data."""
    found = [
        _of_choice(part, name, context, len(program.blocks) > 1)
        if isinstance(part, Block)
        else _of_answer(part, name, context)
        for part, name in _named_parts(program)
        if not isinstance(part, AmountBlock)
    ]
    if given_answers and program.model.attended:
        answers = program.log_attentive(program.blocks, program.answers)
        found = [replace(one, node=program.attendance.mean_given(one.node, answers)) for one in found]
    else:
        found = [replace(one, node=program.attendance.mean(one.node, context)) for one in found]
    if not found and not program.amount_blocks:
        message = "`likelihood` gives the probability of the answer that was seen, and so predicts no other"
        raise error("nothing-to-predict", program.answers[0].statement.family.span, message)
    return found


def amount_forecasts(program: Program) -> list[Forecast]:
    """One for each block of amounts. Those are simulated by `amounts.py`, so their `node` stands for nothing."""
    found = []
    for block, name in _named_parts(program):
        if isinstance(block, AmountBlock):
            goods, offered = block.alternatives, both(block.asked, block.alternatives.present)
            keys = _keys(block, name, len(program.blocks) > 1)
            found.append(
                Forecast(block, name, TASK, goods.labels, keys, goods.axis, ZERO, goods.index, offered, block.asked)
            )
    return found


def keys_of_means(found: Iterable[Forecast], keys: Container[str]) -> list[str] | None:
    """Those of the `keys` that stand for the mean of a number and not for a share, if any do."""
    return [key for forecast in found if not forecast.labels for key in forecast.keys if key in keys] or None


def task_without_alternatives(program: Program, context: Context = PLAIN) -> str | None:
    """The place in the data of the first task in which a choice is asked, but nothing is available."""
    for block in program.blocks:
        offered = total(block.alternatives.axis, block.situation(context).available)
        if (at := first_where(program.data, both(block.asked, equal(offered, 0)))) is not None:
            return program.data.place(at)
    return None


def logsum_of(forecast: Forecast, program: Program) -> Forecast:
    """The expected maximum utility of a forecast's choice block, as the forecast of an amount."""
    block = forecast.part
    assert isinstance(block, Block)
    node = program.attendance.mean(where(block.asked, block.inclusive_value(block.situation()), 0))
    axis = _levels(1)
    forecast = replace(forecast, labels=(), keys=(forecast.name,), offered=block.asked)
    return replace(forecast, axis=axis, node=node, index=position(axis))


def utility_of(forecast: Forecast, program: Program) -> tuple[Node, Node]:
    """The utility in each slot of a choice's forecast, and 1 where it has one, being available."""
    block = forecast.part
    assert isinstance(block, Block)
    situation, slot = block.situation(), position(forecast.axis)
    available = both(block.asked, situation.at(situation.available, slot))
    return program.attendance.mean(where(available, situation.at(situation.utility, slot), 0)), available


def _named_parts(program: Program) -> list[tuple[Block | Answer, str]]:
    parts: list[Block | Answer] = [*program.blocks, *(one for one in program.answers if one.family.predicts)]
    return list(zip(parts, _numbered([part.name for part in parts]), strict=True))


def _keys(block: Block, name: str, several: bool) -> tuple[str, ...]:
    return tuple(f"{name}.{label}" if several else label for label in block.alternatives.labels)


def _numbered(names: list[str]) -> list[str]:
    """Blocks that share a column, as pooled revealed and stated choices do, are told apart by their order."""
    return [f"{name}[{names[:at].count(name) + 1}]" if names.count(name) > 1 else name for at, name in enumerate(names)]


def _of_choice(block: Block, name: str, context: Context, several: bool) -> Forecast:
    situation, alternatives = block.situation(context), block.alternatives
    labels, keys = alternatives.labels, _keys(block, name, several)
    index, present = (
        situation.at(x, position(alternatives.target)) for x in (alternatives.index, alternatives.present)
    )
    node, offered = block.probabilities(situation), both(block.asked, present)
    return Forecast(block, name, TASK, labels, keys, alternatives.target, node, index, offered, block.asked)


@cache
def _levels(count: int) -> Axis:
    """One axis for each number of levels, so that an answer's forecasts in different contexts can be compared."""
    return Axis("level", count)


def _of_answer(answer: Answer, name: str, context: Context) -> Forecast:
    asked = answer.asked
    try:
        response = answer.response(context)
    except ChoiceError:
        if answer.statement.low or not answer.expressions.data.has(answer.name):
            raise
        asked = both(asked, negation(missing(answer.observed())))  # as in fitting, a blank answer excuses blank data
        response = answer.response(context, asked)
    labels = answer.levels
    axis = _levels(len(labels) or 1)
    node = answer.prediction(response, axis)
    keys = tuple(f"{name}.{label}" for label in labels) or (name,)
    return Forecast(answer, name, answer.level, labels, keys, axis, where(asked, node, 0), position(axis), asked, asked)
