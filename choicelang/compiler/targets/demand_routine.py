"""The routine that spends budgets under MDCEV. It is the same for every model, so it is compiled once.

A lane is one draw of the errors. `level` is the log of the marginal utility of money, and a good's `appeal` is the
log of that of its first unit. Then log(x / gamma + 1) = (appeal - level) / (1 - alpha) wherever that is positive,
and for the outside good this is log x. All that is searched for is the level.
"""

from textwrap import indent

from choicelang.compiler.graph.algebra import SERIES_RANGE
from choicelang.compiler.targets.cache import Compiled, KernelSource, cached_kernel
from choicelang.compiler.targets.width import LANES

MOST_STEPS = 300  # of a search, which mostly takes under ten
SPENT = 1e-12  # the part of a budget by which spending may miss it
RESTORED = 1e-8  # the part of spending that a gap in utility may be worth; a last linear step leaves its square
NO_CHANGE = 1e-11  # a surplus below this part of the budget is rounding
ENDLESS = 1e280  # spending beyond which no sum is enough
LEAST_UNIFORM = 1e-15

# What the routine is given, in order: counts, and then the addresses of arrays, with their kinds and later extents.
# A state is the data as they are, or in a scenario.
COUNTS = ("n_states", "n_cases", "n_slots", "n_blocks", "outside")
BY_GOOD = "shared({}, n_cases, n_slots)"
ARRAYS = {
    "points": "packed({}, n_slots)",
    "first_blocks": "integers({})",
    "shifts": "shared({}, n_slots)",
    "consumed": "shared({}, n_slots)",
    "log_shares": "shared({}, n_slots)",
    "utilities": BY_GOOD,
    "gammas": BY_GOOD,
    "alphas": BY_GOOD,
    "prices": BY_GOOD,
    "sigmas": "shared({}, n_cases)",
    "budgets": "shared({}, n_cases)",
    "amounts": "output({}, n_cases, n_slots)",
    "consuming": "output({}, n_cases, n_slots)",
    "surpluses": "packed({}, n_blocks)",
}
SCRATCH_BY_STATE = ("offsets", "rates", "costs", "drops", "sums", "counts")
SCRATCH = ("errors", "appeals", "worths", "growths")
ARRAYS |= dict.fromkeys(SCRATCH_BY_STATE, "packed({}, n_slots)") | dict.fromkeys(SCRATCH, "packed({})")


def _expm1_ratio(x: str) -> str:
    """(exp(x) - 1) / x, as the graph's own."""
    series = f"1.0 + {x} * (1 / 2.0 + {x} * (1 / 6.0 + {x} * (1 / 24.0 + {x} * (1 / 120.0))))"
    return f"where(absolute({x}) < {SERIES_RANGE}, {series}, (exp({x}) - 1.0) / {x})"


# What depends on the case alone. `drops` is how far below its appeal the level is when a good takes the whole budget.
_PREPARE = """
for state in range(n_states):
    for slot in range(n_slots):
        offsets[state, slot] = utilities[state, case, slot] - log(prices[state, case, slot])
        rates[state, slot] = 1.0 / (1.0 - alphas[state, case, slot])
        costs[state, slot] = prices[state, case, slot] * gammas[state, case, slot]
        affordable = budgets[state, case] / costs[state, slot]
        drops[state, slot] = where(slot == outside, log(affordable), log1p(affordable)) / rates[state, slot]
        sums[state, slot] = 0.0
        counts[state, slot] = 0.0
"""

# exp(-e) is a standard exponential. Given the amounts, it is a good's share times a gamma variable with one degree for
# each good consumed, plus an exponential of its own if the good is not consumed. With no shares, it is just the last.
_DRAW_ERRORS = f"""
common = 0.0
for slot in range(n_slots):
    uniform = points[first_blocks[case] + block, slot] + shifts[case, slot]
    uniform = minimum(maximum(uniform - floor(uniform), {LEAST_UNIFORM}), 1.0 - {LEAST_UNIFORM})
    errors[slot] = -log(uniform)
    common += consumed[case, slot] * errors[slot]
if any_lane(common):
    log_common = log(common)
    for slot in range(n_slots):
        if any_lane(consumed[case, slot]):
            errors[slot] = -log_common - log_shares[case, slot]
        else:
            errors[slot] = -log(common * exp(log_shares[case, slot]) + errors[slot])
else:
    for slot in range(n_slots):
        errors[slot] = -log(errors[slot])
"""

# Appeals are measured from the `top`, near which the level keeps its precision even if gamma dwarfs the budget.
# The first level is the highest at which one good takes the whole budget, and so is no higher than the answer.
_START = """
budget = budgets[state, case]
top = -inf
for slot in range(n_slots):
    appeals[slot] = offsets[state, slot] + sigmas[state, case] * errors[slot]
    top = maximum(top, appeals[slot] - where(slot == outside, drops[state, slot], 0.0))
level = -inf
for slot in range(n_slots):
    appeals[slot] -= top
    level = maximum(level, appeals[slot] - drops[state, slot])
"""

# At one level: what is `spent`, its `slope` as the level falls, and the `margin`: the sum of price times gamma.
_SPENDING = f"""
spent = 0.0
slope = 0.0
margin = 0.0
for slot in range(n_slots):
    satiation = rates[state, slot] * (appeals[slot] - level)
    growth = 0.0
    if slot == outside:
        growth = exp(satiation)
        slope += rates[state, slot] * costs[state, slot] * growth
    elif any_lane(satiation > 0.0):
        satiation = maximum(satiation, 0.0)
        growth = satiation * {_expm1_ratio("satiation")}
        active = where(satiation > 0.0, costs[state, slot], 0.0)
        slope += rates[state, slot] * active * (growth + 1.0)
        margin += active
    spent += costs[state, slot] * growth
    growths[slot] = growth
"""

# Newton's method on the log of spent + margin, which is convex, and with a common alpha is a line: then each step is
# Pinjari and Bhat's closed form for the goods still consumed. It never passes the answer, so goods only drop out.
_SPEND_BUDGET = f"""
for _ in range({MOST_STEPS}):
{indent(_SPENDING, "    ")}
    moved = level + log1p((spent - budget) / (budget + margin)) * (spent + margin) / slope
    moving = (spent - budget > {SPENT} * budget) * (moved > level)
    if not any_lane(moving):
        break
    level = where(moving, moved, level)
exact = budget / spent
for slot in range(n_slots):
    sums[state, slot] += gammas[state, case, slot] * growths[slot] * exact
    counts[state, slot] += where(slot == outside, 1.0, growths[slot] > 0.0)
"""

# Utility is in units of the first state's marginal utility of money, and the outside good's is 0 at its amount there.
_WORTHS = """
if state == 0:
    first_level = top + level
    if outside >= 0:
        first_outside = rates[0, outside] * (appeals[outside] - level)
for slot in range(n_slots):
    origin = where(slot == outside, alphas[state, case, slot] * first_outside, 0.0)
    worths[slot] = costs[state, slot] * exp(appeals[slot] + (top - first_level) + origin)
"""

_UTILITY = f"""
utility = 0.0
for slot in range(n_slots):
    satiation = rates[state, slot] * (appeals[slot] - level)
    satiation = where(slot == outside, satiation - first_outside, maximum(satiation, 0.0))
    if any_lane(satiation):
        curved = alphas[state, case, slot] * satiation
        utility += multiply_no_nan(satiation * {_expm1_ratio("curved")}, worths[slot])
"""

# The level at which utility is as it was. Newton's steps are kept within a `reach` that doubles until the answer lies
# between `low` and `high`, and then give way to bisection whenever they fail to shrink.
_RESTORE_UTILITY = f"""
low = -inf
high = inf
reach = 1.0
last_step = inf
earlier_step = inf
for _ in range({MOST_STEPS}):
{indent(_SPENDING + _UTILITY, "    ")}
    spare = (utility - first_utility) / exp(level + (top - first_level))
    short = utility < first_utility
    low = where(short, low, level)
    high = where(short, level, high)
    bracketed = high - low < inf
    newton = level + spare / slope
    limit = where(bracketed, 0.5 * earlier_step, reach)
    trusted = (low < newton) * (newton < high) * (absolute(newton - level) <= limit)
    moved = where(trusted, newton, where(bracketed, 0.5 * (low + high), where(short, level - reach, level + reach)))
    restored = absolute(spare) < {RESTORED} * spent
    hopeless = short * (spent > {ENDLESS})
    moving = (1.0 - restored) * (1.0 - hopeless) * (low < moved) * (moved < high)
    if not any_lane(moving):
        break
    reach = where(trusted, reach, 2.0 * reach)
    earlier_step = last_step
    last_step = absolute(moved - level)
    level = where(moving, moved, level)
surplus = where(hopeless, -inf, budget - spent + where(restored, spare, 0.0))
surpluses[case, block] = where(absolute(surplus) < {NO_CHANGE} * budget, 0.0, surplus)
"""

_ARGUMENTS = (dict.fromkeys(COUNTS, "{}") | ARRAYS).items()
_SOURCE = f"""
from math import inf

from choicelang.compiler.targets.lanes import *


def kernel(arguments, first, last):
    {"; ".join(f"{name} = {form.format(f'arguments[{at}]')}" for at, (name, form) in enumerate(_ARGUMENTS))}
    first_level = first_outside = first_utility = spent = spare = restored = hopeless = 0.0
    for case in range(first, last):
{indent(_PREPARE, " " * 8)}
        for block in range(n_blocks):
{indent(_DRAW_ERRORS, " " * 12)}
            for state in range(n_states):
{indent(_START + _SPEND_BUDGET, " " * 16)}
                if n_states > 1:
{indent(_WORTHS, " " * 20)}
                    if state == 0:
{indent(_UTILITY, " " * 24)}
                        first_utility = utility
                    else:
{indent(_RESTORE_UTILITY, " " * 24)}
        for state in range(n_states):
            for slot in range(n_slots):
                amounts[state, case, slot] = lane_sum(sums[state, slot]) / ({LANES}.0 * n_blocks)
                consuming[state, case, slot] = lane_sum(counts[state, slot]) / ({LANES}.0 * n_blocks)
"""


def demand_routine() -> Compiled:
    return cached_kernel("demand", lambda: KernelSource(_SOURCE, []))
