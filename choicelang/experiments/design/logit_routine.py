# mypy: ignore-errors
"""Annealing for a plain logit. `runtime/execution/routines.py` compiles this file, and nothing imports it.

The lanes hold draws from the prior, in `n_groups` groups. A visit to a task takes it out of the information, which
leaves the inverse B. If the rows of X are the slopes of the task's utilities, and W = diag(p) - pp', then putting it
back multiplies the determinant by det(I + W X B X'). A move changes few entries of X, so X B X' is updated and a move's
cost does not grow with the number of parameters.
"""

from choicelang.compiler.targets.lanes import any_lane, exp, lane_sum, log, maximum, minimum
from choicelang.compiler.targets.width import LANES
from choicelang.experiments.design.constraints import KEY_BITS
from choicelang.experiments.design.dominance import TRADE_OFF
from choicelang.experiments.design.moves import KEEP

Integers = Numbers = Vectors = object
KEY_MASK = 2**KEY_BITS - 1
WORD = 2**32 - 1
LEAST_CHANCE = 1e-9  # keeps 1 / p within what a determinant can cancel
LEAST_RATIO = 1e-12  # of two determinants, where rounding would make it negative
LARGEST_RISE = 1.0  # counted of a move that makes the log of the criterion worse


def anneal(
    n_sweeps: int,
    n_tries: int,  # moves in each visit to a task
    n_tasks: int,
    n_cells: int,
    n_alternatives: int,
    n_parameters: int,
    n_groups: int,
    n_terms: int,
    n_moves: int,
    n_pairs: int,
    n_compared: int,
    n_targets: int,  # none for the D-error
    largest: int,
    most_varying: int,
    distinct: int,
    # The design, and the state of the search.
    tasks: Integers,  # [task, cell]
    keys: Integers,  # [task]
    counts: Integers,  # [cell, value]
    generator: Integers,  # the state of the random numbers
    settings: Numbers,  # the temperature, and the weight of imbalance
    prices: Numbers,  # [cell, value]
    results: Numbers,  # the log of the criterion, and the sum and the number of the rises that were tried
    # The space and its constraints.
    moves: Integers,  # [move, cell]
    allowed: Integers,  # [cell, value]
    owners: Integers,  # [cell]
    hashes: Integers,  # [cell, value]
    pair_sizes: Integers,  # [pair]
    pair_cells: Integers,  # [pair, attribute, 2]
    orders: Integers,  # [pair, attribute, value, value]
    compared_ends: Integers,
    compared_cells: Integers,
    # Terms of utilities and conditions, each a table with a row for every combination of its cells.
    term_alternatives: Integers,  # -1 for a condition
    first_rows: Integers,  # [term]
    link_ends: Integers,  # by cell, into the next two
    link_terms: Integers,
    link_strides: Integers,
    broken: Integers,  # [row]
    row_utilities: Vectors,  # [row, group]
    entry_ends: Integers,  # by row, into the next two
    entry_parameters: Integers,
    entry_slopes: Vectors,  # [entry, group]
    targets: Numbers,  # [target, parameter]
    first_inverse: Vectors,  # of a little information that keeps the whole invertible
    first_log_determinants: Vectors,
    # Room to work in.
    trial: Integers,  # [cell]
    rows: Integers,  # [term]
    trial_rows: Integers,
    touched: Integers,  # the terms whose row a move changes
    changes: Integers,  # [change, 3]: the alternative, the entry and its sign
    sums: Integers,  # [alternative + 1]
    steps: Vectors,  # [change]
    inverse: Vectors,  # B, as [group, parameter, parameter + target]; the further columns are B times the targets
    log_determinants: Vectors,  # [group]
    variances: Vectors,  # [group, target]
    utilities: Vectors,  # [2, group, alternative]: the task's own, and the trial's
    products: Vectors,  # X B X', as [2, group, alternative, alternative]
    projected: Vectors,  # X B, as [group, alternative, parameter + target]
    slopes: Vectors,  # X, as [alternative, parameter]
    chances: Vectors,  # [alternative]
    halves: Vectors,  # [alternative, alternative]
    system: Vectors,  # [alternative, alternative + target]
    deviations: Vectors,  # [2, parameter]
):
    """Visit each task `n_sweeps` times."""

    def random_word():
        """Marsaglia's xorshift generator."""
        state = generator[0]
        state ^= (state << 13) & WORD
        state ^= state >> 17
        state ^= (state << 5) & WORD
        generator[0] = state
        return state

    def find_rows(task):
        """Look up the task's row in each term."""
        for term in range(n_terms):
            rows[term] = first_rows[term]
        for cell in range(n_cells):
            for link in range(link_ends[cell], link_ends[cell + 1]):
                rows[link_terms[link]] += tasks[task, cell] * link_strides[link]
        for term in range(n_terms):
            trial_rows[term] = rows[term]

    def add_up_terms(group):
        """Work out the task's utilities and their slopes."""
        for one in range(n_alternatives):
            utilities[0, group, one] = 0.0
            for at in range(n_parameters):
                slopes[one, at] = 0.0
        for term in range(n_terms):
            one = term_alternatives[term]
            if one >= 0:
                utilities[0, group, one] += row_utilities[rows[term], group]
                for entry in range(entry_ends[rows[term]], entry_ends[rows[term] + 1]):
                    slopes[one, entry_parameters[entry]] += entry_slopes[entry, group]

    def find_chances(which, group):
        """The logit probabilities."""
        top = utilities[which, group, 0]
        for one in range(1, n_alternatives):
            top = maximum(top, utilities[which, group, one])
        total = 0.0
        for one in range(n_alternatives):
            chances[one] = exp(utilities[which, group, one] - top) + LEAST_CHANCE
            total += chances[one]
        scale = 1.0 / total
        for one in range(n_alternatives):
            chances[one] *= scale

    def count_task(group, sign):
        """Add the task to the information, or take it out, by Sherman and Morrison's formula.

        Each alternative is set against the mean of those before it, so there is one update less than alternatives.
        """
        add_up_terms(group)
        find_chances(0, group)
        earlier = chances[0]
        for at in range(n_parameters):
            deviations[0, at] = slopes[0, at]
        for one in range(1, n_alternatives):
            share = chances[one] / (earlier + chances[one])
            spread = 0.0
            for row in range(n_parameters):
                product = 0.0
                for at in range(n_parameters):
                    product += inverse[group, row, at] * (slopes[one, at] - deviations[0, at])
                deviations[1, row] = product
                spread += product * (slopes[one, row] - deviations[0, row])
            weight = sign * earlier * share
            ratio = maximum(1.0 + weight * spread, LEAST_RATIO)
            log_determinants[group] += log(ratio)
            weight /= ratio
            for row in range(n_parameters):
                factor = weight * deviations[1, row]
                for at in range(n_parameters):
                    inverse[group, row, at] -= factor * deviations[1, at]
                deviations[0, row] += share * (slopes[one, row] - deviations[0, row])
            earlier += chances[one]

    def project(group):
        """Work out all that the moves of one visit share."""
        for target in range(n_targets):
            for row in range(n_parameters):
                inverse[group, row, n_parameters + target] = 0.0
            for at in range(n_parameters):
                if any_lane(targets[target, at]):
                    for row in range(n_parameters):
                        inverse[group, row, n_parameters + target] += inverse[group, at, row] * targets[target, at]
            variance = 0.0
            for at in range(n_parameters):
                variance += inverse[group, at, n_parameters + target] * targets[target, at]
            variances[group, target] = variance
        for one in range(n_alternatives):
            for column in range(n_parameters + n_targets):
                projected[group, one, column] = 0.0
            for at in range(n_parameters):
                if any_lane(slopes[one, at]):
                    for column in range(n_parameters + n_targets):
                        projected[group, one, column] += slopes[one, at] * inverse[group, at, column]
            for other in range(n_alternatives):
                product = 0.0
                for at in range(n_parameters):
                    product += projected[group, one, at] * slopes[other, at]
                products[0, group, one, other] = product

    def propose(task, move):
        """Write the trial task, and return how many terms it touches, or -1 if it is the task itself."""
        n_touched = 0
        changed = 0
        for cell in range(n_cells):
            old = tasks[task, cell]
            new = moves[move, cell]
            trial[cell] = old
            if new != KEEP:
                if new < 0:
                    new = tasks[task, -2 - new]
                if new != old and allowed[cell, new]:
                    changed = 1
                    trial[cell] = new
                    for link in range(link_ends[cell], link_ends[cell + 1]):
                        term = link_terms[link]
                        if trial_rows[term] == rows[term]:
                            touched[n_touched] = term
                            n_touched += 1
                        trial_rows[term] += (new - old) * link_strides[link]
        return n_touched if changed else -1

    def count_faults(n_touched):
        """How many constraints the trial breaks."""
        faults = 0
        for at in range(n_touched):
            faults += broken[trial_rows[touched[at]]]
        for pair in range(n_pairs):
            order = 0
            for at in range(pair_sizes[pair]):
                order |= orders[pair, at, trial[pair_cells[pair, at, 0]], trial[pair_cells[pair, at, 1]]]
                if order == TRADE_OFF:
                    break
            faults += order != TRADE_OFF
        varying = 0
        for attribute in range(n_compared):
            value = trial[compared_cells[compared_ends[attribute]]]
            differs = 0
            for at in range(compared_ends[attribute] + 1, compared_ends[attribute + 1]):
                differs |= trial[compared_cells[at]] != value
            varying += differs
        return faults + (varying > most_varying)

    def list_changes(n_touched):
        """List the entries of X that the trial takes away and adds."""
        n_changes = 0
        for at in range(n_touched):
            term = touched[at]
            for side in range(2):
                row = trial_rows[term] if side else rows[term]
                for entry in range(entry_ends[row], entry_ends[row + 1]):
                    changes[n_changes, 0] = term_alternatives[term]
                    changes[n_changes, 1] = entry
                    changes[n_changes, 2] = 2 * side - 1
                    n_changes += 1
        return n_changes

    def apply_changes(group, n_touched, n_changes):
        """Work out the trial's utilities and X B X', and X B times the targets."""
        for one in range(n_alternatives):
            utilities[1, group, one] = utilities[0, group, one]
            for other in range(n_alternatives):
                halves[one, other] = 0.0
            for target in range(n_targets):
                system[one, n_alternatives + target] = projected[group, one, n_parameters + target]
        for at in range(n_touched):
            term = touched[at]
            if term_alternatives[term] >= 0:
                gain = row_utilities[trial_rows[term], group] - row_utilities[rows[term], group]
                utilities[1, group, term_alternatives[term]] += gain
        for at in range(n_changes):
            one = changes[at, 0]
            parameter = entry_parameters[changes[at, 1]]
            step = entry_slopes[changes[at, 1], group] * changes[at, 2]
            steps[at] = step
            for other in range(n_alternatives):
                halves[one, other] += step * projected[group, other, parameter]
            halves[one, one] += 0.5 * step * step * inverse[group, parameter, parameter]
            for before in range(at):
                shared = inverse[group, parameter, entry_parameters[changes[before, 1]]]
                halves[changes[before, 0], one] += step * steps[before] * shared
            for target in range(n_targets):
                system[one, n_alternatives + target] += step * inverse[group, parameter, n_parameters + target]
        for one in range(n_alternatives):
            for other in range(n_alternatives):
                products[1, group, one, other] = (
                    products[0, group, one, other] + halves[one, other] + halves[other, one]
                )

    def criterion_with_trial(group):
        """Eliminate in the inverse of W plus X B X', with each alternative taken against the first."""
        find_chances(1, group)
        width = n_alternatives + n_targets
        corner = products[1, group, 0, 0] + 1.0 / chances[0]
        for one in range(1, n_alternatives):
            edge = corner - products[1, group, one, 0]
            for other in range(one, n_alternatives):
                system[one, other] = products[1, group, one, other] - products[1, group, 0, other] + edge
            system[one, one] += 1.0 / chances[one]
            for column in range(n_alternatives, width):
                system[one, column] -= system[0, column]
        for target in range(n_targets):
            system[0, n_alternatives + target] = variances[group, target]
        ratio = chances[0]
        for one in range(1, n_alternatives):
            ratio *= system[one, one] * chances[one]
            if one + 1 < width:
                reciprocal = 1.0 / system[one, one]
                for other in range(one + 1, n_alternatives):
                    factor = system[one, other] * reciprocal
                    for column in range(other, width):
                        system[other, column] -= factor * system[one, column]
                for column in range(n_alternatives, width):
                    system[0, column] -= system[one, column] * system[one, column] * reciprocal
        value = 0.0
        for column in range(n_alternatives, width):
            value = maximum(value, system[0, column]) if largest else value + system[0, column]
        if n_targets == 0:
            value = exp((log_determinants[group] + log(maximum(ratio, LEAST_RATIO))) * power)
        return value

    def score(n_touched, n_changes):
        """The log of the criterion with the trial in the task's place."""
        total = 0.0
        for group in range(n_groups):
            apply_changes(group, n_touched, n_changes)
            value = criterion_with_trial(group)
            total += value
        return log(lane_sum(total) * draw_share)

    def imbalance_rise(task):
        """What the trial adds to the penalty for showing some levels more often than others."""
        rise = 0.0
        for cell in range(n_cells):
            old = tasks[task, cell]
            new = trial[cell]
            if new != old:
                rise += (
                    prices[cell, new] - prices[cell, old] + settings[1] * (counts[cell, new] - counts[cell, old] + 1)
                )
        return rise

    def trial_key():
        """As `TaskConstraints.keys`."""
        for one in range(n_alternatives + 1):
            sums[one] = 0
        for cell in range(n_cells):
            sums[owners[cell]] += hashes[cell, trial[cell]]
        key = 0
        for one in range(n_alternatives + 1):
            key += (sums[one] & KEY_MASK) * (sums[one] & KEY_MASK)
        return key

    def accept(task, n_touched, n_changes):
        """Make the trial the task."""
        for cell in range(n_cells):
            counts[cell, tasks[task, cell]] -= 1
            counts[cell, trial[cell]] += 1
            tasks[task, cell] = trial[cell]
        for at in range(n_touched):
            rows[touched[at]] = trial_rows[touched[at]]
        for group in range(n_groups):
            for one in range(n_alternatives):
                utilities[0, group, one] = utilities[1, group, one]
                for other in range(n_alternatives):
                    products[0, group, one, other] = products[1, group, one, other]
            for at in range(n_changes):
                one = changes[at, 0]
                parameter = entry_parameters[changes[at, 1]]
                step = entry_slopes[changes[at, 1], group] * changes[at, 2]
                for column in range(n_parameters + n_targets):
                    projected[group, one, column] += step * inverse[group, parameter, column]

    def judge(task, n_touched, current):
        """Take the trial by Metropolis's rule, unless it repeats another task. Return the criterion's new log."""
        n_changes = list_changes(n_touched)
        proposed = score(n_touched, n_changes)
        rise = proposed - current
        if any_lane(rise > 0.0):
            results[1] += minimum(rise, LARGEST_RISE)
            results[2] += 1.0
        if any_lane(settings[1]):
            penalty = imbalance_rise(task)
            rise += penalty
        word = random_word()
        if any_lane(rise < settings[0] * log(WORD / (word + 0.5))):
            key = trial_key()
            repeats = 0
            for other in range(n_tasks * distinct):
                repeats += keys[other] == key and other != task
            if repeats == 0:
                accept(task, n_touched, n_changes)
                keys[task] = key
                current = proposed
        return current

    power = -1.0 / n_parameters
    draw_share = 1.0 / (n_groups * LANES)
    # The inverse is built afresh in each call, so that rounding errors do not pile up.
    for group in range(n_groups):
        log_determinants[group] = first_log_determinants[group]
        for row in range(n_parameters):
            for at in range(n_parameters):
                inverse[group, row, at] = first_inverse[group, row, at]
    for task in range(n_tasks):
        find_rows(task)
        for group in range(n_groups):
            count_task(group, 1.0)
    for _ in range(n_sweeps):
        for task in range(n_tasks):
            find_rows(task)
            for group in range(n_groups):
                count_task(group, -1.0)
                project(group)
            current = score(0, 0)
            for _ in range(n_tries):
                word = random_word()
                n_touched = propose(task, (word * n_moves) >> 32)
                if n_touched >= 0:
                    faults = count_faults(n_touched)
                    if faults == 0:
                        current = judge(task, n_touched, current)
                    for at in range(n_touched):
                        trial_rows[touched[at]] = rows[touched[at]]
            for group in range(n_groups):
                count_task(group, 1.0)
            results[0] = current
