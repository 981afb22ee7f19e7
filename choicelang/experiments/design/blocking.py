"""Sharing a design's tasks among blocks, so that each block shows the levels as evenly as the whole does."""

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.experiments.design.space import DesignSpace

STARTS = 20
WORK = 2e8  # pairs of tasks that may be compared over all starts


def even_blocks(n_tasks: int, n_blocks: int) -> list[Integers]:
    """Runs of tasks whose lengths differ by at most one."""
    return np.array_split(np.arange(n_tasks), n_blocks)


def in_balanced_blocks(space: DesignSpace, tasks: Integers, n_blocks: int, random: np.random.Generator) -> Integers:
    """The tasks in such an order that `even_blocks` are balanced, for each column and for each attribute."""
    shown = tasks[:, :, None] == np.arange(space.allowed.shape[1])
    attributes = np.array([cell.attribute for cell in space.cells])
    pooled = np.stack([shown[:, attributes == at].sum(axis=1) for at in range(len(space.attributes))], axis=1)
    features = np.concatenate([shown, pooled], axis=1).reshape(len(tasks), -1).astype(float)
    features -= features.mean(axis=0)
    products = (features @ features.T).round(6)
    owners = np.concatenate([np.full(len(block), at) for at, block in enumerate(even_blocks(len(tasks), n_blocks))])
    starts = int(np.clip(WORK / len(tasks) ** 3, 1, STARTS))
    found = [_swapped(products, random.permutation(owners)) for _ in range(starts)]
    best = min(found, key=lambda blocks: products[blocks[:, None] == blocks].sum().round(3))
    return tasks[np.argsort(best, kind="stable")]


def _swapped(products: np.ndarray, blocks: Integers) -> Integers:
    """Swap tasks between blocks for as long as that lowers the sum of the blocks' squared deviations."""
    pulls = products @ (blocks[:, None] == np.arange(blocks.max() + 1))  # [task, block]
    squares, everyone = products.diagonal(), np.arange(len(blocks))
    improved = True
    while improved:
        improved = False
        for task in everyone:
            own = blocks[task]
            rises = pulls[task, blocks] - pulls[task, own] + pulls[:, own] - pulls[everyone, blocks]
            rises += squares[task] + squares - 2 * products[task]
            other = int(np.where(blocks == own, 0, rises).argmin())
            if blocks[other] != own and rises[other] < -1e-3:
                pulls[:, own] += products[other] - products[task]
                pulls[:, blocks[other]] += products[task] - products[other]
                blocks[task], blocks[other] = blocks[other], own
                improved = True
    return blocks
