"""What consumers buy under MDCEV, and what a change is worth to them, over draws of their errors."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.graph.node import Array
from choicelang.compiler.targets.demand_routine import ARRAYS, COUNTS, SCRATCH, SCRATCH_BY_STATE, demand_routine
from choicelang.runtime.execution.addresses import address, aligned
from choicelang.runtime.execution.blocks import capacity, in_blocks
from choicelang.runtime.execution.threads import available_cores, share_out

RANGE_CELLS = 2**17  # blocks times goods that a thread takes at once: some milliseconds, so that Ctrl-C is prompt


class Goods(NamedTuple):
    """What each case faces, as [case, slot]; `sigma` and `budget` are [case].

    A good that is not available has a utility of -inf. The outside good has a `gamma` and a `price` of 1.
    """

    utility: Array
    gamma: Array
    alpha: Array
    price: Array
    sigma: Array
    budget: Array

    @property
    def is_defined(self) -> np.ndarray:
        """For each case, whether there is a best way to spend its budget."""
        goods = (self.utility < np.inf) & (self.gamma > 0) & (self.gamma < np.inf) & (self.alpha < 1)
        return np.asarray(goods.all(axis=1) & (self.sigma > 0))


class ErrorDraws(NamedTuple):
    """A case has `blocks` blocks of uniform `points` [slot, point] from its `first_block` on, moved by its `shifts`.

    For errors that agree with a case's amounts, `consumed` marks the goods that it consumed, and `log_shares` are
    those of `AmountBlock`. Both are [case, slot], as the shifts are.
    """

    points: Array
    blocks: int
    first_block: Integers
    shifts: Array
    consumed: Array | None = None
    log_shares: Array | None = None

    @classmethod
    def single(cls, uniforms: Array) -> "ErrorDraws":
        """One draw for each case: the Gumbel quantiles of these numbers [case, slot]."""
        return cls(np.zeros((uniforms.shape[1], capacity(1))), 1, np.zeros(len(uniforms), np.int64), uniforms)


class Demand(NamedTuple):
    """The mean `amounts` and the shares `consuming`, as [state, case, slot]. They are NaN where a case is undefined.

    With two states, `surplus` [case, draw] is the second budget less what would restore the first state's utility.
    """

    amounts: Array
    consuming: Array
    surplus: Array


def demand(states: Sequence[Goods], errors: ErrorDraws, outside: int | None, threads: int | None = None) -> Demand:
    """Spend each case's budget in one state or two, with the same errors. `outside` is the outside good's slot."""
    routine, (n_cases, n_slots) = demand_routine(), errors.shifts.shape
    counts = (len(states), n_cases, n_slots, errors.blocks, -1 if outside is None else outside)
    found = Demand(
        amounts=np.empty((len(states), n_cases, n_slots)),
        consuming=np.empty((len(states), n_cases, n_slots)),
        surplus=np.empty((n_cases, capacity(errors.blocks) * (len(states) > 1))),
    )
    unconditional = np.zeros((n_cases, n_slots))
    inputs = {
        "points": in_blocks(errors.points).swapaxes(0, 1),
        "shifts": errors.shifts,
        "consumed": unconditional if errors.consumed is None else errors.consumed,
        "log_shares": unconditional if errors.log_shares is None else errors.log_shares,
    }
    names = ("utilities", "gammas", "alphas", "prices", "sigmas", "budgets")
    inputs |= {name: np.stack(values) for name, values in zip(names, zip(*states, strict=True), strict=True)}
    arrays: dict[str, np.ndarray] = {name: np.ascontiguousarray(values, float) for name, values in inputs.items()}
    arrays["first_blocks"] = np.ascontiguousarray(errors.first_block, np.int64)
    arrays |= {"amounts": found.amounts, "consuming": found.consuming, "surpluses": found.surplus}

    def run(thread: int, first: int, last: int) -> None:
        own = arrays | {name: aligned(capacity(len(states) * n_slots)) for name in (*SCRATCH_BY_STATE, *SCRATCH)}
        named = dict(zip(COUNTS, counts, strict=True)) | {name: address(own[name]) for name in ARRAYS}
        arguments = np.array(list(named.values()), np.int64)
        routine.run(address(arguments), first, last)

    step = max(1, RANGE_CELLS // (errors.blocks * n_slots))
    share_out(run, list(pairwise([*range(0, n_cases, step), n_cases])), threads or available_cores())
    undefined = ~np.logical_and.reduce([state.is_defined for state in states])
    found.amounts[:, undefined] = found.consuming[:, undefined] = found.surplus[undefined] = np.nan
    return found
