"""What a user may choose about a table or a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import field

from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.frozen import frozen

PARTS = ("estimates", "correlations", "wtp")
BRACKETS = ("se", "t", "p", "ci")
USUAL_STARS = (0.1, 0.05, 0.01)
MOST_STARS = 4
MOST_DIGITS = 10


@frozen
class RowSelection:
    """Which rows come first, which are left out, and labels that take the place of the model's."""

    order: Sequence[str] = ()
    drop: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)


@frozen
class TableOptions:
    """`stars` are the levels of p, from the one that earns one star. A None is chosen to suit the table."""

    selection: RowSelection = RowSelection()
    stars: Sequence[float] = ()
    brackets: str | None = None
    beside: bool = False
    digits: int | None = None

    def __post_init__(self) -> None:
        if self.brackets not in (None, *BRACKETS):
            fix = did_you_mean(str(self.brackets), BRACKETS, f"choose from {listed(BRACKETS)}")
            raise error("invalid-table", None, f"brackets cannot hold `{self.brackets}`", fix)
        if self.digits is not None and not (isinstance(self.digits, int) and 0 <= self.digits <= MOST_DIGITS):
            raise error("invalid-table", None, f"`digits` must be a whole number from 0 to {MOST_DIGITS}")
        levels = list(self.stars)
        are_levels = all(isinstance(level, float) and 0 < level < 1 for level in levels)
        if not are_levels or len(levels) > MOST_STARS or levels != sorted(set(levels), reverse=True):
            message = f"stars take up to {MOST_STARS} falling levels of p between 0 and 1"
            raise error("invalid-table", None, message, "write, for example, 0.05, 0.01, 0.001")


def names_listed(names: str | Sequence[str]) -> list[str]:
    """Names from a list, or from a text with commas between them. A comma inside brackets belongs to its name."""
    if not isinstance(names, str):
        return [str(name) for name in names]
    found, depth = [""], 0
    for char in names:
        depth += (char in "[{") - (char in "]}")
        if char == "," and not depth:
            found.append("")
        else:
            found[-1] += char
    return [name.strip() for name in found if name.strip()]
