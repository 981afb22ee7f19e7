# mypy: ignore-errors
"""The routine that plays a tape. `routines.py` compiles this file, and `tape_player.py` says what it is given.

It is the same for every model, so it is compiled once for each installation.
"""

from math import inf

from choicelang.compiler.targets.lanes import (
    any_lane,
    clear,
    exp,
    lane_max,
    lane_sum,
    line,
    local,
    log,
    maximum,
    multiply_no_nan,
    packed,
    run,
    shared,
    sqrt,
    where,
)
from choicelang.compiler.targets.width import GROUP

Integers = Numbers = Vectors = object

NEGLIGIBLE = -55.0  # the log of a point's posterior over the best one's: it then adds less than rounding does


def play(
    first: int,
    last: int,
    blocks: Integers,  # [unit]: how many it has
    # The kernel, if it has yet to run. It writes each unit's vectors in the same place, where they stay in the cache.
    code: int,
    words: Integers,  # its arguments
    words_address: int,
    n_reused: int,
    reused: Integers,  # [output]: its place among the words, its address, and the bytes of one unit
    # The posterior. With draws, the lanes are one person's points, and without, they are different people.
    draws: int,
    n_classes: int,
    n_terms: int,
    weights: Vectors,  # [unit]
    loglik: Vectors,  # [unit]
    weighted: Vectors,  # [block, class]: a point's posterior probability times its person's weight
    scale: Vectors,  # [block, class]: the square root of that
    # The tape. The sources start with the terms of the log integrand, which fill no slots.
    n_sources: int,
    sources: Integers,  # [source]: its address, and then the fields of a `SlotSource`
    n_stored: int,
    n_entries: int,
    n_by_unit: int,
    n_by_point: int,
    targets: Integers,  # [row]
    ends: Integers,  # [row + 1]: of its products
    lefts: Integers,  # [product]: the slot of its first factor
    rights: Integers,
    point_slots: Integers,
    slots_address: int,
    owners: Integers,  # [place in the group]: the unit, counted from `first`
    # The results.
    played: Integers,  # [unit]: set to 1 if any of its blocks is
    n_played: Integers,  # [1]: of all blocks
    entries: Numbers,
    by_unit: Vectors,  # [unit from `first`, row]
    by_point: Vectors,  # [entry, block played]
) -> None:
    """Take units one at a time, and play the tape whenever a group of their blocks is ready."""
    slots, sums = packed(slots_address, GROUP), local(GROUP)  # with an extent that the compiler knows

    def read(source, entry, unit, block):
        """One entry of a source."""
        start, length = sources[source, 0], sources[source, 2]
        if sources[source, 4]:
            value = packed(start, length)[block if sources[source, 3] else unit - first, entry]
        else:
            value = shared(start, length)[unit, entry]
        return value

    def find_posterior(unit):
        """Fill `loglik`, `weighted` and `scale`."""
        top = -inf
        for block in range(blocks[unit]):
            for at in range(n_classes):
                joint = 0.0
                for term in range(n_terms):
                    part = read(term, min(at, sources[term, 2] - 1), unit, block)
                    joint += part
                weighted[block, at] = joint
                top = maximum(top, joint)
        top = lane_max(top) if draws else top
        top = where(top > -inf, top, 0.0)
        total = 0.0
        for block in range(blocks[unit]):
            for at in range(n_classes):
                joint = weighted[block, at] - top
                weighted[block, at] = where(joint <= NEGLIGIBLE, 0.0, exp(joint))
                total += weighted[block, at]
        total = lane_sum(total) if draws else total
        loglik[unit] = top + log(total)
        weight = weights[unit] / total
        for block in range(blocks[unit]):
            for at in range(n_classes):
                weighted[block, at] *= weight
                if n_by_point:
                    scale[block, at] = sqrt(weighted[block, at])

    def fill_slots(place, unit, block):
        """Copy a block's sources to one place in the group."""
        owners[place] = unit - first
        for source in range(n_terms, n_sources):
            slot = sources[source, 1]
            for entry in range(sources[source, 2]):
                value = read(source, entry, unit, block)
                slots[slot + entry, place] = value

    def play_group(taken, before):
        """Play the first `taken` places, which come after so many blocks."""
        for place in range(taken, GROUP):
            for source in range(n_terms, n_sources):
                for slot in range(sources[source, 1], sources[source, 1] + sources[source, 2]):
                    slots[slot, place] = 0.0
        is_one_unit = owners[0] == owners[taken - 1]
        for row in range(n_stored + n_entries + n_by_unit):
            clear(sums, GROUP)
            for product in range(ends[row], ends[row + 1]):
                left, right = line(slots, lefts[product]), line(slots, rights[product])
                for place in range(GROUP):
                    sums[place] += multiply_no_nan(left[place], right[place])
            target, total = targets[row], sums[0]
            for place in range(1, GROUP):
                total += sums[place]
            if row < n_stored:
                for place in range(GROUP):
                    slots[target, place] = sums[place]
            elif row < n_stored + n_entries:
                entries[target] += lane_sum(total)
            elif is_one_unit:
                by_unit[owners[0], target] += total
            else:
                for place in range(GROUP):
                    by_unit[owners[min(place, taken - 1)], target] += sums[place]
        for entry in range(n_by_point):
            for place in range(taken):
                by_point[entry, before + place] = slots[point_slots[entry], place]

    def start_unit(unit):
        """Run the kernel for it, unless an earlier track has."""
        clear(line(by_unit, unit - first), n_by_unit)
        if code:
            for port in range(n_reused):
                words[reused[port, 0]] = reused[port, 1] - unit * reused[port, 2]
            run(code, words_address, unit, unit + 1)
            find_posterior(unit)

    def is_wanted(unit, block):
        """Whether any of a block's points has weight. A later track goes by what the first has played."""
        mass = 1.0 if played[unit] and not code else 0.0
        for at in range(n_classes):
            mass += weighted[block, at]
        return any_lane(mass)

    unit, block, count = first, 0, 0  # the next block, and how many have been played
    while unit < last:
        taken = 0
        while unit < last and taken < GROUP:
            if not block:
                start_unit(unit)
            wanted = is_wanted(unit, block)
            if wanted:
                fill_slots(taken, unit, block)
                taken += 1
                played[unit] = 1
            block += 1
            if block == blocks[unit]:
                unit, block = unit + 1, 0
        if taken:
            play_group(taken, count)
        count += taken
    n_played[0] = count
