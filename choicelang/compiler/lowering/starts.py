"""What the form of a model says about its starts: which parameters cannot begin at zero, and which signs are free."""

import numpy as np

from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import Node, array, rewrite
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.registry import entry_name
from choicelang.compiler.models.parameters import Mirror, Parameter, Role
from choicelang.dsl import syntax


def lift_off_zero(expressions: Expressions) -> None:
    """Move as few defaults as will make each scale, divisor and gap between thresholds positive."""
    registry, panel = expressions.registry, expressions.data.panel
    items = registry.parameters.items

    def is_positive(node: Node) -> bool:
        known = registry.with_values([item.value for item in items])
        central = rewrite(node, lambda part: known.get(part) or _at_zero(part))
        return not (evaluate(central, panel) <= 0).any()

    for node in dict.fromkeys(expressions.positive):
        if not node.active or is_positive(node):
            continue
        used = [items[at] for at in registry.used(node, panel, lambda part: part.op not in ("exp", "power"))]
        free = [item for item in used if item.start is None and item.role is not Role.SPREAD]
        singles = [[item] for item in free[::-1][:12]]
        trials = [(group, 1.0) for group in (*singles, free)] + [
            (one, float(v)) for v in range(2, 12) for one in singles
        ]
        trials += [(group, 0.5) for group in (*singles, free)]
        for group, value in trials:
            before = [item.default for item in group]
            for item in group:
                item.default = _inside(item, value)
            if is_positive(node):
                break
            for item, default in zip(group, before, strict=True):
                item.default = default
        else:  # zero in some rows whatever the values, perhaps rows that are never used
            for item in free:
                item.default = item.default or _inside(item, 1.0)


def _inside(item: Parameter, value: float) -> float:
    """On its upper bound a share or probability would leave nothing for the rest."""
    return (max(item.low, 0) + item.high) / 2 if 0 < item.high <= value else value


def _at_zero(node: Node) -> Node | None:
    """In place of the draws."""
    axes = [axis for axis in node.axes if axis.size]
    return array(np.zeros([axis.size for axis in axes]), axes) if node.op == "input" else None


def find_mirrors(expressions: Expressions, dimensions: dict[str, int]) -> list[Mirror]:
    """A latent variable changes sign with the parameters that multiply it and those that explain it."""
    model, registry = expressions.model, expressions.registry
    statements = [*model.answers, *(s for s in model.statements if not isinstance(s, syntax.Answer))]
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
    for name, variable in model.randoms.items():
        if variable.keyword != "latent" or variable.each:
            continue
        loaded = [p for p in products if any(isinstance(f, syntax.Name) and f.text == name for f in p.operands)]
        names = [parameter for product in loaded for parameter in first_parameter(product)]
        arguments = variable.distribution.arguments
        means = [a.value for at, a in enumerate(arguments) if (a.name.text == "mean" if a.name else at == 0)]
        names += first_parameter(means[0] if means else syntax.Name(variable.span, f"{name}.mean"))
        pairs = (entry_name("corr", pair) for other in model.randoms for pair in ([name, other], [other, name]))
        numbers = [registry.numbers[found] for found in dict.fromkeys([*names, *pairs]) if found in registry.numbers]
        moving = [at for at in numbers if not registry.parameters.items[at].fixed]
        if loaded and moving and not np.any([registry.parameters.items[at].value for at in {*numbers} - {*moving}]):
            mirrors.append(Mirror(dimensions[name], tuple(moving)))
    return mirrors
