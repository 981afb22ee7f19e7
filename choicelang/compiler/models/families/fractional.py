"""A share between 0 and 1, by the quasi-likelihood of Papke and Wooldridge."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from choicelang.compiler.graph.algebra import barrier, less, log_logistic, logistic
from choicelang.compiler.graph.node import ONE, Array, Node, constant
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.families import AnswerDistribution, BadAnswer, Evaluate, Family
from choicelang.frozen import frozen

SIMULATED_TRIALS = 100  # of which a share is drawn, where the model says only what its mean is


@frozen
class ShareDistribution(AnswerDistribution):
    """The share of successes in some `trials`. Its log-probability leaves out the number of their orders."""

    index: Node
    trials: Node

    def log_probability(self, answer: Node) -> Node:
        index = barrier(self.index)
        return self.trials * (log_logistic(index) - (1 - answer) * index)

    def mean(self) -> Node:
        return logistic(self.index)

    def sample(self, evaluate: Evaluate, random: "np.random.Generator") -> Array:
        trials = evaluate(self.trials).round().clip(1)
        return random.binomial(trials.astype(np.int64), evaluate(self.mean())) / trials

    def with_same_mean(self) -> "ShareDistribution":
        return replace(self, trials=constant(SIMULATED_TRIALS)) if self.trials is ONE else self


class FractionalFamily(Family):
    is_quasi_likelihood = True

    def distribution(self, arguments: Mapping[str, Node], cuts: tuple[Node, ...]) -> ShareDistribution:
        return ShareDistribution(arguments["index"], arguments["trials"])

    def bad_answers(self, name: str, answer: Node) -> Sequence[BadAnswer]:
        problem = "is not a share between 0 and 1"
        return [
            BadAnswer(less(answer, 0), problem, "declare codes for no answer with `missing`"),
            BadAnswer(less(1, answer), problem, f"if it is a percentage, add `let {name} = {name} / 100`"),
        ]

    def equations(self, interval: bool) -> Sequence[str]:
        return ["m = logistic(index)", "Pr(y) = (m ^ y * (1 - m) ^ (1 - y)) ^ trials"]

    def glossary(self) -> Sequence[str]:
        return ["m is the mean share, and Pr(y) is a quasi-likelihood, which stands in for a probability."]


FAMILIES = [
    FractionalFamily("fractional_logit", "fractional logit", (Slot("index"), Slot("trials", default=1, domain="size")))
]
