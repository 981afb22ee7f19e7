"""A likelihood that the user writes."""

from collections.abc import Mapping, Sequence

from choicelang.compiler.graph.algebra import log
from choicelang.compiler.graph.node import Node
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.families import AnswerDistribution, Family
from choicelang.frozen import frozen


@frozen
class OwnProbability(AnswerDistribution):
    """The user's formula reads the answer itself."""

    probability: Node

    def log_probability(self, answer: Node) -> Node:
        return log(self.probability)

    def positive(self) -> Sequence[Node]:
        return [self.probability]


class OwnFamily(Family):
    predicts = False

    def distribution(self, arguments: Mapping[str, Node], cuts: tuple[Node, ...]) -> OwnProbability:
        return OwnProbability(arguments["probability"])

    def equations(self, interval: bool) -> Sequence[str]:
        return ["Pr(y) = probability"]


FAMILIES = [OwnFamily("likelihood", "the model's own formula", (Slot("probability", required=True),))]
