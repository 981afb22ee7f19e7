"""Terms of data that were written without a coefficient."""

import re
from collections.abc import Iterator

from choicelang.compiler.lowering.program import Program
from choicelang.compiler.models.arguments import bind
from choicelang.compiler.models.families import all_families
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, warning
from choicelang.dsl.model import CheckedModel
from choicelang.fitting.checks.usage import argument, is_data, is_estimated, unused_name


def missing_coefficients(program: Program) -> Iterator[Diagnostic]:
    """Warn of each term whose coefficient is 1 only because none was written."""
    for index in _indexes(program.model):
        for term in _bare_terms(program, index, frozenset()):
            text = " ".join(term.span.text.split())
            stem = re.search(r"[^\W\d_]+", text.replace("{alt}", "").replace("{class}", ""))
            name = unused_name(program, f"b_{stem[0] if stem else 'term'}")
            factor = text if _binds_tightly(term) else f"({text})"
            message = f"`{text}` has no coefficient, so its weight is held at 1, in whatever units it has"
            fix = f"add `param {name}` and write `{name} * {factor}`; if 1 is meant, write `1 * {factor}`"
            yield warning("no-coefficient", term.span, message, fix)


def _indexes(model: CheckedModel) -> Iterator[syntax.Expression]:
    """The sums whose scale is set by the error term. Beside a scale of their own, a bare price is WTP space."""
    for choice in model.choices:
        lines = [line for line in choice.body if isinstance(line, syntax.Line)]
        given_sigma = choice.rule and choice.rule.function.text == "hev" and choice.rule.arguments
        if not given_sigma and all(line.keyword != "scale" for line in lines):
            yield from (line.value for line in lines if line.keyword == "utility")
    for answer in model.answers:
        given = bind(answer.family, all_families()[answer.family.function.text].slots)
        if "index" in given and "sigma" not in given:
            yield given["index"]
    for variable in model.randoms.values():
        if location := argument(variable.distribution, "mean", 0) or argument(variable.distribution, "mu", 0):
            yield location
    if membership := model.formulas.get("membership"):
        yield membership


def _bare_terms(program: Program, part: syntax.Expression, inside: frozenset[str]) -> Iterator[syntax.Expression]:
    """The terms of data in `part` that nothing multiplies but other data. `inside` holds the `let`s entered."""
    lets = program.model.lets
    match part:
        case syntax.Operation(operator="+" | "neg", operands=terms):
            for term in terms:
                yield from _bare_terms(program, term, inside)
        case syntax.Operation(operator="if", operands=(_, *branches)):
            for branch in branches:
                yield from _bare_terms(program, branch, inside)
        case syntax.Name(text=name) if name in lets and name not in inside:
            found = list(_bare_terms(program, lets[name].value, inside | {name}))
            yield from found if is_estimated(program, part) else [part] if found else []
        case syntax.Operation(operator="*", operands=factors):
            weights = [factor for factor in factors if not is_data(program, factor) and not _divides(program, factor)]
            if not weights:
                yield from [part] if any(any(_bare_terms(program, factor, inside)) for factor in factors) else []
            elif len(weights) == 1 and is_estimated(program, weights[0]):
                yield from _bare_terms(program, weights[0], inside)
        case syntax.Call(function=syntax.Word(text="log")):
            pass  # the usual offset: a zone's size, or the correction for sampled alternatives
        case _ if is_data(program, part):
            yield part


def _divides(program: Program, factor: syntax.Expression) -> bool:
    """Whether a factor is a known divisor, which changes units as in `cost / 100`, and is no coefficient."""
    return isinstance(factor, syntax.Operation) and factor.operator == "inverse" and not is_estimated(program, factor)


def _binds_tightly(term: syntax.Expression) -> bool:
    return not isinstance(term, syntax.Operation) or term.operator in ("*", "^")
