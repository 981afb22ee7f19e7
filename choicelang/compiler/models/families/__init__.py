"""Families for `outcome` and `measure`. A module here lists its own in `FAMILIES`, and needs no change elsewhere."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np

from choicelang.compiler.graph.node import Array, Node
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.error_terms import ErrorTerm
from choicelang.compiler.models.plugins import discover
from choicelang.frozen import frozen

Evaluate = Callable[[Node], Array]  # a node's true value for each answer that is to be drawn


class BadAnswer(NamedTuple):
    """A kind of answer that a family cannot explain. `problem` continues "the answer `y` ..."."""

    where: Node
    problem: str
    fix: str = ""


class AnswerDistribution(ABC):
    """The distribution of one answer, given its family's arguments. An answer with levels is a position among them."""

    @abstractmethod
    def log_probability(self, answer: Node) -> Node:
        """The log-probability of a known answer, or its log-density."""

    def log_between(self, low: Node, high: Node) -> Node:
        """The log-probability of an interval. Only a family that `has_density` needs it."""
        raise NotImplementedError

    def mean(self) -> Node:
        """The expected answer. A family with levels needs none, since each level's probability is predicted."""
        raise NotImplementedError

    def sample(self, evaluate: Evaluate, random: "np.random.Generator") -> Array:
        """Draw answers. Where nobody is asked, the arguments evaluate to 1."""
        raise NotImplementedError

    def positive(self) -> Sequence[Node]:
        """What must start above zero, other than the arguments that are scales."""
        return ()

    def impossible(self, answer: Node) -> Sequence[BadAnswer]:
        """What to refuse among the answers because the arguments rule it out."""
        return ()

    def with_same_mean(self) -> "AnswerDistribution":
        """What to draw from where only the mean matters. It differs for a quasi-likelihood, which states no more."""
        return self


@frozen
class Response(AnswerDistribution):
    """An answer that is a view of `location + spread * error`, or of its exponential if `logged`."""

    error: ErrorTerm
    location: Node
    spread: Node
    cuts: tuple[Node, ...] = ()
    logged: bool = False

    def unobserved(self, evaluate: Evaluate, random: "np.random.Generator") -> Array:
        """Draw `location + spread * error`."""
        location = evaluate(self.location)
        return location + evaluate(self.spread) * self.error.sample(len(location), random)


@frozen
class Family(ABC):
    """A kind of answer. One with the slots `thresholds` and `levels` is ordered, and is given its `cuts`."""

    name: str
    description: str
    slots: tuple[Slot, ...]

    levels: ClassVar[tuple[str, ...]] = ()  # the possible answers, if the family itself fixes them
    has_density: ClassVar[bool] = False  # then it also explains an answer that lies `between` two ends
    predicts: ClassVar[bool] = True  # False if it knows only the probability of the answer given, which may be text
    is_count: ClassVar[bool] = False  # then its distribution is a `CountDistribution`, and a price gives a surplus
    is_quasi_likelihood: ClassVar[bool] = False  # then only its mean is taken to be right, so errors are robust

    @property
    def error_sd(self) -> float:
        """Of an ordered family, the standard deviation of its error term, from which thresholds take their starts."""
        return 1.0

    @abstractmethod
    def distribution(self, arguments: Mapping[str, Node], cuts: tuple[Node, ...]) -> AnswerDistribution: ...

    @abstractmethod
    def equations(self, interval: bool) -> Sequence[str]:
        """The probability of the answer y for `choice explain`, in the language and in terms of the slots' names."""

    def further_equations(self, given: Collection[str]) -> Sequence[str]:
        """Those that depend on which arguments are `given`."""
        return ()

    def bad_answers(self, name: str, answer: Node) -> Sequence[BadAnswer]:
        """What to refuse among the answers called `name`. Of an interval, this is given the upper end."""
        return ()

    def starts(self, answers: Array) -> Mapping[str, float]:
        """Where arguments that are left out start, by slot, given the answers or the ends of their intervals."""
        return {}

    def log_chance(self, levels: int) -> float | None:
        """An answer's log-probability under the null model, if there is one: all its levels equally likely."""
        return -math.log(levels) if levels else None

    def glossary(self) -> Sequence[str]:
        """Sentences that say what the symbols in `equations` mean."""
        return ()

    def normalisations(self, given: Collection[str]) -> Sequence[str]:
        """Sentences that say what identifies the parameters, when these arguments are `given`."""
        return ()


@cache
def all_families() -> dict[str, Family]:
    return discover(__name__, "FAMILIES")
