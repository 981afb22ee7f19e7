"""What the joint density is a function of: the parameters, with each correlation matrix replaced by a root."""

import numpy as np

from choicelang.compiler.graph.cholesky import Factoring, matrix_size
from choicelang.compiler.graph.node import Array, Axis
from choicelang.compiler.models.parameters import Parameters
from choicelang.runtime.bayes.correlations import Triangle, from_members, symmetric_root


class Inputs:
    """They are laid out as `factoring` lays out those of the likelihood's kernel, but people's roots are symmetric.

    `groups` has each set of a person's dimensions that are correlated. A kernel `read`s all inputs but their roots.
    """

    def __init__(self, parameters: Parameters, dimensions: int) -> None:
        ties, count = parameters.correlations, len(parameters.items)
        self.size = count + sum(matrix_size(len(tie.entries)) for tie in ties)
        self.factoring = Factoring(Axis("value", count), Axis("input", self.size), tuple(tie.entries for tie in ties))
        self.triangles = [Triangle(table) for table in self.factoring.places()]
        self.groups = [
            (triangle, np.array(tie.dimensions) + offset)
            for tie, triangle in zip(ties, self.triangles, strict=True)
            for offset in tie.offsets
        ]
        self.read = np.setdiff1d(np.arange(self.size), [at for one, _ in self.groups for at in one.entries])
        self._identity = np.eye(dimensions)

    def of(self, values: Array) -> Array:
        """The inputs for rows of values."""
        inputs = self.factoring(values)
        for triangle, _ in self.groups:
            inputs[:, triangle.entries] = symmetric_root(from_members(triangle, values))[:, *triangle.lower]
        return inputs

    def root(self, inputs: Array) -> Array:
        """For each row, the matrix that correlates all of a person's normals."""
        root = np.tile(self._identity, (len(inputs), 1, 1))
        for triangle, dimensions in self.groups:
            root[:, dimensions[:, None], dimensions] = inputs[:, triangle.table]
        return root

    def turn(self, values: Array) -> Array:
        """The rotation from the normals of the likelihood, which a Cholesky factor correlates, to those here."""
        turn, factored = self._identity.copy(), self.factoring(values)
        for triangle, dimensions in self.groups:
            left, _, right = np.linalg.svd(np.tril(factored[triangle.table]))
            turn[dimensions[:, None], dimensions] = left @ right
        return turn

    def add_root_scores(self, scores: np.ndarray, by_root: np.ndarray) -> None:
        """Add slopes by that matrix to `scores` by the inputs, along their last axes."""
        for triangle, dimensions in self.groups:
            rows, columns = (dimensions[places] for places in triangle.lower)
            scores[..., triangle.entries] += by_root[..., rows, columns] + by_root[..., columns, rows] * (
                rows != columns
            )
