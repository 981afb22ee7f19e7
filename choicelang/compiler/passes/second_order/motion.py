"""A log integrand whose points can move, to first order, along coordinates that follow the parameters."""

import numpy as np

from choicelang.compiler.graph.algebra import dot, element, position, total
from choicelang.compiler.graph.node import Axis, Node, array, leaf, rewrite


class Motion:
    """In `root`, z is z + c + B z, and the log weight gains the trace of B.

    Its active `input` has `size` coordinates: the `count` parameters, and for each class the `stretches` B, one
    of `growths`, which is added to the log weight, and the `shifts` c. All but the parameters are evaluated at zero.
    """

    input = "coordinates"

    def __init__(self, log_integrand: Node, normals: Node, classes: Axis | None, count: int, stretched: bool) -> None:
        self.stretched = stretched
        dimensions = normals.axes[-1]
        columns = Axis("column", dimensions.size)
        owner = (classes,) if classes else ()
        labels = classes.size if classes else 1
        self.stretches = slice(count, count + labels * dimensions.size**2 * stretched)
        self.growths = slice(self.stretches.stop, self.stretches.stop + labels * stretched)
        self.shifts = slice(self.growths.stop, self.growths.stop + labels * dimensions.size)
        self.size = self.shifts.stop
        along = Axis("parameter", self.size)
        coordinates = leaf("input", self.input, (along,), active=True)

        def places(part: slice, *axes: Axis) -> np.ndarray:
            return np.arange(self.size)[part].reshape([axis.size for axis in (*owner, *axes)])

        def read(numbers: np.ndarray, *axes: Axis) -> Node:
            return element(coordinates, along, array(numbers, (*owner, *axes)) if owner or axes else int(numbers))

        moved = normals + read(places(self.shifts, dimensions), dimensions)
        if stretched:
            stretches = places(self.stretches, dimensions, columns)
            still = element(normals, dimensions, position(columns))
            moved += dot(columns, read(stretches, dimensions, columns), still)

        def replaced(node: Node) -> Node | None:
            if node.op == "element" and node.args[0].op == "input" and node.active:
                return element(coordinates, along, node.args[1])
            return moved if node is normals else node if node.known else None

        self.root = rewrite(log_integrand, replaced)
        if stretched:
            trace = total(columns, read(stretches.diagonal(axis1=-2, axis2=-1), columns))
            self.root += trace + read(places(self.growths))
