"""The `nest` lines of a block: their shape, what they estimate, and the tree that a rule is given."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from graphlib import CycleError, TopologicalSorter

from choicelang.compiler.graph.algebra import absolute, both, less
from choicelang.compiler.graph.node import ONE, Node, add
from choicelang.compiler.lowering.alternatives import label_position, refuse_repeats
from choicelang.compiler.lowering.dataset import first_where
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.lowering.groups import unordered_groups
from choicelang.compiler.lowering.ranges import Fraction, at_values, require_fraction, require_positive
from choicelang.compiler.lowering.registry import entry_name
from choicelang.compiler.models.arguments import Slot, bind
from choicelang.compiler.models.parameters import Parameter, Role
from choicelang.compiler.models.situation import Alternatives, Nest
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.dsl.labels import label_text
from choicelang.frozen import frozen

LAMBDA = Slot("lambda", Role.SCALE)
CROSSED_START = 0.6  # with lambdas of 1 the shares have no effect, and a search would fling them to their bounds
MOST_DEPTH = 20
MOST_PATHS = 100_000  # from the root to an alternative

PerTask = Callable[[syntax.Expression, str], Node]  # an expression, and what to call it if it varies within a task

NUDGE = 0.01  # how far parameters are moved, to see that shares add up away from the start too
SHARE_ROUNDING = 1e-9


@frozen
class Branch:
    """A nest as it was written. A share is the text of an expression, or empty if the member has no other nest."""

    name: str
    members: tuple["Branch | str", ...]
    shares: tuple[str, ...]


class Nests:
    """The `nest` lines of a block. Making this declares the lambdas and shares that were left out."""

    def __init__(self, expressions: Expressions, lines: Sequence[syntax.NestLine], alternatives: Alternatives) -> None:
        self.expressions, self.alternatives = expressions, alternatives
        refuse_repeats([line.head.function for line in lines], "the nest")
        self.per = next((line for line in lines if line.per), None)
        if self.per and len(lines) > 1:
            message = "`nest ... per` puts every alternative in a nest, so a block can have no other `nest` line"
            fix = "to cross two groupings, write one expression for both; for nests within nests, list their members"
            raise error("bad-groups", next(line for line in lines if line is not self.per).span, message, fix)
        self.lines = {label_text(line.head.function.text): line for line in lines}
        self.members = {name: [label_text(m.label.text) for m in line.members] for name, line in self.lines.items()}
        self.parents: dict[str, dict[str, syntax.Member]] = {name: {} for name in (*alternatives.labels, *self.lines)}
        for name, line in self.lines.items():
            if name in alternatives.labels:
                message = f"`{name}` names both a nest and an alternative"
                raise error("repeated", line.head.function.span, message, "give the nest another name")
            refuse_repeats([member.label for member in line.members], "in this nest,")
            for label, member in zip(self.members[name], line.members, strict=True):
                if label not in self.parents:
                    label_position(alternatives, member.label, tuple(self.lines))
                self.parents[label][name] = member
        for name, line in self.lines.items():
            if not bind(line.head, [LAMBDA]):
                crossed = any(len(self.parents[label]) > 1 for label in self.members[name])
                default = CROSSED_START if crossed else None
                expressions.registry.left_out(name, LAMBDA, line.head.function.span, default=default)
        self.top = [label for label, parents in self.parents.items() if not parents]
        self._check_shape()
        self.estimated = {label: self._declare_shares(label) for label in self.parents}

    def _check_shape(self) -> None:
        depths, paths = dict.fromkeys(self.parents, 0), Counter(self.top)
        try:
            for label in TopologicalSorter(self.parents).static_order():
                for parent, member in self.parents[label].items():
                    depths[label] = max(depths[label], depths[parent] + 1)
                    paths[label] += paths[parent]
                    if depths[label] > MOST_DEPTH or paths.total() > MOST_PATHS:
                        message = f"nests may be {MOST_DEPTH} deep, with {MOST_PATHS:,} paths in all, and this is more"
                        raise error("too-many-nests", member.span, message)
        except CycleError as cycle:
            ring = cycle.args[1]
            message = f"the nest `{ring[0]}` contains itself: {' holds '.join(f'`{name}`' for name in ring)}"
            raise error("cycle", self.lines[ring[0]].head.span, message, "take one of them out of the other") from None

    def _declare_shares(self, label: str) -> dict[str, str]:
        """By nest, the parameters for the shares that were left out. The last of those is what remains."""
        unstated = [(nest, member) for nest, member in self.parents[label].items() if not member.share]
        names = {nest: entry_name(f"{nest}.share", [label]) for nest, _ in unstated[:-1]}
        for nest, member in unstated[:-1]:
            self.expressions.registry.declare(Parameter(names[nest], member.span, None, 1 / len(unstated), 0, 1))
        return names

    @property
    def fractions(self) -> list[Fraction]:
        """The shares that are written out."""
        return [
            Fraction(member.share, "a share", 1 / len(parents))
            for parents in self.parents.values()
            for member in parents.values()
            if member.share
        ]

    def outline(self, name: str) -> Branch:
        """The tree as it was written, for reports."""

        def share(label: str, nest: str) -> str:
            written = {parent: m.share.span.text for parent, m in self.parents[label].items() if m.share}
            rest = " - ".join(["1", *(f"({text})" if " " in text else text for text in written.values())])
            fractions = self.estimated[label]
            fraction = fractions.get(nest) or " - ".join(["1", *fractions.values()])
            if nest in written or len(self.parents[label]) == 1:
                return written.get(nest, "")
            return f"({rest}) * ({fraction})" if written and fractions else rest if written else fraction

        @cache
        def branch(label: str) -> Branch | str:
            if label not in self.lines:
                return label
            members = self.members[label]
            return Branch(label, tuple(map(branch, members)), tuple(share(member, label) for member in members))

        return Branch(name, tuple(map(branch, self.top)), ("",) * len(self.top))

    def root(
        self, per_task: PerTask, utilities: Mapping[str, Node], asked: Node, available: Node, context: Context
    ) -> Nest:
        """The tree as a rule is given it, with a node for each lambda, share and utility."""
        shares = {label: self._shares(label, per_task, asked, context) for label in self.parents}
        places = {label: at for at, label in enumerate(self.alternatives.labels)}

        @cache
        def member(label: str) -> Nest | int:
            if label in places:
                return places[label]
            head, members = self.lines[label].head, self.members[label]
            written = bind(head, [LAMBDA]).get("lambda") or syntax.Name(head.function.span, f"{label}.lambda")
            dissimilarity = per_task(written, f"the lambda of `{label}`")
            require_positive(self.expressions, dissimilarity, written.span, asked, "a lambda")
            portions = tuple(shares[inner][label] for inner in members)
            return Nest(label, tuple(map(member, members)), portions, dissimilarity, utilities[label])

        if self.per and self.per.per:
            nest = member(next(iter(self.lines)))
            assert isinstance(nest, Nest)
            groups = unordered_groups(self.expressions, self.per.per, both(asked, available), context)
            return Nest("", (replace(nest, groups=groups),), (ONE,))
        return Nest("", tuple(map(member, self.top)), (ONE,) * len(self.top))

    def _shares(self, label: str, per_task: PerTask, asked: Node, context: Context) -> dict[str, Node]:
        """A member's share in each of its nests. Those left out divide what the written ones leave."""
        expressions, parents, names = self.expressions, self.parents[label], self.estimated[label]
        shares = {}
        for nest, member in parents.items():
            if member.share:
                shares[nest] = per_task(member.share, f"the share of `{label}`")
                require_fraction(expressions, shares[nest], member.share.span, asked, "a share")
        rest, complete = 1 - add(*shares.values()), len(shares) == len(parents)
        if shares:
            self._check_sum(label, absolute(rest) if complete else -rest, asked, complete)
        fractions = {nest: expressions.parameter(name, parents[nest].span, context) for nest, name in names.items()}
        last = 1 - add(*fractions.values())
        return {nest: shares.get(nest) or rest * fractions.get(nest, last) for nest in parents}

    def _check_sum(self, label: str, excess: Node, asked: Node, complete: bool) -> None:
        """Refuse shares that exceed 1 or, if all are written, miss it. Nearby parameter values are tried too."""
        data, items = self.expressions.data, self.expressions.registry.entries()
        for nudge in (0, NUDGE)[: 1 + complete]:
            values = [item.value + nudge * (not item.fixed) / (1 + at) ** 0.5 for at, item in enumerate(items)]
            if (
                first_where(data, both(asked, less(SHARE_ROUNDING, at_values(self.expressions, excess, values))))
                is not None
            ):
                *_, span = (member.share.span for member in self.parents[label].values() if member.share)
                message = f"the shares of `{label}` {'do not always sum to' if complete else 'sum to more than'} 1"
                raise error("shares-sum", span, message, "leave one share out, and it takes what remains")
