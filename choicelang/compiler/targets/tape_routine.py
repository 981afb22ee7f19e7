"""The routine that plays a tape. It is the same for every model, so it is compiled once for each installation."""

from choicelang.compiler.targets.cache import Compiled, KernelSource, cached_kernel

GROUP = 4  # blocks played together, to share the reading of the tape and keep several sums under way

# What the routine is given, in order. Each is a count, or the address of an array.
ARGUMENTS = (
    "n_blocks",
    "n_sources",
    "n_sums",
    "n_entries",
    "n_scores",
    "n_class_scores",
    "blocks",
    "owners",
    "weights",
    "sources",
    "targets",
    "ends",
    "factors",
    "score_slots",
    "class_score_slots",
    "slots",
    "entries",
    "scores",
    "class_scores",
)


def _each(line: str, between: str) -> str:
    return between.join(line.format(at=at) for at in range(GROUP))


_SOURCE = f"""
from choicelang.compiler.targets.lanes import lane_sum, integers, local, output, packed, shared, multiply_no_nan


def kernel(arguments, first, last):
    {"; ".join(f"{name} = arguments[{at}]" for at, name in enumerate(ARGUMENTS[:6]))}
    blocks = integers(arguments[6])
    owners = integers(arguments[7])
    weights = packed(arguments[8])
    sources = integers(arguments[9], 5)
    targets = integers(arguments[10])
    ends = integers(arguments[11])
    factors = integers(arguments[12], 2)
    score_slots = integers(arguments[13])
    class_score_slots = integers(arguments[14])
    slots = packed(arguments[15], {GROUP})
    entries = output(arguments[16])
    scores = packed(arguments[17], n_scores)
    class_scores = packed(arguments[18], n_blocks)
    weight = local({GROUP})
    for start in range(0, n_blocks, {GROUP}):
        for at in range({GROUP}):
            taken = min(start + at, n_blocks - 1)
            weight[at] = multiply_no_nan(start + at < n_blocks, weights[owners[taken]])
            for source in range(n_sources):
                slot = sources[source, 1]
                count = sources[source, 2]
                row = blocks[taken] if sources[source, 3] else owners[taken]
                if sources[source, 4]:
                    vectors = packed(sources[source, 0], count)
                    for entry in range(count):
                        slots[slot + entry, at] = vectors[row, entry]
                else:
                    numbers = shared(sources[source, 0], count)
                    for entry in range(count):
                        slots[slot + entry, at] = numbers[row, entry]
        for row in range(n_sums + n_entries):
            {_each("sum{at} = 0.0", "; ")}
            for term in range(ends[row], ends[row + 1]):
                left = factors[term, 0]
                right = factors[term, 1]
                {_each("sum{at} += multiply_no_nan(slots[left, {at}], slots[right, {at}])", "; ")}
            if row < n_sums:
                slot = targets[row]
                {_each("slots[slot, {at}] = sum{at}", "; ")}
            else:
                entries[row - n_sums] += lane_sum({_each("multiply_no_nan(weight[{at}], sum{at})", " + ")})
        for at in range(min({GROUP}, n_blocks - start)):
            for entry in range(n_scores):
                scores[owners[start + at], entry] += slots[score_slots[entry], at]
            for entry in range(n_class_scores):
                class_scores[entry, start + at] = slots[class_score_slots[entry], at]
"""


def tape_routine() -> Compiled:
    return cached_kernel("tape", lambda: KernelSource(_SOURCE, []))
