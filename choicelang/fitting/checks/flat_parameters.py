"""A flat direction, and what the rules that word it ask about it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from choicelang.compiler.graph.node import Node
from choicelang.compiler.lowering.registry import ParameterFamily
from choicelang.dsl import syntax
from choicelang.dsl.definitions import meanings, names_in
from choicelang.dsl.diagnostics import listed
from choicelang.fitting.checks.null_space import FlatDirection
from choicelang.fitting.checks.usage import family_of

SMALL_STEP = 1e-4  # along the direction, in natural units
REAL_CHANGE = 1e-10  # relative: more than rounding


class FlatParameters:
    """The parameters of a flat direction. `items` holds them by number, and `headline` begins their message."""

    def __init__(self, flat: FlatDirection) -> None:
        self.flat, self.program = flat, flat.matrix.subsample.program
        self.model = self.program.model
        self.items = {at: self.program.parameters.items[at] for at in flat.members}
        self.names = listed(item.name for item in self.items.values())
        self.last = self.items[flat.members[-1]]
        self.alone = flat.alone
        self.headline = f"{self.names} {'is' if len(self.items) == 1 else 'are'} not identified"

    @cached_property
    def families(self) -> dict[int, ParameterFamily]:
        return {at: family_of(self.program, at) for at in self.items}

    def moves(self, node: Node) -> bool:
        """Whether a node changes along the direction, although the likelihood does not."""
        subsample, theta = self.flat.matrix.subsample, self.flat.matrix.theta
        before, after = (subsample.values(node, theta + length * self.flat.step) for length in (0, SMALL_STEP))
        return bool((np.abs(after - before) > REAL_CHANGE * (1 + np.abs(before))).any())

    @cached_property
    def shifts_utilities(self) -> bool:
        return any(self.moves(block.situation().utility) for block in self.program.blocks)

    def within(self, owner: str, *parts: syntax.Syntax) -> list[int]:
        """The members that `owner` estimates, or that `parts` name."""
        names = names_in(self.model, parts)
        return [
            at
            for at, family in self.families.items()
            if family.pattern.name.startswith(f"{owner}.")
            or any(meanings(n.text, [family.pattern.name]) for n in names)
        ]

    def whole(self, wanted: Callable[[str], bool]) -> tuple[ParameterFamily, str, str] | None:
        """A family with members for several labels of an index that has no base; that index, and its first label."""
        for family in reversed(self.families.values()):
            keys = [key for key, entry in family.entries.items() if any(entry is i for i in self.items.values())]
            for at, index in enumerate(family.indexes):
                if wanted(index.name) and index.base is None and len({key[at] for key in keys}) > 1:
                    return family, index.name, index.labels[keys[0][at]]
        return None
