"""Unroll and jam: a few steps of an outer loop share one pass through a long inner one.

A long dot product waits for each addition in turn, and a long update of a buffer waits for memory. Several dot products
side by side fill the processor, and several updates of one entry become a single one. LLVM does neither.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from choicelang.compiler.passes.loops import (
    Accumulate,
    Apply,
    Assign,
    Expression,
    ForLoop,
    IfThen,
    Repeat,
    Statement,
    Subscript,
    Variable,
    applied,
)

STEPS = 3  # taken together; the sums of more would not fit in the registers of AVX2
SHORT = 8  # the longest inner loop that is better left to LLVM, which keeps its values in registers
MOST_LINES = 10
_CHEAP = frozenset({"add", "negate", "multiply", "multiply_no_nan", "maximum", "where"})

Line = Assign | Accumulate


def jammed(statements: list[Statement]) -> list[Statement]:
    """The same computation, with each entry's terms added in the same order."""
    result: list[Statement] = []
    for statement in statements:
        if isinstance(statement, ForLoop) and (nest := _Nest.of(statement)):
            result += nest.jammed()
        elif isinstance(statement, ForLoop | Repeat | IfThen):
            result.append(replace(statement, body=jammed(statement.body)))
        else:
            result.append(statement)
    return result


class _Nest:
    """An `outer` loop of plain lines `before` and `after` an `inner` one, whose own lines are `within`."""

    def __init__(self, outer: ForLoop, inner: ForLoop) -> None:
        at = outer.body.index(inner)
        self.outer, self.inner = outer, inner
        self.before, self.within, self.after = map(_lines, (outer.body[:at], inner.body, outer.body[at + 1 :]))
        self.lines = [*self.before, *self.within, *self.after]
        self.private, seen = {outer.counter}, set[Expression]()  # the variables that each step begins anew
        for line in self.lines:
            seen.update(_parts(line.value))
            if isinstance(line, Assign) and isinstance(line.target, Variable) and line.target not in seen:
                self.private.add(line.target)
            seen.add(line.target)

    @classmethod
    def of(cls, outer: ForLoop) -> "_Nest | None":
        """None unless it is a small nest, which gains from jamming and allows it."""
        inner = next((statement for statement in outer.body if isinstance(statement, ForLoop)), None)
        if not inner or outer.count in (0, 1) or isinstance(inner.count, int) and inner.count <= SHORT:
            return None
        nest = cls(outer, inner)
        is_plain = len(nest.lines) == len(outer.body) - 1 + len(inner.body) <= MOST_LINES
        routines = {part.routine for line in nest.lines for part in _parts(line.value) if isinstance(part, Apply)}
        is_worth_it = is_plain and routines <= _CHEAP
        return nest if is_worth_it and nest._has_independent_steps() and nest._has_plain_inner_loop() else None

    def _has_plain_inner_loop(self) -> bool:
        """Whether it is equally long at all steps, and each of its lines reads only what the later ones leave alone."""
        if {_name(line.target) for line in self.lines} & set(map(_name, _parts(self.inner.count))):
            return False
        return self.outer.counter not in _parts(self.inner.count) and not any(
            _name(later.target) in map(_name, _parts(line.value))
            for at, line in enumerate(self.within)
            for later in self.within[at:]
        )

    def _has_independent_steps(self) -> bool:
        """Whether no step can tell that the lines of others now run between its own."""
        sections = self.before, self.within, self.after
        uses: dict[str, set[tuple[int, Expression]]] = defaultdict(set)
        for number, section in enumerate(sections):
            for part in (part for line in section for side in (line.target, line.value) for part in _parts(side)):
                uses[_name(part)].add((number, part))
        read_within = {_name(part) for line in self.within for part in _parts(line.value)}

        def is_safe(line: Line) -> bool:
            target = line.target
            numbers, forms = map(set, zip(*uses[_name(target)], strict=True))
            is_own_entry = isinstance(target, Subscript) and self.outer.counter in target.indexes and forms == {target}
            if target in self.private or is_own_entry:
                return True
            is_only_added_to = isinstance(line, Accumulate) and forms == {target} and _name(target) not in read_within
            is_by_inner = isinstance(target, Subscript) and self.inner.counter in target.indexes
            return len(numbers) == 1 and (numbers != {1} or is_only_added_to and is_by_inner)

        return all(map(is_safe, self.lines))

    def jammed(self) -> list[Statement]:
        """A loop that takes several steps at a time, and then one for any that are left."""
        counter, count = self.outer.counter, self.outer.count
        steps = min(count, STEPS) if isinstance(count, int) else STEPS
        copies: list[dict[Expression, Expression]] = []
        for step in range(steps):
            renamed = self.private if step < steps - 1 else ()  # what follows the loop may read the last step's
            own: dict[Expression, Expression] = {one: Variable(f"{one.name}_{step}") for one in renamed}
            copies.append(own | {counter: applied("add", counter, step)})
        before, within, after = (
            [_renamed_line(line, names) for names in copies for line in section]
            for section in (self.before, self.within, self.after)
        )
        whole = count - count % steps if isinstance(count, int) else applied("round_down", count, steps)
        body: list[Statement] = [*before, replace(self.inner, body=_with_one_update_each(within)), *after]
        return [ForLoop(counter, whole, body, step=steps), *[replace(self.outer, start=whole)] * (whole != count)]


def _with_one_update_each(lines: list[Line]) -> list[Statement]:
    """All that is added to one entry of a buffer is added at the end, so that the entry is stored only once."""
    terms: dict[Subscript, list[Expression]] = defaultdict(list)
    others: list[Statement] = []
    read = {_name(part) for line in lines for part in _parts(line.value)}
    for line in lines:
        target = line.target
        if isinstance(line, Accumulate) and isinstance(target, Subscript) and target.array not in read:
            terms[target].append(line.value)
        else:
            others.append(line)
    return others + [Assign(entry, applied("add", entry, *values)) for entry, values in terms.items()]


def _lines(statements: list[Statement]) -> list[Line]:
    """The plain ones. An index that differs between lanes may meet any other."""
    lines = (statement for statement in statements if isinstance(statement, Line))
    return [line for line in lines if not (isinstance(line.target, Subscript) and line.target.by_lane)]


def _parts(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Apply | Subscript):
        for part in expression.args if isinstance(expression, Apply) else expression.indexes:
            yield from _parts(part)


def _name(expression: Expression) -> str:
    """Of a variable or an array. Other expressions have none."""
    return expression.array if isinstance(expression, Subscript) else getattr(expression, "name", "")


def _renamed_line(line: Line, names: Mapping[Expression, Expression]) -> Line:
    target = _renamed(line.target, names)
    assert isinstance(target, Variable | Subscript)
    return type(line)(target, _renamed(line.value, names))


def _renamed(expression: Expression, names: Mapping[Expression, Expression]) -> Expression:
    match expression:
        case Variable():
            return names.get(expression, expression)
        case Subscript(indexes=indexes):
            return replace(expression, indexes=tuple(_renamed(index, names) for index in indexes))
        case Apply(routine, args):
            return applied(routine, *(_renamed(arg, names) for arg in args))
    return expression
