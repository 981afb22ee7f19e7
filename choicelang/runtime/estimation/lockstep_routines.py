# mypy: ignore-errors
"""The arithmetic of `lockstep.py`. `execution/routines.py` compiles it, and nothing imports this file.

A lane is one start. Steps are Levenberg-Marquardt ones, on BHHH and then on BFGS. Only the lower triangle of a matrix
is used.
"""

from choicelang.compiler.targets.lanes import absolute, any_lane, clear, maximum, minimum, sqrt, where
from choicelang.runtime.estimation.optimiser import GOOD, POOR
from choicelang.runtime.estimation.trust_region import APPROACH

Integers = Numbers = Vectors = object

RIDGE = 1e-10  # of each diagonal entry
TINY = 1e-77
GROWTH = 10.0  # the longest step of a coordinate, over its own size and its natural step together
HOPELESS = -3.0  # a trial that gains less than this multiple of its promise teaches nothing
LEAST_BEND = 0.2  # Powell's: a secant may take no more off the curvature than leaves this share
LEAST_DAMPING = 1e-14


def propose(
    size: int,
    floor: Numbers,  # of each coordinate
    ceiling: Numbers,
    natural_steps: Numbers,
    x: Vectors,
    gradient: Vectors,
    information: Vectors,
    scale: Vectors,  # the greatest curvature that each coordinate has shown
    damping: Vectors,  # [1]
    step: Vectors,  # the result
    root: Vectors,  # room for a Cholesky factor, with the inverses of its diagonal
) -> None:
    """Find the next step. A coordinate that heads for a near bound is damped so that its step would just reach it."""

    def rest(row, column):
        """An entry of the information, less what the factor's earlier columns account for."""
        entry = information[row, column]
        for earlier in range(column):
            entry -= root[row, earlier] * root[column, earlier]
        return entry

    for row in range(size):
        solved = gradient[row]
        for column in range(row):
            entry = rest(row, column)
            root[row, column] = entry * root[column, column]
            solved -= root[row, column] * step[column]
        room = where(gradient[row] > 0.0, ceiling[row] - x[row], x[row] - floor[row])
        pull = absolute(gradient[row]) / maximum(room, TINY)
        extra = damping[0] * scale[row] + pull + RIDGE * information[row, row]
        pivot = rest(row, row)
        root[row, row] = 1.0 / sqrt(maximum(pivot, 0.0) + where(extra > 0.0, extra, 1.0))
        step[row] = solved * root[row, row]
    for row in range(size - 1, -1, -1):
        step[row] *= root[row, row]
        for column in range(row):
            step[column] -= root[row, column] * step[row]

    # A leap to where a parameter has lost its effect could end so far out that rounding passes for a gain.
    excess = 1.0
    for row in range(size):
        down = minimum(floor[row] - x[row], 0.0)
        step[row] = minimum(maximum(step[row], APPROACH * down), APPROACH * maximum(ceiling[row] - x[row], 0.0))
        excess = maximum(excess, absolute(step[row]) / (GROWTH * (absolute(x[row]) + natural_steps[row])))
    for row in range(size):
        step[row] /= excess


def learn(
    size: int,
    x: Vectors,
    value: Vectors,  # [1]
    gradient: Vectors,
    information: Vectors,
    scale: Vectors,
    damping: Vectors,
    steps_taken: Vectors,  # [1]
    is_active: Vectors,  # [1]
    is_early: Vectors,  # [1]: whether BHHH is still in use
    # The trial.
    step: Vectors,
    trial_value: Vectors,
    trial_gradient: Vectors,
    trial_information: Vectors,
    # Room to work in.
    expected: Vectors,  # the fall of the gradient that the information foresaw
    fall: Vectors,
) -> None:
    """Take the step if it rose, and correct the information and the damping by how it went."""

    def dot(one, other):
        """Of two vectors."""
        total = 0.0
        for row in range(size):
            total += one[row] * other[row]
        return total

    clear(expected, size)
    weight = 0.0
    for row in range(size):
        own = information[row, row] * step[row]
        for column in range(row):
            own += information[row, column] * step[column]
            expected[column] += information[row, column] * step[row]
        expected[row] += own
        fall[row] = gradient[row] - trial_gradient[row]
        weight += scale[row] * step[row] * step[row]
    bend = dot(step, expected)
    found = dot(step, fall)
    slope = dot(step, gradient)
    share = (trial_value[0] - value[0]) / absolute(slope - 0.5 * bend)  # bounds can turn a step downhill
    rose = is_active[0] * (share > 0.0)

    learns = is_active[0] * (share > HOPELESS) * (bend > 0.0)
    trust = where(found < LEAST_BEND * bend, (1.0 - LEAST_BEND) * bend / (bend - found), 1.0)
    gained = 1.0 / sqrt(maximum(found, LEAST_BEND * bend))
    lost = 1.0 / sqrt(bend)
    for row in range(size):
        fall[row] = where(learns, gained * (trust * fall[row] + (1.0 - trust) * expected[row]), 0.0)
        expected[row] = where(learns, lost * expected[row], 0.0)
        for column in range(row + 1):
            information[row, column] += fall[row] * fall[column] - expected[row] * expected[column]

    renews = rose * is_early[0]
    if any_lane(renews):
        for row in range(size):
            for column in range(row + 1):
                information[row, column] = where(renews, trial_information[row, column], information[row, column])
            scale[row] = where(renews, maximum(scale[row], information[row, row]), scale[row])

    # After a loss, the damping must tell beside the curvature along the step.
    after_gain = damping[0] * where(share > GOOD, 1.0 / 3.0, where(share > POOR, 1.0, 2.0))
    after_loss = where(0.1 * bend / weight > 4.0 * damping[0], 0.1 * bend / weight, 4.0 * damping[0])
    damping[0] = maximum(where(rose, after_gain, after_loss), LEAST_DAMPING)
    for row in range(size):
        x[row] = where(rose, x[row] + step[row], x[row])
        gradient[row] = where(rose, trial_gradient[row], gradient[row])
    value[0] = where(rose, trial_value[0], value[0])
    steps_taken[0] += rose
