"""A result's parameters by family, level and class, and functions of them with their errors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty import TAIL, Batched, delta_method, is_uncertain
from choicelang.runtime.results.result import Estimate, limit_text

Place = tuple[str, str | None]  # an entry's levels as they are written, such as `[bus]`, and its class
ROUNDING = 1e-8  # of a function's size: a smaller error comes only from differencing
MOST_DRAWS = 2000  # of a posterior, at which a function is worked out


class NamedParameters:
    """`families` gives the name of each family's parameter at each place."""

    def __init__(self, fitted: Fitted) -> None:
        self.result, self.classes = fitted.result, fitted.model.classes
        self.positions = {name: at for at, name in enumerate(self.result.parameters)}
        self.families: dict[str, dict[Place, str]] = {}
        by_class = self.result.figures.classes.parameters if self.result.figures.classes else {}
        stems = {name: (stem, label) for stem, names in by_class.items() for label, name in names.items()}
        indexes = {
            name.text: [per.index.text for per in line.per]
            for line in fitted.model.params
            for name in line.names
            if line.per
        }
        for name in self.result.parameters:
            stem, label = stems.get(name) or self._without_class(name, indexes.get(name.partition("[")[0], []))
            family, bracket, levels = stem.partition("[")
            self.families.setdefault(family, {})[bracket + levels, label] = name

    def _without_class(self, name: str, indexes: list[str]) -> tuple[str, str | None]:
        """The stem and class of a parameter that is fixed in every class, which a result does not list by class."""
        family, _, inside = name.partition("[")
        levels = inside.removesuffix("]").split(",")
        if "class" not in indexes or len(levels) != len(indexes):
            return name, None
        label = levels.pop(indexes.index("class"))
        return f"{family}[{','.join(levels)}]" if levels else family, label

    def is_positive(self, name: str) -> bool:
        """Whether a parameter's range lies above zero, as a scale's or a share's does."""
        low = self.result.constraints.bounds.get(name, [None])[0]
        is_share = any(self.positions[name] in group for group in self.result.constraints.shares)
        return is_share or low is not None and low >= 0

    @cached_property
    def _draws(self) -> Array:
        assert self.result.posterior
        chains, length, _ = self.result.posterior.draws.shape
        return self.result.with_implied(self.result.posterior.rows(min(chains * length, MOST_DRAWS)))

    def tested(self, name: str, against: float = 0) -> Estimate:
        """A parameter with its test. For a Bayesian fit, p is twice the posterior's mass beyond `against`."""
        found = self.result.parameters[name]
        if not found.error:
            return found
        z = (found.estimate - against) / found.error
        if not self.result.posterior:
            return replace(found, z=z, p=self.result.p_value(z))
        if against == 0 and self.is_positive(name):
            return replace(found, z=z, p=None)
        return replace(found, z=z, p=_both_tails(self._draws[:, self.positions[name]] - against))

    def of_function(self, function: Batched, names: Sequence[str], keep_sign: Sequence[bool]) -> list[Estimate]:
        """Functions of these parameters. Those that `keep_sign` get intervals that stay on their side of zero."""
        result, sources = self.result, [self.result.parameters[name] for name in names]
        values = function(result.values[None])[0]
        if any(one.undetermined for one in sources) or not np.isfinite(values).all():
            return [Estimate(value, undetermined=True) for value in values.tolist()]
        if all(one.fixed for one in sources) or not is_uncertain(result):
            return [Estimate(value, fixed=all(one.fixed for one in sources)) for value in values.tolist()]
        if result.posterior:
            return list(map(_summarised, function(self._draws).T, keep_sign))
        return list(map(self._by_delta_method, values.tolist(), delta_method(function, result).tolist(), keep_sign))

    def _by_delta_method(self, value: float, error: float, keeps_sign: bool) -> Estimate:
        if error < ROUNDING * abs(value):  # the model pins it down, as G-MNL does the mean of its scale
            return Estimate(value, fixed=True)
        if not error > 0:
            return Estimate(value, at_bound=not value)
        low, high = self.result.interval(value, error)
        if keeps_sign and value:
            with np.errstate(over="ignore"):
                low, high = sorted((value * np.exp(self.result.interval(0, error / abs(value)))).tolist())
        return Estimate(value, error=error, z=value / error, p=self.result.p_value(value / error), low=low, high=high)


def _summarised(draws: Array, keeps_sign: bool) -> Estimate:
    if draws.std() < ROUNDING * abs(draws.mean()):
        return Estimate(float(draws.mean()), fixed=True)
    low, high = np.quantile(draws, [TAIL, 1 - TAIL]).tolist()
    p = None if keeps_sign else _both_tails(draws)
    return Estimate(float(draws.mean()), error=float(draws.std(ddof=1)), p=p, low=low, high=high)


def _both_tails(draws: Array) -> float:
    above = float((draws > 0).mean())
    return 2 * min(above, 1 - above)


def scaled(found: Estimate, factor: float) -> Estimate:
    """An estimate times a number."""
    if factor == 1:
        return found
    ends = [None if end is None else end * factor for end in (found.low, found.high)]
    low, high = ends if factor > 0 else ends[::-1]
    return replace(
        found,
        estimate=found.estimate * factor,
        error=found.error and found.error * abs(factor),
        z=found.z and (found.z if factor > 0 else -found.z),
        low=low,
        high=high,
        limit=found.limit and limit_text(float(found.limit) * factor + 0.0),
    )
