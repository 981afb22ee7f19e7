"""A fit's figures at other values of its parameters, whether drawn or bootstrapped."""

from collections.abc import Container

import numpy as np
import polars as pl

from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty import drawn_figures, krinsky_robb
from choicelang.analysis.welfare.derived import Derived
from choicelang.analysis.welfare.scenarios import surpluses
from choicelang.analysis.welfare.wtp import wtp_measures
from choicelang.frozen import frozen

KINDS = ("derived", "wtp", "surplus")


@frozen
class DrawnFigure:
    """A figure at the estimates, and at each of many other sets of parameters."""

    centre: float
    draws: Array
    is_median: bool = False


def figures_at(fitted: Fitted, thetas: Array, kinds: Container[str] = KINDS) -> dict[str, dict[str, DrawnFigure]]:
    """The `parameters`, and those of the `kinds` that the model has. What a limit leaves open has NaN for draws."""
    model, values = fitted.model, fitted.result.values
    undetermined = [bool(found.undetermined) for found in fitted.result.parameters.values()]
    own = map(DrawnFigure, values, np.where(undetermined, np.nan, fitted.result.with_implied(thetas)).T)
    found = {"parameters": dict(zip(fitted.result.parameters, own, strict=True))}
    if model.derived and "derived" in kinds:
        derived = Derived(fitted.population)
        columns = map(DrawnFigure, derived(values[None])[0], drawn_figures(derived, fitted.result, thetas).T)
        found["derived"] = dict(zip(derived.names, columns, strict=True))
    if "price" in model.roles and model.choices:
        for kind, find in (("wtp", wtp_measures), ("surplus", surpluses)):
            each = find(fitted) if kind in kinds else {}
            found[kind] = {
                name: DrawnFigure(w.centre[0], drawn_figures(w.at, fitted.result, thetas)[:, 0], bool(w.reason))
                for name, w in each.items()
            }
    if model.has_amounts and model.scenarios and "surplus" in kinds:
        from choicelang.analysis.welfare.amount_changes import mean_surpluses

        found["surplus"] = found.get("surplus", {}) | {
            name: DrawnFigure(at(values[None])[0, 0], drawn_figures(at, fitted.result, thetas)[:, 0])
            for name, at in mean_surpluses(fitted).items()
        }
    return {kind: group for kind, group in found.items() if group}


def figure_draws(fitted: Fitted, count: int, seed: int, kinds: Container[str] = KINDS) -> dict[str, pl.DataFrame]:
    """Krinsky-Robb draws. Those of WTP and surplus are of the mean, or of the median where there is no mean."""
    found = figures_at(fitted, krinsky_robb(fitted.result, count, seed), kinds).items()
    return {kind: pl.DataFrame({name: figure.draws for name, figure in group.items()}) for kind, group in found}
