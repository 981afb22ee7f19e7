"""Yes/no and ordered answers."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from choicelang.compiler.graph.algebra import FAR, equal, negation, where
from choicelang.compiler.graph.node import ONE, ZERO, Array, Node, add, constant
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.error_terms import LOGISTIC, NORMAL, ErrorTerm
from choicelang.compiler.models.families import BadAnswer, Evaluate, Family, Response
from choicelang.compiler.models.parameters import Role
from choicelang.frozen import frozen


class OrderedResponse(Response):
    """The answer is the number of `cuts` that the unobserved value exceeds."""

    def log_probability(self, answer: Node) -> Node:
        if len(self.cuts) == 1:  # the error terms are symmetric
            return self.error.log_below((1 - 2 * answer) * (self.cuts[0] - self.location) / self.spread)
        ends = [constant(-FAR), *self.cuts, constant(FAR)]
        low, high = (
            add(*(where(equal(answer, at), end, 0) for at, end in enumerate(side))) for side in (ends[:-1], ends[1:])
        )
        return self.error.log_interval(low, high, self.location, self.spread)

    def sample(self, evaluate: Evaluate, random: "np.random.Generator") -> Array:
        unobserved = self.unobserved(evaluate, random)
        return np.sum([evaluate(cut) < unobserved for cut in self.cuts], axis=0, dtype=float)


@frozen
class ThresholdFamily(Family):
    error: ErrorTerm

    @property
    def error_sd(self) -> float:
        return self.error.sd

    def glossary(self) -> Sequence[str]:
        return [f"F is the standard {self.error.name} distribution function."]

    def normalisations(self, given: Collection[str]) -> Sequence[str]:
        if "sigma" in given:
            return []
        return [f"In {self.description}, the error is standard {self.error.name}, which sets the scale."]


class BinaryFamily(ThresholdFamily):
    levels = ("0", "1")

    def distribution(self, arguments: Mapping[str, Node], cuts: tuple[Node, ...]) -> OrderedResponse:
        return OrderedResponse(self.error, arguments["index"], ONE, (ZERO,))

    def bad_answers(self, name: str, answer: Node) -> Sequence[BadAnswer]:
        fix = f"recode it, as in `let yes = {name} == 2`, or declare codes for no answer with `missing`"
        return [BadAnswer(negation(equal(answer, 0) + equal(answer, 1)), "is not 0 or 1, no or yes", fix)]

    def equations(self, interval: bool) -> Sequence[str]:
        return ["Pr(y == 1) = F(index)"]


class OrderedFamily(ThresholdFamily):
    def distribution(self, arguments: Mapping[str, Node], cuts: tuple[Node, ...]) -> OrderedResponse:
        return OrderedResponse(self.error, arguments["index"], arguments["sigma"], cuts)

    def equations(self, interval: bool) -> Sequence[str]:
        return ["Pr(y <= k) = F((thresholds[k] - index) / sigma)"]

    def glossary(self) -> Sequence[str]:
        return [*super().glossary(), "Its levels k count from the lowest."]

    def normalisations(self, given: Collection[str]) -> Sequence[str]:
        return [
            *super().normalisations(given),
            "Thresholds stay in order, and take the place of a constant in the index.",
        ]


ORDERED_SLOTS = (Slot("index"), Slot("thresholds"), Slot("sigma", Role.SCALE, default=1), Slot("levels"))

FAMILIES = [
    BinaryFamily("logit", "binary logit", (Slot("index"),), LOGISTIC),
    BinaryFamily("probit", "binary probit", (Slot("index"),), NORMAL),
    OrderedFamily("ordered_logit", "ordered logit", ORDERED_SLOTS, LOGISTIC),
    OrderedFamily("ordered_probit", "ordered probit", ORDERED_SLOTS, NORMAL),
]
