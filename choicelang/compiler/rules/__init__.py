"""Choice rules. A module here lists its own in `RULES`; fitting, prediction and simulation then work with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from choicelang.compiler.arguments import Slot
from choicelang.compiler.graph import Node
from choicelang.compiler.plugins import discover
from choicelang.compiler.situation import Situation


@dataclass(frozen=True)
class Rule:
    """`log_probability` takes the slots that were picked, in order, and must also work for only the first few.

    `inclusive_value` is the expected maximum utility up to a constant, if the rule has one.
    """

    name: str
    description: str
    log_probability: Callable[[Situation, Sequence[Node]], Node]
    inclusive_value: Callable[[Situation], Node] | None = None
    slots: tuple[Slot, ...] = ()
    formulas: tuple[str, ...] = ()  # for `choice explain`, in the language, with `sum(index, term)` and `prod`
    nested_formulas: tuple[str, ...] = ()


@cache
def all_rules() -> dict[str, Rule]:
    return discover(__name__, "RULES")
