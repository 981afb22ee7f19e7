"""Consumer surplus in a travel-cost study: the area under a demand for trips whose log is linear in the price."""

from dataclasses import replace

from choicelang.analysis.evaluator.vocabulary import (
    MARK,
    ONE,
    TASK,
    ZERO,
    Answer,
    Context,
    CountDistribution,
    Node,
    Program,
    nodes,
    tangent,
)
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty import draws_in_fit
from choicelang.analysis.welfare.money_values import MoneyMeasure, UtilityGain
from choicelang.analysis.welfare.prices import priced_context
from choicelang.frozen import frozen
from choicelang.runtime.results.welfare import MoneyValue

NOT_LINEAR = "the index is not linear in the price, so the surplus per trip is not minus one over its slope"
PRICED_ZEROS = "the price also changes `zero`, so the surplus per trip is not minus one over its slope in the index"
RISING = "trips do not fall as the price rises, for {:.0%} of people, so the area under their demand has no end"
MOST_RISING = 0.5  # of people whose taste is random; fewer are a tail, and leave a median


@frozen
class TripDemand:
    """A count's distribution in a `priced_context`, and the `slope` of its index in the price."""

    answer: Answer
    distribution: CountDistribution
    slope: Node

    @classmethod
    def of(cls, answer: Answer, context: Context) -> "TripDemand":
        distribution = answer.response(context, _counted(answer))
        assert isinstance(distribution, CountDistribution)
        return cls(answer, distribution, tangent(distribution.index, dict.fromkeys(_prices(distribution.index), ONE)))

    @property
    def refusal(self) -> str:
        """Why the area is not the trips over minus the slope, if it is not."""
        return NOT_LINEAR if _prices(self.slope) else PRICED_ZEROS if _prices(self.distribution.zero) else ""

    @property
    def per_trip(self) -> UtilityGain:
        return UtilityGain(ONE, self.slope, _counted(self.answer))

    def gain_over(self, before: "TripDemand") -> UtilityGain:
        """The area under this demand less that under another, in trips."""
        trips = before.distribution.demand()
        trips = trips if self.slope is before.slope else trips * self.slope / before.slope
        return replace(self.per_trip, utility=self.distribution.demand() - trips)

    def why_unbounded(self, fitted: Fitted) -> str:
        """Why the area has no end at the estimates, if it has none."""
        measure = MoneyMeasure(fitted, [self.per_trip])
        values, masses = measure.distribution
        rising = masses[~(values > 0)].sum() / masses.sum()
        return RISING.format(rising) if rising > (MOST_RISING if measure.reason else 0) else ""


def priced_counts(program: Program) -> list[TripDemand]:
    """The counts whose index changes with the price."""
    counts = [answer for answer in program.answers if answer.level is TASK and answer.family.is_count]
    demands = [TripDemand.of(answer, priced_context(program)) for answer in counts]
    return [demand for demand in demands if demand.slope is not ZERO]


def figures(fitted: Fitted) -> dict[str, dict[str, MoneyValue]]:
    found = {demand.answer.name: _per_trip(fitted, demand) for demand in priced_counts(fitted.population.program)}
    return {"surplus_per_trip": found} if found else {}


def _per_trip(fitted: Fitted, demand: TripDemand) -> MoneyValue:
    if reason := demand.refusal or demand.why_unbounded(fitted):
        return MoneyValue(None, reason=reason)
    return MoneyMeasure(fitted, [demand.per_trip]).summary(draws_in_fit(fitted.result))


def _counted(answer: Answer) -> Node:
    """The tasks that were answered, or in new data without answers all that are asked."""
    return answer.answered if answer.expressions.data.fitting else answer.asked


def _prices(root: Node) -> list[Node]:
    return [node for node in nodes(root, enter=lambda node: node.detail != MARK) if node.detail == MARK]
