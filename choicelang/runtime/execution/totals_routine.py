# mypy: ignore-errors
"""A kernel's weighted totals at many sets of inputs. `routines.py` compiles this file, and nothing imports it."""

from choicelang.compiler.targets.lanes import clear, lane_sum, local, run

Integers = Numbers = Vectors = object


def add_up(
    first: int,
    last: int,
    n_inputs: int,
    n_blocks: int,
    # The kernel, with the arrays that it reads and writes. A lane is a person.
    code: int,
    ports: int,
    kernel_inputs: Vectors,  # [input]
    loglik: Vectors,  # [block]
    scores: Vectors,  # [block, input]
    # What is asked for, and the answers.
    inputs: Numbers,  # [set, input]
    weights: Vectors,  # [set, block]
    orders: Integers,  # [set]: 0 for nothing, 1 for the value and gradient, and 2 for the outer product too
    value: Numbers,  # [set]
    gradient: Numbers,  # [set, input]
    outer_product: Numbers,  # [set, input, input]
) -> None:
    """One call does all the sets, since Python would take as long between two of them as the kernel does."""
    sums = local(3, 3)

    def fill_square(at, top, left):
        """Three rows and columns of an outer product, which share their reading of the scores."""
        end = n_inputs - 1  # a square that would pass it repeats it
        clear(sums, 3)
        for block in range(n_blocks):
            for i in range(3):
                weighted = weights[at, block] * scores[block, min(top + i, end)]
                for j in range(3):
                    sums[i, j] += weighted * scores[block, min(left + j, end)]
        for i in range(3):
            for j in range(3):
                row, column = min(top + i, end), min(left + j, end)
                outer_product[at, row, column] = outer_product[at, column, row] = lane_sum(sums[i, j])

    for at in range(first, last):
        if not orders[at]:
            continue
        for row in range(n_inputs):
            kernel_inputs[row] = inputs[at, row]
        run(code, ports, 0, n_blocks)
        total = 0.0
        for block in range(n_blocks):
            total += weights[at, block] * loglik[block]
        value[at] = lane_sum(total)
        for row in range(n_inputs):
            total = 0.0
            for block in range(n_blocks):
                total += weights[at, block] * scores[block, row]
            gradient[at, row] = lane_sum(total)
        for top in range(0, n_inputs * (orders[at] - 1), 3):
            for left in range(0, top + 1, 3):
                fill_square(at, top, left)
