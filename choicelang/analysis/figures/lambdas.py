"""Each nest's lambda: its test against 1, and whether it is consistent with utility maximisation."""

from collections.abc import Iterator
from typing import Any

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.population.normals import normals_in
from choicelang.analysis.population.points import equally_likely
from choicelang.analysis.population.rows import at_parameters, at_tasks, distinct_tasks, tabulated, thinned
from choicelang.analysis.uncertainty import delta_errors
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK, Array, Axis, Node, substitute
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.models.situation import Nest
from choicelang.runtime.results.result import two_sided

DRAWS, MOST_ROWS = 256, 2000  # for a lambda that has a random variable in it
ROUNDING = 1e-9


def figures(fitted: Fitted) -> dict[str, Any]:
    found = [row for block in fitted.problem.program.blocks for row in _of_block(fitted, block)]
    return {"lambdas": found} if found else {}


def _of_block(fitted: Fitted, block: Block) -> Iterator[dict[str, Any]]:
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
    about = {"choice": block.name, "convention": block.rule.nesting}
    for (name, node), above in parents.items():
        for row in _summaries(fitted, block, node, above):
            yield about | {"nest": name or block.rule.name} | row


def _summaries(fitted: Fitted, block: Block, node: Node, parents: dict[str, Node]) -> Iterator[dict[str, Any]]:
    """One for each class, if the lambda or a parent's differs between them."""
    program, result, likelihood = fitted.problem.program, fitted.result, fitted.problem.likelihood
    panel, roots = program.data.panel, [node, *parents.values()]
    weights = (likelihood.weights * likelihood.frequencies)[panel.owners] * evaluate(block.asked, panel, (TASK,))
    if not weights.any():
        return
    by_class = program.classes if any(program.classes in root.axes for root in roots) else None
    tasks, shares = distinct_tasks(program, roots, weights)
    random, draws = bool(normals_in(program, node)), Axis("point", 1)
    if normals_in(program, *roots):
        kept, shares = thinned(tasks.astype(float), shares, MOST_ROWS)
        drawn = equally_likely(program, roots, DRAWS)
        tasks, roots, draws = tasks[kept], drawn.nodes, drawn.axis
    rows, classes = Axis("row", len(tasks)), by_class or Axis("everyone", 1)
    roots = [at_tasks(program, root, tasks, rows) for root in roots]

    def values(root: Node, theta: Array) -> Array:
        return tabulated(program, substitute(root, at_parameters(program, theta)), classes, rows, draws)

    def mean(cells: Array) -> Array:
        return cells.mean(axis=-1) @ shares

    own, *theirs = (values(root, result.values) for root in roots)
    errors = delta_errors(lambda theta: mean(values(roots[0], theta)), result, program.registry.used(node, panel))
    for at, (cells, error) in enumerate(zip(own, errors, strict=True)):
        z = (mean(cells) - 1) / error if error > 0 else None
        excesses = {name: cells > bound[at] + ROUNDING for name, bound in zip(parents, theirs, strict=True)}
        yield {
            "class": program.model.classes[at] if by_class else None,
            "estimate": mean(cells),
            "se": error if error > 0 else None,
            "z_against_one": z,
            "p_against_one": None if z is None else two_sided(z),
            "lowest": cells.min(),
            "highest": cells.max(),
            "random": random,
            "share_above_one": mean(cells > 1 + ROUNDING),
            "share_above_parent": {name: mean(excess) for name, excess in excesses.items()},
            "consistent": not any(excess.any() for excess in (cells > 1 + ROUNDING, *excesses.values())),
        }
