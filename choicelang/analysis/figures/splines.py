"""Each spline's smoothing, and its curve with a confidence band."""

import numpy as np

from choicelang.analysis.evaluator import Batch
from choicelang.analysis.evaluator.vocabulary import Axis, Spline, array
from choicelang.analysis.fitted import Fitted
from choicelang.runtime.results.model_parts import FittedSpline, SplineCurve

GRID = 101


def figures(fitted: Fitted) -> dict[str, dict[str, FittedSpline]]:
    return {"splines": {spline.name: _described(fitted, spline) for spline in fitted.population.program.splines}}


def _described(fitted: Fitted, spline: Spline) -> FittedSpline:
    result, numbers, knots = fitted.result, list(spline.numbers), spline.basis.knots
    x = np.linspace(knots[0], knots[-1], GRID)
    grid = Axis("grid", GRID)
    height = [spline.at(array(x, (grid,)))]
    # The curve is linear in its coefficients, so setting each to 1 in turn gives the basis.
    units = np.eye(len(result.values))[numbers]
    batch = Batch(fitted.population.cases(height, distinct=True), height, len(units), [grid], interpreted=True)
    basis = batch(units)[0][:, 0, 0].T
    estimate = basis @ result.values[numbers]
    band = []
    if result.covariance is not None and not any(result.parameters[name].undetermined for name in spline.names):
        margin = result.critical * np.sqrt(((basis @ result.covariance[np.ix_(numbers, numbers)]) * basis).sum(axis=1))
        band = [(estimate - margin).tolist(), (estimate + margin).tolist()]
    assert fitted.estimates
    smooth = fitted.estimates.smooths[spline.name]
    return FittedSpline(
        edf=smooth.edf,
        smoothing=smooth.smoothing,
        chosen_by=spline.smoothing if isinstance(spline.smoothing, str) else None,
        knots=len(knots),
        parameters=list(spline.names),
        curve=SplineCurve(x.tolist(), estimate.tolist(), *band),
    )
