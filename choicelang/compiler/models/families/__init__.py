"""Families for `outcome` and `measure`. A module here lists its own in `FAMILIES`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from choicelang.compiler.graph.node import ONE, Node
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.error_terms import ErrorTerm
from choicelang.compiler.models.plugins import discover


@dataclass(frozen=True)
class Response:
    """An answer is a view of `location + spread * error`, or of its exponential if `logged`.

    With `cuts`, the answer is the number of them that this value exceeds; without, it is the value itself.
    """

    error: ErrorTerm
    location: Node
    spread: Node
    cuts: tuple[Node, ...] = ()
    logged: bool = False


@dataclass(frozen=True)
class Family:
    """`response` gives the answer's distribution, or the user's own probability of it."""

    name: str
    description: str
    kind: Literal["binary", "ordered", "continuous", "own"]
    slots: tuple[Slot, ...]
    response: Callable[[Mapping[str, Node], tuple[Node, ...]], Response | Node] = field(repr=False)

    @property
    def blank(self) -> Response | Node:
        """The response's form, before its arguments are known."""
        return self.response({slot.name: ONE for slot in self.slots}, ())


@cache
def all_families() -> dict[str, Family]:
    return discover(__name__, "FAMILIES")
