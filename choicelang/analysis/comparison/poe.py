"""Poe's test of whether two fits give the same willingness to pay, or the same surplus."""

import numpy as np

from choicelang.analysis.comparison.pairs import NamedFit
from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.uncertainty.draws import figure_draws
from choicelang.frozen import frozen
from choicelang.runtime.results.records import Record
from choicelang.runtime.results.welfare import MoneyValue

DRAWS = 5_000


@frozen
class DrawnAmount:
    """`measure` is `mean`, or `median` where there is no mean."""

    measure: str
    estimate: float
    draws: Array


class PoeTest(Record):
    """`below` is the share of all pairs of draws in which the first model's is lower. `p` is two-sided."""

    amount: str
    models: tuple[str, str]
    measure: str
    estimates: tuple[float, float]
    below: float
    p: float


def amounts(entry: NamedFit, seed: int) -> dict[str, DrawnAmount]:
    """Draw each WTP and surplus of a fit, by its name in words."""
    figures = entry.fitted.result.figures
    found = {}
    policies = figures.get("scenarios", {}) | figures.get("states", {})
    surpluses = {name: policy["surplus"] for name, policy in policies.items() if "surplus" in policy}
    for kind, words, summaries in (("wtp", "WTP for", figures.get("wtp")), ("surplus", "surplus of", surpluses)):
        if summaries and entry.problem:
            for draws in figure_draws(entry.fitted, DRAWS, seed, [kind]).get(kind, ()):
                if (amount := _amount(summaries[draws.name], draws.to_numpy())) is not None:
                    found[f"{words} {draws.name}"] = amount
    return found


def _amount(summary: MoneyValue, draws: Array) -> DrawnAmount | None:
    """One that has no interval has no test either."""
    if summary.get("low") is None:
        return None
    measure, key = ("median", "median") if summary["estimate"] is None else ("mean", "estimate")
    return DrawnAmount(measure, summary[key], draws[~np.isnan(draws)])


def poe_test(name: str, models: tuple[str, str], first: DrawnAmount, second: DrawnAmount) -> PoeTest:
    below = share_below(first.draws, second.draws)
    return PoeTest(name, models, first.measure, (first.estimate, second.estimate), below, 2 * min(below, 1 - below))


def share_below(first: Array, second: Array) -> float:
    """The share of all pairs in which `first` is the lower, a tie counting half."""
    ordered = np.sort(first)
    below = np.searchsorted(ordered, second, "left") + np.searchsorted(ordered, second, "right")
    return float(below.sum() / (2 * len(first) * len(second)))
