"""Drawing one choice or answer for everyone, and writing it as a data file would hold it."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from choicelang.compiler.graph.algebra import exp, total, where
from choicelang.compiler.graph.node import TASK, ZERO, Array, Node, array, constant
from choicelang.compiler.lowering.amounts import AmountBlock
from choicelang.compiler.lowering.answers import Answer
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.dataset import at_level
from choicelang.compiler.lowering.expressions import Context
from choicelang.compiler.lowering.tallies import market_size
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, error, listed
from choicelang.dsl.labels import is_number, label_text, label_value
from choicelang.dsl.model import ALT
from choicelang.experiments.simulation.amounts import draw_amounts
from choicelang.experiments.simulation.design import level_values
from choicelang.experiments.simulation.parts import codes, written
from choicelang.experiments.simulation.population import SimulatedPeople, pick
from choicelang.runtime.data.tables.cells import typed

Columns = dict[str, pl.Series]
MOST_PATTERNS = 256  # of the codes from which one answer is worked out
POINTS = 100  # that a simulated person shares out
MOST_COUNTED = 1e15
_BAD_VALUES = "check the true values: scales must be positive, and formulas defined"
SUM_ROUNDING = 1e-6  # of probabilities that should add up to 1
LARGEST_WHOLE = 1e15  # below it, a float holds every whole number


def draw_choices(population: SimulatedPeople, block: Block, random: np.random.Generator) -> Columns:
    """Draw a block's choices, and return the columns that hold them."""
    if isinstance(block, AmountBlock):
        drawn: dict[str, np.ndarray] = draw_amounts(population, block, random)
    elif defined := [column for column in block.statement.columns if column.text in population.program.model.lets]:
        raise _not_a_column(defined[0])
    else:
        drawn = (_tally if block.statement.tally else _picks)(population, block, random)
    columns, axis = {}, block.alternatives.axis
    for name, cells in drawn.items():
        if cells.dtype == object:
            tasks = array(np.arange(len(cells)), (TASK,))
            columns[name] = population.labelled(tasks, labels([cell or None for cell in cells]))
        else:
            marks = array(cells, (TASK, axis)[: cells.ndim])
            columns[name] = numbers(population.by_row(where(block.asked, marks, math.nan)))
    return columns


def _picks(population: SimulatedPeople, block: Block, random: np.random.Generator) -> dict[str, np.ndarray]:
    """One pick for each step."""
    situation, span = block.situation(), block.statement.columns[0].span
    asked = population.values(block.asked, TASK) == 1
    offered = population.values(total(block.alternatives.axis, situation.available), TASK)
    picks: list[np.ndarray] = []
    for step in range(block.steps):
        earlier = [array(slots.clip(0), (TASK,)) for slots in picks]
        drawn = population.picked(block.probabilities(situation, earlier), block.alternatives.target, random)
        choosing = asked & (offered > step)
        stuck = (choosing if step else asked) & (drawn < 0)
        population.refuse(stuck, TASK, span, "no alternative can be chosen", _BAD_VALUES)
        picks.append(np.where(choosing, drawn, -1))
    return block.written(picks)


def _tally(population: SimulatedPeople, block: Block, random: np.random.Generator) -> dict[str, np.ndarray]:
    """As many choices in each task as its `total`, or as the design's column adds up to. Other shares get POINTS."""
    name, alternatives, sample = block.statement.columns[0], block.alternatives, population.sample
    totals = np.zeros(population.panel.n_tasks)
    sizes = None
    if block.statement.outside:
        sizes = population.values(market_size(block.expressions, block.statement, block.asked), TASK)
        totals = np.floor(sizes)
    elif all(sample.has(name.text.replace(ALT, label)) for label in alternatives.labels):
        given = where(sample.present, block.expressions.known(name, "a count", Context().over(alternatives)), 0)
        totals = np.nansum(population.values(given, TASK, alternatives.axis), axis=1).round()
    if not block.statement.has_counts:
        totals = np.where(totals > 1, totals, POINTS)
    elif not totals.any():
        message = f"the design does not say how many choose in each task, since it has no counts in `{name.text}`"
        fix = f"give it counts with the totals that you want, or draw some with `levels {name.text} = [10, 20]`"
        raise error("cannot-simulate", name.span, message, fix)
    program, each = population.program, block.probabilities(block.situation())
    if program.classes and program.model.has_markets:
        each = total(program.classes, exp(program.log_membership()) * each)
    each = population.over_task_draws(each)
    chances = population.compiled(each, TASK, alternatives.target)
    asked = population.values(block.asked, TASK) == 1
    population.refuse(asked & ~(chances.sum(axis=1) > 0), TASK, name.span, "no alternative can be chosen", _BAD_VALUES)
    population.refuse(asked & ~((totals >= 0) & (totals < MOST_COUNTED)), TASK, name.span, "these are not counts")
    amounts = np.zeros(chances.shape)
    chances = chances[asked] / chances[asked].sum(axis=1, keepdims=True)
    amounts[asked] = random.multinomial(totals[asked].astype(np.int64), chances)
    if sizes is not None and not block.statement.has_counts:
        amounts *= (sizes / totals)[:, None]
    return block.written_tally(amounts)


def draw_answers(population: SimulatedPeople, answer: Answer, random: np.random.Generator, absent: set[str]) -> Columns:
    """Draw an answer from its family, and return the columns that hold it. The design lacked those in `absent`."""
    statement, level, model = answer.statement, answer.level, population.program.model
    if not answer.family.predicts:
        return _own(population, answer, random, absent)
    response, span = answer.response(), statement.name.span
    if not (model.randoms or model.classes):  # a mixture is estimated from the whole distribution
        response = response.with_same_mean()
    asked = population.values(answer.asked, level) == 1
    for required in answer.requirements():
        failed = asked & ~(population.values(required.node, level) > 0)
        population.refuse(failed, level, span, required.problem, _BAD_VALUES)

    def true_values(node: Node) -> Array:
        values = np.where(asked, population.values(node, level), 1)
        population.refuse(~np.isfinite(values), level, span, f"`{answer.name}` is not defined", _BAD_VALUES)
        return values

    drawn = array(np.where(asked, response.sample(true_values, random), np.nan), (level,))
    if not (statement.low or answer.name in model.lets):
        found = population.labelled(drawn, labels(answer.scale.levels)) if answer.scale else None
        return {answer.name: numbers(population.by_row(drawn)) if found is None else found}

    truth = {f"true.{answer.name}": numbers(population.by_row(drawn))} if statement.low else {}
    if not codes(model, statement):
        ends = written(model, statement)
        if len(ends) < 2 or not absent.issuperset(ends) or model.lets.keys() & ends:
            raise _not_a_column(statement.name)
        return dict.fromkeys(ends, numbers(population.by_row(drawn))) | truth
    return _encoded(population, answer, population.values(drawn, level), absent) | truth


def _encoded(population: SimulatedPeople, answer: Answer, drawn: Array, absent: set[str]) -> Columns:
    """Find the codes from which the model will work out this answer, or an interval that holds it."""
    statement, level, expressions = answer.statement, answer.level, answer.expressions
    tested = codes(expressions.model, statement)
    tested = {name: tested[name] for name in tested if name in absent} or tested
    options = {name: _options(population, name, compared, absent) for name, compared in tested.items()}
    if math.prod(map(len, options.values())) > MOST_PATTERNS:
        raise _not_a_column(statement.name)
    patterns = [dict(zip(options, pattern, strict=True)) for pattern in itertools.product(*options.values())]
    if answer.scale:
        drawn = np.array([*map(label_value, answer.scale.levels)])[np.nan_to_num(drawn).astype(int)] + 0 * drawn

    def ends(expression: syntax.Expression) -> Array:
        nodes = [expressions.known(expression, "an answer", Context(change=_as(p), as_label=True)) for p in patterns]
        leveled = [at_level(population.sample, node, level, expression.span, "an answer") for node in nodes]
        return np.column_stack([population.values(node, level) for node in leveled])

    low, high = ends(statement.low or statement.name), ends(statement.high or statement.name)
    fits = (low <= drawn[:, None]) & (drawn[:, None] <= high)
    first, asked = fits.argmax(axis=1)[:, None], ~np.isnan(drawn)
    differs = (low != np.take_along_axis(low, first, 1)) | (high != np.take_along_axis(high, first, 1))
    unclear = asked & (~fits.any(axis=1) | (fits & differs).any(axis=1))
    problem = f"no one pattern of {listed(options)} gives the `{answer.name}` that was drawn"
    fix = "the patterns must cover each value once, so write a follow-up bid as `if yes then high_bid else low_bid`"
    population.refuse(unclear, level, statement.name.span, problem, fix)
    chosen = array(np.where(asked, first[:, 0], np.nan), (level,))
    return {name: population.labelled(chosen, labels([pattern[name] for pattern in patterns])) for name in options}


def _own(population: SimulatedPeople, answer: Answer, random: np.random.Generator, absent: set[str]) -> Columns:
    """Draw from a probability that the user wrote, by trying it with each possible answer."""
    level, name = answer.level, answer.statement.name
    if name.text in population.program.model.lets:
        raise _not_a_column(name)
    options = _options(population, name.text, [], absent)[:MOST_PATTERNS]
    formulas = [answer.response(Context(change=_as({name.text: option}))) for option in options]
    chances = np.column_stack([population.values(exp(one.log_probability(ZERO)), level) for one in formulas])
    asked = population.values(answer.asked, level) == 1
    wrong = asked & ~((np.abs(chances.sum(axis=1) - 1) < SUM_ROUNDING) & (chances >= 0).all(axis=1))
    problem = f"the probabilities that `{name.text}` is {listed(options)} do not add up to 1"
    population.refuse(wrong, level, name.span, problem, f"list all possible answers: `levels {name.text} = 0..30`")
    chosen = array(np.where(asked, pick(chances, random), np.nan), (level,))
    return {name.text: population.labelled(chosen, labels(options))}


def _options(population: SimulatedPeople, name: str, compared: Sequence[str], absent: set[str]) -> list[str]:
    """What a column of answers may hold."""
    if (declared := level_values(population.program.model, name)) is not None:
        return list(dict.fromkeys(map(label_text, declared.cast(pl.String))))
    seen = [] if name in absent else population.sample.table.labels(name).texts
    spare = ["0", "1"] if all(map(is_number, compared)) else ["other"]
    return list(dict.fromkeys([*compared, *seen, *(spare if set(seen) <= set(spare) else ())]))


def _as(pattern: Mapping[str, str]) -> Callable[[str, Node, bool], Node]:
    return lambda name, node, as_label: constant(label_value(pattern[name])) if name in pattern else node


def _not_a_column(name: syntax.Name) -> ChoiceError:
    message = f"`{name.text}` is worked out from other columns, and there is no telling what they should hold"
    return error("cannot-simulate", name.span, message, "simulate from a model that explains a column itself")


def labels(texts: Sequence[str | None]) -> pl.Series:
    return typed(pl.Series(list(texts), dtype=pl.String))


def numbers(values: Array) -> pl.Series:
    series = pl.Series(values, nan_to_null=True)
    return series.cast(pl.Int64) if ((series == series.round()) & (series.abs() < LARGEST_WHOLE)).all() else series
