"""The signs that a model leaves free: a latent variable and its loadings can be negated together."""

from dataclasses import replace

import numpy as np

from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.registry import entry_name
from choicelang.compiler.models.parameters import Mirror, Parameters
from choicelang.dsl import syntax


def with_mirrors(parameters: Parameters, expressions: Expressions, dimensions: dict[str, int]) -> Parameters:
    """Note which parameters change sign with each latent variable: those that multiply or explain it."""
    model, registry = expressions.model, expressions.registry
    latents = {name: variable for name, variable in model.randoms.items() if variable.keyword == "latent"}
    if not latents:
        return parameters
    statements = [*model.answers, *(s for s in model.statements if not isinstance(s, syntax.AnswerStatement))]
    products = [n for s in statements for n in syntax.walk(s) if isinstance(n, syntax.Operation) and n.operator == "*"]

    def first_parameter(term: syntax.Expression) -> list[str]:
        """The entries of the first parameter in each term of a sum."""
        match term:
            case syntax.Name() if found := registry.find(term):
                return [entry.name for entry in found[0].matching(found[1])]
            case syntax.Name(text=name) if name in model.lets and not expressions.data.has(name):
                return first_parameter(model.lets[name].value)
            case syntax.Operation(operator="+" | "neg", operands=parts):
                return [name for part in parts for name in first_parameter(part)]
            case syntax.Operation(operator="*", operands=parts):
                return next(filter(None, map(first_parameter, parts)), [])
        return []

    mirrors = []
    for name, variable in latents.items():
        if variable.each:
            continue
        loaded = [p for p in products if any(isinstance(f, syntax.Name) and f.text == name for f in p.operands)]
        names = [parameter for product in loaded for parameter in first_parameter(product)]
        arguments = variable.distribution.arguments
        means = [a.value for at, a in enumerate(arguments) if (a.name.text == "mean" if a.name else at == 0)]
        names += first_parameter(means[0] if means else syntax.Name(variable.span, f"{name}.mean"))
        pairs = (entry_name("corr", pair) for other in dimensions for pair in ([name, other], [other, name]))
        numbers = [registry.numbers[found] for found in dict.fromkeys([*names, *pairs]) if found in registry.numbers]
        moving = [at for at in numbers if not parameters.items[at].fixed]
        if loaded and moving and not np.any([parameters.items[at].value for at in {*numbers} - {*moving}]):
            mirrors.append(Mirror(dimensions[name], tuple(moving)))
    return replace(parameters, mirrors=tuple(mirrors))
