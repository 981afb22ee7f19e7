"""Preference shares: the chance that each item would be picked as best if all were shown at once."""

from choicelang.analysis.conjoint.features import Products, at_levels
from choicelang.analysis.conjoint.means import mean_proportions
from choicelang.analysis.evaluator.vocabulary import (
    Axis,
    Node,
    array,
    difference,
    exp,
    logsumexp,
    position,
    stack,
    substitute,
    take,
)
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.attributes import Attribute, with_setting
from choicelang.analysis.uncertainty.shares import share_interval
from choicelang.dsl.diagnostics import error
from choicelang.runtime.results.conjoint import Proportion

MOST_ITEMS = 500


def preference_shares(fitted: Fitted) -> dict[str, Proportion]:
    """The mean over people of exp(utility) over its sum. The items are the alternatives, or one category's levels."""
    blocks = fitted.population.program.blocks
    if not blocks:
        raise error("no-items", None, "preference shares need a `choice` block")
    block = next((block for block in blocks if block.rule.answer == "pair"), blocks[0])
    products, labels = Products(fitted.population, block), block.alternatives.labels
    utility = block.situation().utility
    levels = [feature.levels(products.coding.offered) for feature in products.features if feature.is_category]
    # In a best-worst task, further columns are effects of position, which the items share.
    lists = sum(len(one) >= len(labels) for one in levels) if block.rule.answer == "pair" else len(products.features)
    if lists > 1 or len(labels) > MOST_ITEMS:
        message = f"preference shares need one list of at most {MOST_ITEMS} items: the alternatives, or a category"
        raise error("no-items", block.statement.span, message, "for products with several attributes, use importance")
    if items := next((one for one in levels if len(one) >= len(labels)), None):
        labels, settings = tuple(items), list(items.values())
        along = Axis("item", len(labels))
        worths = difference(at_levels(utility, settings, along), with_setting(utility, settings[0]))
    elif products.features and block.alternatives.positional:
        message = f"the items' utilities vary with `{products.features[0].name}`, which only those on offer have"
        raise error("no-items", block.statement.span, message, "use `predict` for the shares in given sets")
    else:
        along = Axis("item", len(labels))
        worths = _of_alternatives(products, utility, along)
    shares = exp(worths - logsumexp(along, worths))
    means = mean_proportions(fitted, shares, along, products.coding.offered, products.axes[1], share_interval)
    return dict(zip(labels, means, strict=True))


def _of_alternatives(products: Products, utility: Node, along: Axis) -> Node:
    """The utility of each alternative, also of those that a task does not offer."""
    alternatives, sample = products.block.alternatives, products.evaluator.sample
    if alternatives.positional:
        return take(utility, alternatives.axis, position(along))
    role = sample.find(sample.roles["alternative"].text) or ""
    read = {node: as_label for node, (name, as_label) in sample.columns_read().items() if sample.find(name) == role}
    column = Attribute(products.evaluator, role, read)
    written = {at: text for text in sample.all_labels(role).texts for at in _named_by(products, column, text)}
    each = [
        with_setting(substitute(utility, {alternatives.index: array(at, ())}), column.setting(written.get(at, label)))
        for at, label in enumerate(alternatives.labels)
    ]
    return stack(along, each)


def _named_by(products: Products, column: Attribute, text: str) -> set[int]:
    """The alternative that a value of the `alternative` column stands for, by label or by code."""
    codes = products.block.alternatives.codes
    return {codes[value] for value in column.setting(text).values() if value in codes}
