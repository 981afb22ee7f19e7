"""Each nest's lambda: its test against 1, and whether it is consistent with utility maximisation."""

from collections.abc import Iterator

from choicelang.analysis.evaluator import Batch
from choicelang.analysis.evaluator.tastes import equally_likely, normals_in, quadrature
from choicelang.analysis.evaluator.vocabulary import Array, Block, Nest, Node
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty.ranges import uncertainty_of_one
from choicelang.runtime.results.model_parts import NestLambda

DRAWS, MOST_ROWS = 256, 2000  # for a lambda that has a random variable in it
ROUNDING = 1e-9


def figures(fitted: Fitted) -> dict[str, list[NestLambda]]:
    found = [row for block in fitted.population.program.blocks for row in _of_block(fitted, block)]
    return {"lambdas": found} if found else {}


def _of_block(fitted: Fitted, block: Block) -> Iterator[NestLambda]:
    if not (root := block.situation().root):
        return
    parents: dict[tuple[str, Node], dict[str, Node]] = {}
    waiting = [root]
    for parent in waiting:
        for nest in (member for member in parent.members if isinstance(member, Nest)):
            if (nest.name, nest.dissimilarity) not in parents:
                waiting.append(nest)
            above = parents.setdefault((nest.name, nest.dissimilarity), {})
            # A non-normalised lambda already multiplies its parent's, so 1 is its only bound.
            if parent is not root and block.rule.nesting == "normalised":
                above[parent.name] = parent.dissimilarity
    for (name, node), above in parents.items():
        yield from _summaries(fitted, block, name or block.rule.name, node, above)


def _summaries(fitted: Fitted, block: Block, name: str, node: Node, parents: dict[str, Node]) -> Iterator[NestLambda]:
    """One for each class, if the lambda or a parent's differs between them."""
    program, result = fitted.population.program, fitted.result
    quantities = [node, *parents.values()]
    cases = fitted.population.cases(quantities, [block.asked], distinct=True)
    if not len(cases):
        return
    if normals_in(program, *quantities):
        cases = cases.thinned(cases.tasks.astype(float), MOST_ROWS).crossed(equally_likely(program, quantities, DRAWS))
    else:
        cases = cases.crossed(quadrature(program, quantities))
    by_class = any(program.classes in quantity.axes for quantity in quantities)
    lambdas, *bounds = (Batch(cases, [quantity], interpreted=True) for quantity in quantities)

    def values(batch: Batch, theta: Array) -> Array:
        """As [class, case, point]."""
        return batch(theta[None])[0][0, :, : None if by_class else 1].swapaxes(0, 1)

    def mean(cells: Array) -> Array:
        return cells.mean(axis=-1) @ cases.weights

    limits = {parent: values(bound, result.values) for parent, bound in zip(parents, bounds, strict=True)}
    used = program.registry.used(node, program.data.panel)
    errors = uncertainty_of_one(lambda theta: mean(values(lambdas, theta)), result, used)
    for at, cells in enumerate(values(lambdas, result.values)):
        estimate, error, _, _ = errors[at].around(float(mean(cells)), result.interval)
        z = (estimate - 1) / error if error > 0 else None
        above_one = cells > 1 + ROUNDING
        above_parent = {parent: cells > limit[at] + ROUNDING for parent, limit in limits.items()}
        yield NestLambda(
            choice=block.name,
            convention=str(block.rule.nesting),
            nest=name,
            class_=program.model.classes[at] if by_class else None,
            estimate=estimate,
            se=error if error > 0 else None,
            z_against_one=z,
            p_against_one=None if z is None else result.p_value(z),
            lowest=cells.min(),
            highest=cells.max(),
            random=bool(normals_in(program, node)),
            share_above_one=float(mean(above_one)),
            share_above_parent={parent: float(mean(excess)) for parent, excess in above_parent.items()},
            consistent=not any(excess.any() for excess in (above_one, *above_parent.values())),
        )
