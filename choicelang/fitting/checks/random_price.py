"""A price coefficient whose distribution reaches zero."""

from collections.abc import Iterator

from choicelang.compiler.lowering.program import Program
from choicelang.dsl import syntax
from choicelang.dsl.definitions import likelihood_parts, meanings, names_in, reached
from choicelang.dsl.diagnostics import Diagnostic, warning


def price_through_zero(program: Program) -> Iterator[Diagnostic]:
    """Warn of a normal or logistic coefficient on the price, by which willingness to pay would divide."""
    model = program.model
    if not (price := model.roles.get("price")):
        return
    symmetric = [n for n, v in model.randoms.items() if v.distribution.function.text in ("normal", "logistic")]
    for product in reached(model, likelihood_parts(model)):
        if not isinstance(product, syntax.Operation) or product.operator != "*":
            continue
        factors = [
            f.operands[0] if isinstance(f, syntax.Operation) and f.operator == "neg" else f for f in product.operands
        ]
        if any(meanings(price.text, [name.text]) or name.text == price.text for name in names_in(model, factors)):
            for name in (f.text for f in factors if isinstance(f, syntax.Name) and f.text in symmetric):
                message = f"the price coefficient `{name}` can be zero, so willingness to pay has no mean"
                fix = f"use `random {name} ~ -lognormal`, make it a plain `param`, or write the model in WTP space"
                yield warning("price-through-zero", model.declared[name].span, message, fix)
