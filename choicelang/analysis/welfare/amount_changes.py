"""The amounts that a change to the data brings, and its compensating surplus in the units of the budget."""

from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from choicelang.analysis.evaluator.summaries import mean_ratios, quantiles
from choicelang.analysis.evaluator.vocabulary import Array, Context, Node, absolute, both, difference, less, where
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.amounts import EXTREME, AmountSimulation, amount_interval, described
from choicelang.analysis.prediction.forecasts import Forecast
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.uncertainty import FEW, Batched, drawn_figures, draws_in_fit, interval, is_uncertain, movement
from choicelang.analysis.uncertainty.ranges import Uncertainty, uncertainty
from choicelang.analysis.welfare.money_values import QUANTILES
from choicelang.runtime.results.welfare import AmountChange, MoneyValue, ScenarioFigures

DRAWS = 1000  # of the parameters
MOST_FROM_TAIL = 0.1  # the part of all gains and losses that extreme losses may be, for a mean to be given
ALL_TASTES = 1 - 1e-6  # a probability that is 1 but for rounding

NOT_ENOUGH = "no budget makes up for the change for some people, so the mean does not exist"
GOOD_REMOVED = (
    "a good is taken away, and some would need so much to make up for it that the mean does not exist; "
    "`--given-answers` values the loss for the people as they were seen"
)
FEW_DOMINATE = f"some would need over {EXTREME} budgets to make up for the change, and a mean would rest on those few"
OUTSIDE_CURVED = "the outside good's `alpha` changes, so utilities before and after have no common scale"
NO_OUTSIDE = "With no outside good, a change in a utility is valued against the goods whose utilities stay as they are."
BUDGET_UNITS = "It is in the units of the budget, for one task."
AT_ESTIMATES = "There is no interval, since tastes given people's answers are found only at the estimates."


class AmountScenario:
    """One block of amounts in a scenario, over the tasks that count in a prediction."""

    def __init__(self, prediction: Prediction, forecast: Forecast, context: Context) -> None:
        self._prediction, self._forecast = prediction, forecast
        self._simulation = AmountSimulation.of(prediction, forecast, context)
        self._weights = prediction.weights(forecast)
        self._result = prediction.fitted.result
        self._found: dict[tuple[bytes, int], tuple[Array, Array]] = {}
        block = self._simulation.block
        self._before, self._after = block.relative_situation(), block.relative_situation(context)

    @cached_property
    def _sizes(self) -> Array:
        """How much spending moves in each task."""
        before, after = self._simulation.by_task.amounts
        prices = self._forecast.known(self._after.arguments["price"], self._prediction.panel)
        return (np.abs(after - before) * prices).sum(axis=1)

    def _rough(self, thetas: Array, count: int = 0) -> tuple[Array, Array]:
        """Standard errors and Krinsky-Robb draws ask for the same slopes, which are kept."""
        if (key := (thetas.tobytes(), count)) not in self._found:
            self._found[key] = self._simulation.rough_means(self._weights, self._sizes, thetas, count)
        return self._found[key]

    @cached_property
    def _spreads(self) -> list[Uncertainty]:
        """The uncertainty of the amounts before, of those after, of their changes, and of the surplus."""

        def figures(thetas: Array) -> Array:
            amounts, surplus = self._rough(thetas)
            return np.hstack([amounts[:, 0], amounts[:, 1], amounts[:, 1] - amounts[:, 0], surplus])

        goods = len(self._forecast.keys)
        count = 3 * goods + len(self._means)
        whole = uncertainty(figures, self._result) if self._simulation.has_errors else Uncertainty.unknown(count)
        return [whole[slice(*ends),] for ends in pairwise([0, goods, 2 * goods, 3 * goods, count])]

    def amounts(self, with_totals: bool = False) -> dict[str, AmountChange]:
        """By good."""
        simulated, found = self._simulation.by_task, {}
        (old, new), (old_shares, new_shares) = (
            [self._prediction.averaged(self._forecast, state, self._weights).tolist() for state in values]
            for values in (simulated.amounts, simulated.consuming)
        )
        of_old, of_new, of_change, _ = self._spreads
        of_amount = partial(amount_interval, self._result)
        for at, key in enumerate(self._forecast.keys):
            predicted, se, low, high = described(of_new[at], new[at], of_amount)
            change, _, change_low, change_high = described(of_change[at], new[at] - old[at], self._result.interval)
            found[key] = AmountChange(
                predicted=predicted,
                base=described(of_old[at], old[at], of_amount)[0],
                change=change,
                share_consuming=new_shares[at],
                base_share_consuming=old_shares[at],
                se=se,
                low=low,
                high=high,
                change_low=change_low,
                change_high=change_high,
                total=predicted * float(self._weights.sum()) if with_totals else None,
            )
        return found

    @cached_property
    def _class_sums(self) -> tuple[Array, Array]:
        """Each class's weighted surplus and mass. Tasks of no weight may hold anything."""
        found, counted = self._simulation.by_task, self._weights > 0
        return self._weights[counted] @ found.surplus[counted], self._weights[counted] @ found.masses[counted]

    @property
    def _means(self) -> Array:
        """The mean surplus overall, and then in each class if there are several."""
        return mean_ratios(*(sums[None] for sums in self._class_sums))[0]

    def mean_surplus_at(self, thetas: Array) -> Array:
        """For each row of parameters. A sample of the tasks measures how far it moves from its precise value."""

        def surplus(count: int, rows: Array) -> Array:
            return self._rough(rows, count if count == FEW else 0)[1]

        return self._means + movement(surplus, self._result, thetas, costly=True)

    @cached_property
    def why_no_mean(self) -> str:
        """Why the surplus has no mean, if it has none."""
        found, counted = self._simulation.by_task, self._weights > 0
        if not np.isfinite(self._means[0]):
            return NOT_ENOUGH
        if not self._simulation.consumers.knows_amounts and self._loses_unbounded_good():
            return GOOD_REMOVED
        extreme = self._weights[counted] @ found.extreme[counted]
        whole = self._weights[counted] @ np.abs(found.surplus[counted]).sum(axis=1)
        return FEW_DOMINATE if extreme > MOST_FROM_TAIL * whole else ""

    def _loses_unbounded_good(self) -> bool:
        """Whether some task loses a good, and none that is left has an `alpha` above `sigma`.

        The lost good's weight against the others passes t with a probability of about t^(-1 / sigma), and it takes
        t^(1 / alpha) of another good to make up for it.
        """
        panel, before, after = self._prediction.panel, self._before, self._after
        lost = self._forecast.known(less(after.available, before.available), panel).any(axis=1) & (self._weights > 0)
        if not lost.any():
            return False
        evaluator = self._prediction.evaluator
        makes_up = both(after.available, less(after.arguments["sigma"], after.arguments["alpha"]))
        axes = (self._forecast.level, self._forecast.axis)
        if makes_up.known:
            chances = evaluator.known(makes_up, *axes)
        else:
            chances = evaluator.mean(makes_up, self._result.values, axes, self._simulation.contexts[1])
        return bool((chances.max(axis=1) < ALL_TASTES)[lost].any())

    def surplus(self) -> MoneyValue:
        """The budget in the scenario, less what would leave each consumer as well off as before."""
        if self.changes_outside_alpha:
            return MoneyValue(None, reason=OUTSIDE_CURVED)
        found, counted = self._simulation.by_task, self._weights > 0
        draws, masses = found.draws[counted], found.draw_masses[counted] * self._weights[counted, None]
        spread = dict(
            zip(map(str, QUANTILES), quantiles(draws, masses, np.array(QUANTILES) / 100).tolist(), strict=True)
        )
        notes = [BUDGET_UNITS]
        if self._simulation.block.outside_slot is None and self._changes_utilities():
            notes.append(NO_OUTSIDE)
        gaining = float(masses[draws > 0].sum() / masses.sum())
        if reason := self.why_no_mean:
            return MoneyValue(None, spread["50"], reason=reason, quantiles=spread, share_positive=gaining, notes=notes)
        if is_uncertain(self._result) and not self._simulation.has_errors:
            notes.append(AT_ESTIMATES)
        whole, *parts = self._mean_surpluses()
        if labels := self._prediction.evaluator.model.classes:
            shares = (self._class_sums[1] / self._class_sums[1].sum()).tolist()
            by_class = zip(labels, parts or [whole], shares, strict=True)
            whole = replace(whole, classes={label: replace(part, share=share) for label, part, share in by_class})
        return replace(whole, quantiles=spread, share_positive=gaining, notes=notes)

    def _mean_surpluses(self) -> list[MoneyValue]:
        """Overall and by class, with intervals from Krinsky-Robb draws or from the posterior."""
        result, found = self._result, []
        for at, figure in enumerate(self._means.tolist()):
            mean, se, low, high = described(self._spreads[-1][at], figure, result.interval)
            found.append(MoneyValue(mean, low=low, high=high, se=se))
        if result.posterior or not self._simulation.has_errors or (thetas := draws_in_fit(result, DRAWS)) is None:
            return found
        ends = map(interval, drawn_figures(self.mean_surplus_at, result, thetas).T)
        return [replace(one, low=end["low"], high=end["high"]) for one, end in zip(found, ends, strict=True)]

    @property
    def changes_outside_alpha(self) -> bool:
        slot = self._simulation.block.outside_slot
        alphas = (one.arguments["alpha"] for one in (self._before, self._after))
        return slot is not None and bool(self._differs(*alphas)[slot])

    def _changes_utilities(self) -> bool:
        return bool(self._differs(self._before.utility, self._after.utility).any())

    def _differs(self, before: Node, after: Node) -> np.ndarray:
        """For each slot, whether a quantity changes in any task that counts."""
        axes = (self._forecast.level, self._forecast.axis)
        if before is after:
            return np.zeros(axes[1].size, bool)
        evaluator, offered = self._prediction.evaluator, both(self._before.available, self._after.available)
        gap = where(offered, absolute(difference(after, before)), 0)
        gaps = evaluator.known(gap, *axes) if gap.known else evaluator.mean(gap, self._result.values, axes)
        return np.asarray((gaps[self._weights > 0] > 0).any(axis=0))


def with_amounts(
    found: ScenarioFigures, prediction: Prediction, context: Context, with_totals: bool = False
) -> ScenarioFigures:
    """Add the amounts and surplus of each block of amounts. A surplus that has no rival is the scenario's own."""
    counted = [forecast for forecast in prediction.amounts if prediction.weights(forecast).any()]
    scenarios = {forecast.name: AmountScenario(prediction, forecast, context) for forecast in counted}
    amounts = {key: change for one in scenarios.values() for key, change in one.amounts(with_totals).items()}
    surpluses = {name: one.surplus() for name, one in scenarios.items()}
    if len(prediction.amounts) == 1 and found.surplus is None:
        return replace(found, amounts=amounts, surplus=next(iter(surpluses.values()), None))
    return replace(found, amounts=amounts, surplus_by_block=surpluses)


def mean_surpluses(fitted: Fitted) -> dict[str, Batched]:
    """Those of the model's scenarios that have a mean, as functions of the parameters."""
    prediction = Prediction(fitted)
    found: dict[str, Batched] = {}
    is_alone = len(prediction.amounts) == 1 and "price" not in fitted.model.roles
    for name, statement in fitted.model.scenarios.items():
        for forecast in prediction.amounts if statement.keyword == "scenario" else ():
            scenario = AmountScenario(prediction, forecast, prediction.changed_by(statement)[0])
            if not (scenario.changes_outside_alpha or scenario.why_no_mean):
                found[name if is_alone else f"{name}, {forecast.name}"] = scenario.mean_surplus_at
    return found
