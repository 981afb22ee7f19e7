"""Willingness to pay for a constant: what an alternative is worth over another when both have base attributes."""

from dataclasses import replace

from choicelang.analysis.conjoint.features import Products
from choicelang.analysis.evaluator.trials import nonzero
from choicelang.analysis.evaluator.vocabulary import TASK, Node, array, both, constant, substitute, take
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.attributes import with_setting
from choicelang.analysis.uncertainty import draws_in_fit
from choicelang.analysis.welfare.money_values import MoneyMeasure, UtilityGain
from choicelang.analysis.welfare.prices import Money, priced_blocks
from choicelang.analysis.welfare.wtp import require_price
from choicelang.dsl.diagnostics import error
from choicelang.runtime.results.welfare import MoneyValue

MOST_ALTERNATIVES = 50


def constant_wtp(fitted: Fitted, against: str | None = None) -> dict[str, MoneyValue]:
    """By alternative, `against` another: by default the opt-out, or else the first whose constant is zero."""
    draws = draws_in_fit(fitted.result)
    return {
        name: replace(MoneyMeasure(fitted, [gain]).summary(draws), base=base)
        for name, (base, gain) in constant_gains(fitted, against).items()
    }


def constant_gains(fitted: Fitted, against: str | None = None) -> dict[str, tuple[str, UtilityGain]]:
    """For each alternative whose constant can differ from that of the base, the base and the gain over it."""
    require_price(fitted)
    program, found = fitted.population.program, {}
    for money in priced_blocks(program):
        block, (_, slots) = money.block, (products := Products(fitted.population, money.block, against)).axes
        labels, offered = block.alternatives.labels, products.coding.offered
        if money.refusal or len(labels) > MOST_ALTERNATIVES:
            message = money.refusal or f"constants are valued among at most {MOST_ALTERNATIVES} alternatives"
            raise error("no-surplus", block.statement.span, message)
        constants = _constants(money, products)
        base = products.opt_out
        if base is None:
            with_constant = products.coding.alternatives_in(offered & nonzero(program, constants, slots))
            base = min(products.coding.alternatives_in(offered), key=lambda at: (at in with_constant, at))
        is_base = offered & (products.index == base)
        base_slot = constant(base) if block.alternatives.positional else array(is_base.argmax(axis=1), (TASK,))
        gain = constants - take(constants, slots, base_slot)
        counted = offered & is_base.any(axis=1, keepdims=True) & nonzero(program, gain, slots)
        for at in sorted(products.coding.alternatives_in(counted) - {base}):
            mask = both(money.anywhere, array(counted & (products.index == at), products.axes))
            name = f"{block.name}." * (len(program.blocks) > 1) + labels[at]
            found[name] = labels[base], UtilityGain(gain, money.own_slope, mask, slots)
    return found


def _constants(money: Money, products: Products) -> Node:
    """What is left of each utility at no price, with every attribute at its base. Traits keep their values."""
    return with_setting(substitute(money.utility, dict.fromkeys(money.marks, array(0, ()))), products.at_base)
