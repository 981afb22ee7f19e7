"""Ordered GEV: a cross-nested logit with a nest for each window of neighbours."""

from dataclasses import replace

from choicelang.compiler.graph.node import ONE, constant
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.parameters import Role
from choicelang.compiler.models.rules import Rule, logit
from choicelang.compiler.models.situation import Nest, Situation


def windows(situation: Situation) -> Nest:
    """Nest the alternatives in overlapping windows of neighbours.

    They overhang both ends, so that every alternative is in equally many.
    """
    everyone, width = situation.alternatives.everyone, int(situation.arguments["width"].detail)
    share, dissimilarity = constant(1 / (width + 1)), situation.arguments["lambda"]
    if situation.groups:
        return Nest("", (Nest("", (), (), dissimilarity, groups=replace(situation.groups, width=width)),), (ONE,))
    groups = [everyone[max(0, last - width) : last + 1] for last in range(len(everyone) + width)]
    nests = tuple(Nest("", members, (share,) * len(members), dissimilarity) for members in groups)
    return Nest("", nests, (ONE,) * len(nests))


RULES = [
    Rule(
        "ogev",
        "ordered GEV",
        logit.log_probability,
        logit.inclusive_value,
        (Slot("lambda", Role.SCALE), Slot("width", default=1, counts=True), Slot("by", default=0, groups=True)),
        nesting="normalised",
        own_nests=windows,
        formulas=(
            "S[m] = sum(m - width <= j and j <= m, exp(V[j] / lambda) / (width + 1))",
            "P[i] = sum(i <= m and m <= i + width, exp(V[i] / lambda) / (width + 1) / S[m] * S[m]^lambda)"
            " / sum(m, S[m]^lambda)",
        ),
    )
]
