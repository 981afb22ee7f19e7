"""The arguments of functions, distributions, rules and families: positional or named, everywhere."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

from choicelang.compiler.models.parameters import Role
from choicelang.dsl import syntax
from choicelang.dsl.arguments import bind_names
from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.frozen import frozen

Entry = TypeVar("Entry")


@frozen
class Slot:
    """An argument. Left out, it takes its `default`; with none, it is estimated, unless it is `required`."""

    name: str
    role: Role = Role.COEFFICIENT
    default: float | None = None
    required: bool = False
    per_alternative: bool = False  # if estimated, there is one for each alternative, the first fixed
    counts: bool = False  # a plain whole number, from 1 to one less than the number of alternatives
    groups: bool = False  # data that sort the alternatives into ordered groups, which the situation holds
    # Of a family's argument. A switch is data that are 0 or 1, and a size is data that are positive.
    domain: Literal["any", "probability", "switch", "size"] = "any"

    @property
    def start(self) -> float:
        return 1.0 if self.role in (Role.SCALE, Role.DISPERSION) else 0.0

    @property
    def low(self) -> float:
        return 0.0 if self.role in (Role.SCALE, Role.SPREAD, Role.DISPERSION) else -math.inf


def find(word: syntax.Word, known: Mapping[str, Entry], kind: str, also: Sequence[str] = ()) -> Entry:
    if word.text not in known:
        fix = did_you_mean(word.text, [*known, *also], f"choose from {listed([*known, *also], most=20)}")
        raise error("unknown-function", word.span, f"`{word.text}` is not a {kind}", fix)
    return known[word.text]


def bind(call: syntax.Call, slots: Sequence[Slot]) -> dict[str, syntax.Expression]:
    """The arguments that were given, by name."""
    return bind_names(call, [slot.name for slot in slots], [slot.name for slot in slots if slot.required])
