"""A price coefficient whose distribution reaches zero."""

from collections.abc import Iterator

from choicelang.compiler.lowering.program import Program
from choicelang.dsl import syntax
from choicelang.dsl.definitions import likelihood_parts, meanings, names_in, reached
from choicelang.dsl.diagnostics import Diagnostic, warning
from choicelang.fitting.checks.usage import is_estimated


def price_through_zero(program: Program) -> Iterator[Diagnostic]:
    """Warn of a normal or logistic coefficient on the price, by which willingness to pay would divide."""
    model = program.model
    if "price" not in model.roles:
        return
    symmetric = [n for n, v in model.randoms.items() if v.distribution.function.text in ("normal", "logistic")]
    on_price: list[str] = []
    scales: set[str] = set()  # They multiply other estimated terms too, as in WTP space that is multiplied out.
    for product in reached(model, likelihood_parts(model)):
        if not isinstance(product, syntax.Operation) or product.operator != "*":
            continue
        factors = [
            f.operands[0] if isinstance(f, syntax.Operation) and f.operator == "neg" else f for f in product.operands
        ]
        names = [f.text for f in factors if isinstance(f, syntax.Name) and f.text in symmetric]
        if not _holds_price(program, factors):
            scales.update(names if sum(is_estimated(program, factor) for factor in factors) > 1 else ())
        elif not any(_is_wtp_space(program, factor) for factor in factors):
            on_price += names
    for name in dict.fromkeys(name for name in on_price if name not in scales):
        message = f"the price coefficient `{name}` can be zero, so willingness to pay has no mean"
        fix = f"use `random {name} ~ -lognormal`, make it a plain `param`, or write the model in WTP space"
        yield warning("price-through-zero", model.declared[name].span, message, fix)


def _holds_price(program: Program, parts: list[syntax.Expression]) -> bool:
    price = program.model.roles["price"].text
    return any(name.text == price or meanings(price, [name.text]) for name in names_in(program.model, parts))


def _is_wtp_space(program: Program, factor: syntax.Expression) -> bool:
    """Whether a factor adds other estimated terms to the price, so that what multiplies it cancels in their ratio."""
    if isinstance(factor, syntax.Name) and factor.text in program.model.lets:
        factor = program.model.lets[factor.text].value
    if not isinstance(factor, syntax.Operation) or factor.operator != "+":
        return False
    others = [term for term in factor.operands if not _holds_price(program, [term])]
    return len(others) < len(factor.operands) and any(is_estimated(program, term) for term in others)
