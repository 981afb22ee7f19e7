"""The distribution of each random coefficient over the population that the sample stands for."""

from dataclasses import replace

import numpy as np

from choicelang.analysis.evaluator import WEIGHT, Batch, Cases, Evaluator
from choicelang.analysis.evaluator.coefficients import random_coefficients
from choicelang.analysis.evaluator.moments import LINES, finite_moments
from choicelang.analysis.evaluator.tastes import Grid, equally_likely, on_line, quadrature
from choicelang.analysis.evaluator.vocabulary import ONE, Array, Integers, Node, exp
from choicelang.analysis.fitted import Fitted
from choicelang.frozen import frozen
from choicelang.runtime.results.model_parts import Taste

PERCENTILES = np.arange(1, 100) / 100
MOST_ROWS = 200  # that the percentiles are taken over; means and spreads use every row
BANDS = 8  # of spread, in which those rows are picked
DRAWS = 1024  # for the percentiles of a coefficient with several random variables
MANY_DRAWS = 16_384  # in their place, if there are only FEW_ROWS
FEW_ROWS = 16
MOMENTS = np.linspace(-12, 12, 97)  # values of one standard normal variable, for the mean and spread
SHAPE = np.linspace(-5, 5, 500)  # and for the percentiles

_CAUSE = "as when it is divided by something that can be zero"
REASONS = (  # by the number of finite moments
    f"its tails are too heavy for a mean or a spread to exist, {_CAUSE}",
    f"its tails are too heavy for a spread to exist, {_CAUSE}",
    None,
)


def figures(fitted: Fitted) -> dict[str, dict[str, Taste]]:
    population, tastes = fitted.population, {}
    for name, coefficient in random_coefficients(population.program).items():
        found = _distribution(population, coefficient, fitted.result.values)
        if found is None:
            continue
        tastes[name] = found.described(slice(None))
        if population.program.classes in coefficient.axes:
            parts = {label: found.described(slice(at, at + 1)) for at, label in enumerate(fitted.model.classes)}
            tastes[name] = replace(tastes[name], classes=parts)
    return {"tastes": tastes}


def moments_of(population: Evaluator, coefficient: Node, theta: Array) -> Integers:
    """How many of a coefficient's mean and variance exist, in each class."""
    return finite_moments(population.cases([coefficient], distinct=True).about(LINES), coefficient, theta)


@frozen
class _Distribution:
    """Everything is by class. `values` and their probabilities, `masses`, are [class, row, point]."""

    sums: Array  # [power, class]: of the probabilities times the values to the powers 0, 1 and 2
    finite_moments: Integers
    values: Array
    masses: Array

    def described(self, classes: slice) -> Taste:
        mass, first, second = self.sums[:, classes].sum(axis=1)
        moments = self.finite_moments[classes].min()
        values, masses = self.values[classes].ravel(), self.masses[classes].ravel()
        order = np.argsort(values)
        values, masses = values[order], masses[order] / masses.sum()
        below = np.cumsum(masses) - masses / 2
        percentiles = np.interp(PERCENTILES, below, values)
        crosses_zero = values[0] < 0 < values[-1] and not (values == 0).any()
        return Taste(
            mean=first / mass if moments >= 1 else None,
            median=percentiles[49],
            sd=np.sqrt(max(0, second / mass - (first / mass) ** 2)) if moments >= 2 else None,
            share_positive=1 - np.interp(0, values, below) if crosses_zero and moments else masses[values > 0].sum(),
            percentiles=percentiles.tolist(),
            reason=REASONS[moments],
        )


def _distribution(population: Evaluator, coefficient: Node, theta: Array) -> _Distribution | None:
    """None if the coefficient has no value for some people: a covariate may be missing where it is never used."""
    program = population.program
    by_class = program.classes in coefficient.axes
    quantities = [coefficient, exp(program.log_membership()) if by_class else ONE]
    cases = population.cases(quantities, weights=population.shared_among_tasks(), distinct=True)

    def line(steps: Array) -> Grid | None:
        return on_line(program, quantities, steps, np.exp(-steps * steps / 2))

    def weighted(some: Cases) -> list[Array]:
        found = Batch(some, [coefficient, WEIGHT * quantities[1]], interpreted=True)(theta[None])
        return [part[0, :, : None if by_class else 1].swapaxes(0, 1) for part in found]

    parts = map(weighted, cases.crossed(line(MOMENTS) or quadrature(program, quantities)).chunks())
    by_row = np.concatenate([[(masses * x**power).sum(axis=2) for power in range(3)] for x, masses in parts], axis=2)
    moments = finite_moments(cases.about(LINES), coefficient, theta)[: None if by_class else 1]
    rows = cases.thinned(_ranks(*by_row.sum(axis=1)), MOST_ROWS)
    grid = line(SHAPE) or equally_likely(program, quantities, DRAWS if len(rows) > FEW_ROWS else MANY_DRAWS)
    values, masses = weighted(rows.crossed(grid))
    if np.isnan(values).any() or not np.isfinite(by_row[1, moments > 0]).all():
        return None
    return _Distribution(by_row.sum(axis=2), moments, values, masses)


def _ranks(mass: Array, first: Array, second: Array) -> Array:
    """Put rows in order of their mean within bands of their spread, so that an even sample spans both."""
    mean = first / mass
    variance = np.nan_to_num(second / mass - mean * mean).astype(np.float32)  # so that rounding splits no ties
    bands = np.searchsorted(np.quantile(variance, np.arange(1, BANDS) / BANDS), variance)
    return np.argsort(np.lexsort((mean, bands))).astype(float)
