"""The routine that plays a tape. It is the same for every model, so it is compiled once for each installation."""

from choicelang.compiler.targets.cache import Compiled, KernelSource, cached_kernel

GROUP = 4  # blocks played together, to share the reading of the tape and keep several sums under way

# What the routine is given, in order: counts, and then the addresses of arrays, with their kinds and later extents.
COUNTS = ("n_blocks", "n_sources", "n_stored", "n_entries", "n_by_unit", "n_by_point")
ARRAYS = {
    "blocks": "integers({})",
    "units": "integers({})",
    "sources": "integers({}, 5)",
    "targets": "integers({})",
    "ends": "integers({})",
    "factors": "integers({}, 2)",
    "point_slots": "integers({})",
    "slots": f"packed({{}}, {GROUP})",
    "entries": "output({})",
    "by_unit": "packed({}, n_by_unit)",
    "by_point": "packed({}, n_blocks)",
}


def _each(text: str, between: str = "; ") -> str:
    return between.join(text.format(at=at) for at in range(GROUP))


_ARGUMENTS = (dict.fromkeys(COUNTS, "{}") | ARRAYS).items()
_SOURCE = f"""
from choicelang.compiler.targets.lanes import integers, lane_sum, multiply_no_nan, output, packed, shared


def kernel(arguments, first, last):
    {"; ".join(f"{name} = {form.format(f'arguments[{at}]')}" for at, (name, form) in enumerate(_ARGUMENTS))}
    for start in range(0, n_blocks, {GROUP}):
        taken = min({GROUP}, n_blocks - start)
        for source in range(n_sources):
            slot = sources[source, 1]
            count = sources[source, 2]
            for at in range(taken):
                row = blocks[start + at] if sources[source, 3] else units[start + at]
                if sources[source, 4]:
                    vectors = packed(sources[source, 0], count)
                    for entry in range(count):
                        slots[slot + entry, at] = vectors[row, entry]
                else:
                    numbers = shared(sources[source, 0], count)
                    for entry in range(count):
                        slots[slot + entry, at] = numbers[row, entry]
            for at in range(taken, {GROUP}):
                for entry in range(count):
                    slots[slot + entry, at] = 0.0
        unit = units[start]
        is_one_unit = unit == units[start + taken - 1]
        for row in range(n_stored + n_entries + n_by_unit):
            {_each("sum{at} = 0.0")}
            for term in range(ends[row], ends[row + 1]):
                left = factors[term, 0]
                right = factors[term, 1]
                {_each("sum{at} += multiply_no_nan(slots[left, {at}], slots[right, {at}])")}
            target = targets[row]
            if row < n_stored:
                {_each("slots[target, {at}] = sum{at}")}
            elif row < n_stored + n_entries:
                entries[target] += lane_sum({_each("sum{at}", " + ")})
            elif is_one_unit:
                by_unit[unit, target] += {_each("sum{at}", " + ")}
            else:
                {_each("by_unit[units[start + min({at}, taken - 1)], target] += sum{at}")}
        for entry in range(n_by_point):
            for at in range(taken):
                by_point[entry, start + at] = slots[point_slots[entry], at]
"""


def tape_routine() -> Compiled:
    return cached_kernel("tape", lambda: KernelSource(_SOURCE, []))
