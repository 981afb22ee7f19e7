# mypy: ignore-errors
"""The loops over the points of mixtures. `execution/routines.py` compiles them, and nothing imports this file.

A lane is one point. A person has `n_blocks` blocks of the `pool`, whose last row holds the log weights.
"""

from choicelang.compiler.targets.lanes import clear, exp, lane_sum, log

Integers = Numbers = Vectors = object


def draw(
    first: int,
    last: int,
    n_blocks: int,
    n_dimensions: int,
    n_components: int,
    keeps_membership: int,
    normals: Vectors,  # [set, block, dimension]
    dealt: Integers,  # each person's set
    ends: Integers,  # [person, component]: a component gives the blocks up to here
    centres: Numbers,  # [person, component, dimension]
    axes: Numbers,  # [person, component, dimension, dimension]
    inverses: Numbers,  # of the components' factors, lower triangular
    heights: Numbers,  # [person, component]: the density at the centre, times the count of points
    first_block: Integers,  # [person]
    pool: Vectors,  # [block, dimension + 1]
    membership: Vectors,  # [block, component]: each one's part in the density at a point
) -> None:
    """Each block comes from one component, and its weights from all of them."""

    def density(person, at, component):
        """At the points of one block."""
        distance = 0.0
        for row in range(n_dimensions):
            standard = 0.0
            for column in range(row + 1):
                offset = pool[at, column] - centres[person, component, column]
                standard += inverses[person, component, row, column] * offset
            distance += standard * standard
        return heights[person, component] * exp(-0.5 * distance)

    for person in range(first, last):
        source = 0
        for block in range(n_blocks):
            while block >= ends[person, source]:
                source += 1
            at = first_block[person] + block
            for row in range(n_dimensions):
                z = centres[person, source, row]
                for column in range(n_dimensions):
                    z += axes[person, source, row, column] * normals[dealt[person], block, column]
                pool[at, row] = z
            total = 0.0
            for component in range(n_components):
                part = density(person, at, component)
                total += part
                if keeps_membership:
                    membership[at, component] = part
            pool[at, n_dimensions] = -log(total)
            for component in range(n_components * keeps_membership):
                membership[at, component] /= total


def sum_moments(
    first: int,
    last: int,
    n_blocks: int,
    n_dimensions: int,
    n_fitted: int,  # the components after the first
    pool: Vectors,  # [person, block, dimension + 1]
    membership: Vectors,  # [person, block, component]
    weights: Vectors,  # [person, block]
    moments: Numbers,  # [person, fitted, dimension + 1, dimension + 1]
    squares: Numbers,  # [person, fitted]: the sum of the squared weights within a component
    sums: Vectors,  # room for one of the moments
) -> None:
    """With a 1 after its coordinates, a point's products hold the mass, the mean and the second moments at once."""
    for person in range(first, last):
        for fitted in range(n_fitted):
            clear(sums, n_dimensions + 1)
            square = 0.0
            for block in range(n_blocks):
                weight = weights[person, block] * membership[person, block, fitted + 1]
                square += weight * weight
                sums[n_dimensions, n_dimensions] += weight
                for row in range(n_dimensions):
                    weighted = weight * pool[person, block, row]
                    sums[n_dimensions, row] += weighted
                    for column in range(row + 1):
                        sums[row, column] += weighted * pool[person, block, column]
            squares[person, fitted] = lane_sum(square)
            for row in range(n_dimensions + 1):
                for column in range(row + 1):
                    moments[person, fitted, row, column] = lane_sum(sums[row, column])
                    moments[person, fitted, column, row] = moments[person, fitted, row, column]
