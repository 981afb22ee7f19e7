"""The changes to one task that a search tries, and tasks that meet the constraints for it to start from.

A move has an entry for each cell: KEEP, a value, or `copy_of` another cell.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.experiments.design.constraints import TaskConstraints
from choicelang.experiments.design.space import DesignSpace

KEEP = -1
N_MOVES = 4_096
POOL = 512  # tasks that are repaired side by side
REPAIR_STEPS = 400
TRIES = 4  # moves for each task in a step of repair


def copy_of(cell: Integers) -> Integers:
    """The entry that copies a cell. It is its own inverse."""
    return -2 - cell


def applied(space: DesignSpace, moves: Integers, tasks: Integers) -> Integers:
    """Each task after its move. A cell keeps its value if the new one is not among its levels."""
    copied = np.take_along_axis(tasks, copy_of(moves).clip(min=0), axis=1)
    moved = np.where(moves == KEEP, tasks, np.where(moves >= 0, moves, copied))
    return np.where(space.allowed[np.arange(tasks.shape[1]), moved], moved, tasks)


def move_table(constraints: TaskConstraints, random: np.random.Generator) -> Integers:
    """Moves of every kind, mixed in the proportions in which they are tried."""
    space = constraints.space
    free = np.flatnonzero(space.allowed.sum(axis=1) > 1)
    groups = list(space.compared.values())
    swappable = np.array([pair for cells in groups for pair in combinations(cells, 2)]).reshape(-1, 2)
    twins = [pair.cells for pair in constraints.pairs if pair.alike]
    attributes = np.array([cell.attribute for cell in space.cells])
    in_group = np.isin(np.arange(len(space.cells)), [at for cells in groups for at in cells])
    rows = np.arange(N_MOVES)

    def some_cells(chosen: np.ndarray, values: Integers) -> Integers:
        return np.where(chosen, values, KEEP)

    def change() -> Integers:
        """One cell takes a new level."""
        chosen = random.choice(free, N_MOVES)[:, None] == np.arange(len(space.cells))
        return some_cells(chosen, space.random_tasks(N_MOVES, random))

    def swap() -> Integers:
        """Two alternatives swap their levels of one attribute."""
        moves = np.full((N_MOVES, len(space.cells)), KEEP)
        one, other = swappable[random.integers(len(swappable), size=N_MOVES)].T
        moves[rows, one], moves[rows, other] = copy_of(other), copy_of(one)
        return moves

    def redraw() -> Integers:
        """All alternatives take new levels of one attribute."""
        chosen = attributes[random.choice(free, N_MOVES)][:, None] == attributes
        return some_cells(chosen, space.random_tasks(N_MOVES, random))

    def hold() -> Integers:
        """All alternatives take the same level of one attribute."""
        cells = random.choice(np.flatnonzero(in_group), N_MOVES)
        values = space.random_tasks(N_MOVES, random)[rows, cells]
        return some_cells((attributes[cells][:, None] == attributes) & in_group, values[:, None])

    def reorder() -> Integers:
        """Two alternatives change places, which matters only to the balance of levels."""
        moves = np.full((len(twins), len(space.cells)), KEEP)
        for move, cells in zip(moves, twins, strict=True):
            move[cells] = copy_of(cells[:, ::-1])
        return moves[random.integers(len(twins), size=N_MOVES)]

    def both(first: Callable[[], Integers], second: Callable[[], Integers]) -> Callable[[], Integers]:
        return lambda: np.where((later := second()) == KEEP, first(), later)

    partial = bool(groups) and constraints.varying is not None
    kinds: list[tuple[float, Callable[[], Integers]]] = [
        (8, change),
        (8 * bool(groups), swap),
        (1, redraw),
        (1 + 2 * bool(constraints.lines), both(change, change)),
        (2 * bool(groups), both(swap, swap)),
        (0.2 * bool(twins), reorder),
        (2 * partial, hold),
        (12 * partial, both(hold, redraw)),
        (0.2, lambda: space.random_tasks(N_MOVES, random)),
    ]
    total = sum(share for share, _ in kinds)
    return np.concatenate([make()[: int(N_MOVES * share / total)] for share, make in kinds if share])


def feasible_tasks(constraints: TaskConstraints, moves: Integers, wanted: int, random: np.random.Generator) -> Integers:
    """Different tasks that meet the constraints: at least `wanted`, unless the search finds no more."""
    everything = np.ones(len(constraints.names), bool)
    tasks = _repaired(constraints, everything, moves, max(POOL, 2 * wanted), random)
    if not len(tasks):
        raise _conflict(constraints, moves, random)
    for _ in range(TRIES):
        tasks = tasks[np.sort(np.unique(constraints.keys(tasks), return_index=True)[1])]
        if len(tasks) >= max(wanted, POOL // 2):
            break
        parents = tasks[random.integers(len(tasks), size=TRIES * max(POOL, wanted))]
        near = applied(constraints.space, moves[random.integers(len(moves), size=len(parents))], parents)
        tasks = np.concatenate([tasks, near[constraints.met(near)]])
    return tasks[np.sort(np.unique(constraints.keys(tasks), return_index=True)[1])]


def _repaired(
    constraints: TaskConstraints, heeded: np.ndarray, moves: Integers, count: int, random: np.random.Generator
) -> Integers:
    """Random tasks, moved until they meet the `heeded` constraints. Those that never do are left out."""
    space = constraints.space
    tasks = space.random_tasks(count, random)
    faults = constraints.violations(tasks)[:, heeded].sum(axis=1)
    for _ in range(REPAIR_STEPS):
        faulty = np.flatnonzero(faults)
        if len(faulty) <= count // 4:
            break
        trials = applied(
            space, moves[random.integers(len(moves), size=TRIES * len(faulty))], tasks[faulty.repeat(TRIES)]
        )
        found = constraints.violations(trials)[:, heeded].sum(axis=1).reshape(-1, TRIES)
        best, least = found.argmin(axis=1) + TRIES * np.arange(len(faulty)), found.min(axis=1)
        no_worse = least <= faults[faulty]
        tasks[faulty[no_worse]], faults[faulty[no_worse]] = trials[best[no_worse]], least[no_worse]
    return tasks[faults == 0]


def _conflict(constraints: TaskConstraints, moves: Integers, random: np.random.Generator) -> ChoiceError:
    """Name a set of constraints that no task meets, none of which can be left out."""
    heeded = np.ones(len(constraints.names), bool)
    for at in reversed(range(len(heeded))):
        heeded[at] = False
        heeded[at] = bool(len(_repaired(constraints, heeded, moves, POOL // 4, random)))
    needed = np.flatnonzero(heeded) if heeded.any() else np.arange(len(constraints.lines))
    names = [constraints.names[at] for at in needed]
    together = f"{', '.join(names[:-1])} and {names[-1]} together" if names[1:] else names[0]
    fix = "loosen it, or add levels" if len(names) == 1 else "loosen one of them, or add levels"
    if "no dominated alternatives" in names:
        fix += "; `--allow-dominated` admits an alternative that is better in every way"
    return error("no-feasible-task", constraints.spans[needed[0]], f"the search found no task with {together}", fix)
