"""Parameter values that are special in no way, and of a size that suits the data, whatever their units.

Each index, such as a utility, is given a size of about one, and shares it out among its terms down to the parameters.
"""

import math
from functools import cache

import numpy as np

from choicelang.compiler.graph.algebra import FAR, both, where
from choicelang.compiler.graph.node import Node, add
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.expressions import PLAIN
from choicelang.compiler.lowering.screens import ThresholdScreen
from choicelang.compiler.models.families import Response
from choicelang.compiler.models.parameters import Role
from choicelang.fitting.checks.subsample import Subsample, uniform
from choicelang.frozen import frozen
from choicelang.runtime.estimation.coordinates import Coordinates

NEAR = 0.25  # the share by which a value that must keep its sign or its order may move
ENOUGH_VALUES = 4096  # values that are enough to tell the size of a column
CORRELATION_SUM = 0.7  # the most that a row of correlations may add up to, which keeps them positive definite
SHORTEST_STEP = 0.3  # in units, from the centre: a value at the centre would be special
STEP_RANGE = 0.65

_RESTRICTED = frozenset({"log", "log1p", "sqrt", "divide", "power"})
_SIZED_ALREADY = (Role.SCALE, Role.DISPERSION, Role.THRESHOLD, Role.CORRELATION)


@frozen
class Recipe:
    """How to choose one set of generic values.

    `quantile` says which of a column's values gives its size, and `near` keeps close to the model's starts.
    """

    seed: int
    quantile: float = 0.8
    amplitude: float = 1.0
    near: bool = False


class GenericValues:
    """`theta` holds the values. A step of one of the `units` changes some index by about one."""

    def __init__(self, subsample: Subsample, coordinates: Coordinates, recipe: Recipe) -> None:
        self.subsample, self.coordinates, self.recipe = subsample, coordinates, recipe
        self.theta, self.units = coordinates.initial.copy(), np.full(len(coordinates.free), np.inf)
        self._uniforms = uniform(recipe.seed, len(self.theta), 2)
        self._sizes: dict[Node, float] = {}
        self._entries, self._scalable = cache(self._find_entries), cache(self._is_scalable)
        self._place_tied()
        self._size_indexes()
        for at in np.flatnonzero(coordinates.free & np.isinf(self.units)).tolist():
            self._assign(at, 1.0, 0.0, near=True)

    def _place_tied(self) -> None:
        """Place the thresholds, shares and correlations near their starts, so that their constraints hold.

        A breakpoint goes amid its data. Near their end, the few rows beyond it could be predicted perfectly.
        """
        parameters, initial = self.coordinates.parameters, self.coordinates.initial
        for group in parameters.increasing:
            for at in group:
                self._place(at, initial[at], NEAR * (np.abs(np.diff(initial[list(group)])).min() or 1.0))
        for group in parameters.shares:
            for at in group:
                self._place(at, initial[at], NEAR * initial[at] / len(group), sign=-1)
        for tie in parameters.correlations:
            for at in tie.entries:
                self._place(at, initial[at], CORRELATION_SUM / len(tie.dimensions))
        for at, item in enumerate(parameters.items):
            if len(item.places) > 1:
                low, middle, high = np.quantile(item.places, [0.25, 0.5, 0.75])
                self._place(at, middle, NEAR * (high - low))
        self._settled = ~self.coordinates.free | np.isfinite(self.units)
        for at in np.flatnonzero(~self._settled & np.isin(self.coordinates.roles, _SIZED_ALREADY)).tolist():
            self._assign(at, 1.0, 0.0, near=True)
            self._settled[at] = True

    def _size_indexes(self) -> None:
        """Give each utility, answer and membership a size, and pass it down to the parameters."""
        program, near, size = self.subsample.program, self.recipe.near, self.recipe.amplitude
        for block in program.blocks:
            self._visit(block.situation().utility, size, 0.0, near)
            for screen in block.screening.screens.values():
                self._size_screen(block, screen)
        for answer in program.answers:
            response = answer.response(mask=answer.log_probability()[1])
            if isinstance(response, Response):
                middle, spread = 0.0, 1.0
                if answer.family.has_density:
                    middle, scale = answer.family.starts(answer.seen()).values()
                    spread = scale * response.error.sd
                self._visit(response.spread, spread, 0.0, near)
                self._visit(response.location, size * self._magnitude(response.spread), middle, near)
                for cut in response.cuts:
                    self._visit(cut, NEAR, 0.0, near=True)
            elif index := answer.given.get("index"):
                middle = answer.family.starts(answer.seen()).get("index", 0.0)
                self._visit(program.expressions.node(index), size, middle, near)
        if membership := program.model.formulas.get("membership"):
            self._visit(program.expressions.node(membership), 1.0, 0.0, near)
        # Of what remains, such as the arguments of rules, less is known. The outermost expressions come last.
        self._settled |= np.isfinite(self.units)
        for node in reversed(list(program.spans)):
            if node not in self._sizes and not self._settled.all():
                self._visit(node, 1.0, 0.0, near=True)
                self._settled |= np.isfinite(self.units)

    def _size_screen(self, block: Block, screen: ThresholdScreen) -> None:
        """Put a threshold among the values of its attribute, since it has no effect elsewhere."""
        context = PLAIN.over(block.alternatives, screen.members)
        value, mean, spread = (block.expressions.node(part, context) for part in (screen.line.value, *screen.written))
        needed = both(both(block.asked, block.situation().available), block.alternatives.among(screen.members))
        values = self.subsample.values(where(needed, value, math.nan), self.theta)
        if (values := values[np.isfinite(values)]).size:
            self._visit(spread, float(values.std()) or 1.0, 0.0, self.recipe.near)
            self._visit(mean, self._magnitude(spread), float(values.mean()), near=False)

    def _visit(self, node: Node, size: float, shift: float, near: bool) -> None:
        """Make `node` about `shift`, give or take `size`."""
        if not node.active or not 0 < size < self._sizes.get(node, math.inf) / 2:
            return
        self._sizes[node] = size
        if entries := self._entries(node):
            for at in entries:
                if not self._settled[at]:
                    self._assign(at, size, shift, near)
        elif node.op == "add":
            self._visit_sum(node, size, shift, near)
        elif node.op == "multiply":
            # The factor that can take any size makes up for the other.
            other, chosen = sorted(node.args, key=lambda arg: (arg.active, self._scalable(arg), -arg.depth))
            rigid = [term for term in other.args if not self._scalable(term)] if other.op == "add" else []
            self._visit(other, self._magnitude(add(*rigid)), 0.0, near)
            shift = shift / other.detail if other.op == "constant" and other.detail else 0.0
            self._visit(chosen, size / self._magnitude(other), shift, near)
        elif node.op == "exp":
            self._visit(node.args[0], self.recipe.amplitude / 2, math.log(size) * self._scalable(node), near)
        elif node.op == "power":
            self._visit(node.args[0], 1.0, 0.0, near=True)
            self._visit(node.args[1], 1 / max(1.0, abs(math.log(self._magnitude(node.args[0])))), 0.0, near=True)
        elif node.op in ("where", "stack", "element", "dot", "sum"):
            count = node.detail.size if node.op in ("dot", "sum") else 1
            for arg in node.args:
                self._visit(arg, size / math.sqrt(max(count, 1)), shift, near)
        else:
            for arg in node.args:
                self._visit(arg, 1.0, 0.0, near or node.op in _RESTRICTED)

    def _visit_sum(self, node: Node, size: float, shift: float, near: bool) -> None:
        """Share a size among the terms of a sum. The intercept, if there is one, takes the shift."""
        terms = [term for term in node.args if term.active]
        intercept = next(filter(self._is_intercept, terms), None)
        for term in terms:
            self._visit(term, size / math.sqrt(len(terms)), shift if term is intercept else 0.0, near)

    def _assign(self, at: int, size: float, shift: float, near: bool) -> None:
        start = self.coordinates.initial[at]
        if near and start:
            self._place(at, start, NEAR * abs(start))
        else:
            self._place(at, shift, NEAR * size if near else size, sign=0 if shift else np.sign(start))

    def _place(self, at: int, centre: float, unit: float, sign: float = 0) -> None:
        """Put a parameter about one `unit` from `centre`. With several uses it keeps the smallest unit."""
        if not self.coordinates.free[at] or unit >= self.units[at]:
            return
        low, high = self.coordinates.lowest[at], self.coordinates.highest[at]
        side, length = self._uniforms[at]
        centre = min(max(centre, low), high)
        unit = min(unit, (high - low) / 2)
        step = (sign or np.sign(side - 0.5)) * unit * (SHORTEST_STEP + STEP_RANGE * length)
        self.theta[at], self.units[at] = centre + step if low < centre + step < high else centre - step, unit

    def _magnitude(self, node: Node) -> float:
        """A typical absolute value of a node, at the values chosen so far."""
        if node.op == "constant":
            return abs(node.detail) or 1.0
        sizes = np.abs(self.subsample.typical_values(node, self.theta)).ravel()
        sizes = sizes[(sizes > 0) & (sizes < FAR)]
        sizes = sizes[:: len(sizes) // ENOUGH_VALUES | 1] if self.recipe.quantile < 1 else sizes
        rank = round(self.recipe.quantile * (len(sizes) - 1))
        return float(np.partition(sizes, rank)[rank]) if len(sizes) else 1.0

    def _find_entries(self, node: Node) -> list[int]:
        """The parameters that a node simply reads."""
        program = self.subsample.program
        if node.op != "element" or node.args[0] is not program.registry.vector:
            return []
        index = node.args[1]
        if index.op != "constant":
            return program.registry.used(node, program.data.panel)
        return [int(index.detail)] if index.detail < len(self.theta) else []  # past them is a Cholesky diagonal

    def _is_intercept(self, node: Node) -> bool:
        if node.op == "multiply" and node.args[0].op == "constant":
            return self._is_intercept(node.args[1])
        if node.op == "add":
            return any(map(self._is_intercept, node.args))
        return not self._settled[self._entries(node)].all()

    def _is_scalable(self, node: Node) -> bool:
        """Whether its parameters can give it any size."""
        if not node.active:
            return False
        match node.op:
            case "multiply" | "dot":
                return any(map(self._scalable, node.args))
            case "add" | "stack":
                return all(map(self._scalable, node.args))
            case "where":
                return all(self._scalable(arg) or arg.op == "constant" and not arg.detail for arg in node.args[1:])
            case "exp":
                return self._is_intercept(node.args[0])
        return self._is_intercept(node)
