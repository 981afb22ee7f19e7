"""Uptake: the chance that a product is taken when the only other choice is the opt-out, and how it falls with price."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product as pairs_of

import numpy as np

from choicelang.analysis.conjoint.features import Products
from choicelang.analysis.conjoint.means import mean_proportions
from choicelang.analysis.evaluator.vocabulary import (
    MARK,
    ONE,
    TASK,
    Answer,
    Axis,
    Block,
    Context,
    Node,
    add,
    array,
    both,
    equal,
    exp,
    nodes,
    position,
    stack,
    substitute,
    take,
    total,
    where,
)
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty.shares import share_interval
from choicelang.analysis.welfare.changes import Changes
from choicelang.analysis.welfare.prices import priced_blocks, priced_context
from choicelang.dsl import syntax
from choicelang.dsl.definitions import reached
from choicelang.dsl.diagnostics import Source, error
from choicelang.dsl.model import ALT
from choicelang.dsl.parser import parse
from choicelang.runtime.results.conjoint import PricePoint, Proportion, Uptake

POINTS = 11  # on a curve, unless the data hold no more prices than this
MOST_PRICES = 200


def uptake(
    fitted: Fitted, product: str | None = None, prices: Sequence[float] = (), opt_out: str | None = None
) -> Uptake:
    """Averaged over the products that were offered, after the changes in `product`, such as `brand = "bolt"`."""
    program = fitted.population.program
    products, follow_up = _with_opt_out(fitted, opt_out)
    if follow_up:
        may_decline = fitted.population.known(follow_up.asked, TASK) == 1
    else:
        may_decline = (products.coding.offered & (products.index == products.opt_out)).any(axis=1)
    cells = products.cells & may_decline[:, None]
    if not cells.any():
        raise error("no-opt-out", products.block.statement.span, "no task offers both the opt-out and a product")
    changes = Changes(program, fitted.population.sample, _scenario(product)) if product else None
    context = priced_context(program, changes and _SparingOptOut(products, changes))

    def means(quantity: Node, along: Axis) -> list[Proportion]:
        found = mean_proportions(fitted, quantity, along, cells.any(axis=1)[:, None], None, share_interval, context)
        if not all(np.isfinite(one.estimate) for one in found):
            message = "uptake is not defined for this product at these prices"
            raise error("outside-domain", products.block.statement.span, message, "keep within the levels of the data")
        return found

    if follow_up:
        # The data may code buying as 1 or as 0. It is the answer that grows likelier with more to choose from.
        yes = _chance_of_yes(follow_up, cells, context)
        with_all = exp(follow_up.response(context).log_probability(ONE))
        both_ways = Axis("offer", 2)
        alone, together = means(stack(both_ways, [yes, with_all]), both_ways)
        buys_on_yes = alone.estimate <= together.estimate
        chance = yes if buys_on_yes else 1 - yes
        label = f"{follow_up.name} = {0 if buys_on_yes else 1}"
    else:
        chance = _chance(products, cells, context)
        label = products.opt_out_label or ""
    if changes:
        changes.require_used("the choice")
    prices = _prices(products, cells, prices)
    along = Axis("price", len(prices))
    curve = means(_at_prices(products, chance, context, array(prices, (along,))), along) if prices else []
    (overall,) = means(chance, Axis("whole", 1))
    return Uptake(label, product, overall, [PricePoint(*pair) for pair in zip(prices, curve, strict=True)])


def _with_opt_out(fitted: Fitted, opt_out: str | None) -> tuple[Products, Answer | None]:
    """The products of the first block that has an opt-out, or else of one with the yes or no of a dual response."""
    blocks = fitted.population.program.blocks
    named = [block for block in blocks if str(opt_out) in block.alternatives.labels]
    for block in named or blocks:
        if (products := Products(fitted.population, block, opt_out)).opt_out is not None:
            return products, None
    for answer, block in pairs_of(fitted.population.program.answers, blocks):
        if _follows_up(fitted, answer, block):
            return Products(fitted.population, block), answer
    message = "uptake needs an opt-out: the one alternative whose attributes never vary, or a dual response"
    fix = "name the alternative to compare with, in `--opt-out` or `opt_out=`"
    raise error("no-opt-out", blocks[0].statement.span if blocks else None, message, fix)


def _follows_up(fitted: Fitted, answer: Answer, block: Block) -> bool:
    """Whether the answer is a yes or no in each task that reads the log-sum of this block, and of no other."""
    calls = [node for node in reached(fitted.model, [answer.statement.family]) if isinstance(node, syntax.Call)]
    columns = {syntax.operands(call)[0].span.text for call in calls if call.function.text == "logsum"}
    return answer.level is TASK and answer.levels == ("0", "1") and columns == {block.statement.columns[0].span.text}


def _chance_of_yes(answer: Answer, cells: np.ndarray, context: Context) -> Node:
    """For each task, the mean over its products of the chance of a yes, had each been the only one."""
    terms = []
    for slot in np.flatnonzero(cells.any(axis=0)).tolist():
        offered = array(cells[:, slot], (TASK,))
        response = answer.response(replace(context, only_slot=slot), offered)
        terms.append(where(offered, exp(response.log_probability(ONE)), 0))
    return add(*terms) / array(cells.sum(axis=1).clip(1), (TASK,))


def _scenario(product: str) -> syntax.Scenario:
    statement, *others = parse(Source(f"scenario product {{ {product} }}", "<product>"))
    if others:
        raise error("syntax", others[0].span, "a product is only a list of changes", "write `COLUMN = VALUE, ...`")
    assert isinstance(statement, syntax.Scenario)
    return statement


class _SparingOptOut:
    """Changes to columns that leave the opt-out as it is."""

    def __init__(self, products: Products, changes: Changes) -> None:
        self.products = products
        self.changes = changes
        label = products.opt_out_label
        templates = [line.name.text for line, _ in changes.lines.values() if ALT in line.name.text]
        self.its_columns = {changes.sample.find(name.replace(ALT, label)) for name in templates} if label else set()

    def __call__(self, name: str, node: Node, as_label: bool) -> Node:
        sample, alternatives = self.changes.sample, self.products.block.alternatives
        if sample.find(name) in self.its_columns or (changed := self.changes(name, node, as_label)) is node:
            return node
        return where(self.products.is_opt_out, node, changed) if alternatives.axis in node.axes else changed


def _chance(products: Products, cells: np.ndarray, context: Context) -> Node:
    """For each task, the mean over its products of the chance of each, were it alone with the opt-out."""
    block, alternatives = products.block, products.block.alternatives
    situation, tried = block.situation(context), position(alternatives.target)
    left = where(products.is_opt_out, 1, equal(position(alternatives.axis), tried))
    chances = block.probabilities(replace(situation, available=both(situation.available, left)))
    counted = take(array(cells, products.axes), alternatives.axis, tried)
    return total(alternatives.target, chances, counted) / array(cells.sum(axis=1).clip(1), (TASK,))


def _prices(products: Products, cells: np.ndarray, given: Sequence[float]) -> list[float]:
    """Those given, or else those that were offered, or points that span them."""
    program, block = products.evaluator.program, products.block
    price = program.model.roles.get("price")
    if not price or all(money.block is not block for money in priced_blocks(program)):
        if len(given):
            raise error("no-price", block.statement.span, "a price curve needs a `price`", "add `price COLUMN`")
        return []
    if len(given) > MOST_PRICES or not np.isfinite(given).all():
        raise error("setting-range", None, f"a price curve takes at most {MOST_PRICES} prices, each a finite number")
    if len(given):
        return [float(one) for one in given]
    labels = block.alternatives.labels
    among = [at for at in sorted(products.coding.alternatives_in(cells)) if _has(products, price, labels[at])]
    node = program.expressions.known(price, "`price`", Context().over(block.alternatives, tuple(among)))
    offered = products.evaluator.known(node, *products.axes)[cells & np.isin(products.index, among)]
    distinct = np.unique(offered[~np.isnan(offered)])
    return (distinct if len(distinct) <= POINTS else np.linspace(distinct[0], distinct[-1], POINTS)).tolist()


def _has(products: Products, price: syntax.Name, label: str) -> bool:
    name = price.text.replace(ALT, label)
    return name in products.evaluator.model.lets or products.evaluator.sample.has(name)


def _at_prices(products: Products, chance: Node, context: Context, prices: Node) -> Node:
    """The chance with these prices for every product. The opt-out keeps its own, if it has one."""
    program, alternatives = products.evaluator.program, products.block.alternatives
    price, label = program.model.roles["price"], products.opt_out_label
    marks = [node for node in nodes(chance, enter=lambda node: node.detail != MARK) if node.detail == MARK]
    if ALT in price.text and label and _has(products, price, label):
        its_name = replace(price, text=price.text.replace(ALT, label))
        its_own = program.expressions.node(its_name, context.over(alternatives, (alternatives.labels.index(label),)))
        marks = [mark for mark in marks if mark is not its_own]
    return substitute(
        chance, {x: where(products.is_opt_out, x, prices) if alternatives.axis in x.axes else prices for x in marks}
    )
