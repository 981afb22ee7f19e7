"""Choice rules. A module here lists its own in `RULES`; fitting, prediction and simulation then work with them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

from choicelang.compiler.graph.node import Node
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.plugins import discover
from choicelang.compiler.models.situation import Nest, Situation
from choicelang.frozen import frozen


@frozen
class Rule:
    """`log_probability` takes the slots that were picked, in order, and must also work for only the first few.

    A rule whose `answer` is amounts takes, in place of picks, one node with the amount in each slot.

    `inclusive_value` is the expected maximum utility up to a constant, if the rule has one, and `caveat` is what a
    reader of a surplus should know about it. `nesting` is the convention for lambda, if the rule has any. Its nests
    come from `nest` lines, unless it makes its `own_nests`.
    """

    name: str
    description: str
    log_probability: Callable[[Situation, Sequence[Node]], Node]
    inclusive_value: Callable[[Situation], Node] | None = None
    slots: tuple[Slot, ...] = ()
    caveat: str = ""
    answer: Literal["choice", "pair", "ranking", "amounts"] = "choice"
    nesting: Literal["normalised", "non-normalised"] | None = None
    own_nests: Callable[[Situation], Nest] | None = None
    normal_errors: bool = False  # then their covariance is estimated, and the situation holds it
    formulas: tuple[str, ...] = ()  # for `choice explain`, in the language with `sum`, `prod` and `integral`


@cache
def all_rules() -> dict[str, Rule]:
    return discover(__name__, "RULES")
