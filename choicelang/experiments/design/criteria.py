"""What a design should make small. Each criterion is a function of the information, averaged over the prior."""

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.compiler.models.parameters import Role
from choicelang.dsl.diagnostics import error
from choicelang.experiments.design.experiment import Experiment, free_parameters
from choicelang.frozen import frozen

CRITERIA = ("d", "a", "s", "wtp")
Z = 1.96  # of a two-sided test at 5%
NEGLIGIBLE = 1e-9  # a distance from the null value that is only rounding


@frozen
class Criterion:
    """Without `targets`, the D-error. With them [target, parameter], the sum or the `largest` of their variances."""

    name: str
    targets: Array | None = None
    largest: bool = False

    def __call__(self, information: Array) -> Array:
        """The mean over the prior, from matrices [..., theta, parameter, parameter]."""
        if self.targets is None:
            return np.exp(-np.linalg.slogdet(information)[1] / information.shape[-1]).mean(axis=-1)
        variances = ((self.targets @ np.linalg.inv(information)) * self.targets).sum(axis=-1)
        return (variances.max(axis=-1) if self.largest else variances.sum(axis=-1)).mean(axis=-1)


def effects(experiment: Experiment, centre: Array) -> Array:
    """How far each free parameter is from having no effect: from 1 for a scale or a nest's lambda, and else from 0."""
    items = experiment.program.parameters.items
    gaps = np.array([centre[at] - (items[at].role is Role.SCALE) for at in free_parameters(experiment.program)])
    return np.where(np.abs(gaps) > NEGLIGIBLE * np.abs(gaps).max(), gaps, 0)


def criterion_for(name: str, experiment: Experiment, centre: Array, money: Array) -> Criterion:
    """`money` has the slopes of each willingness to pay."""
    count = len(experiment.names)
    if name == "a":
        return Criterion(name, np.eye(count) / np.sqrt(count))
    if name == "s":
        gaps = effects(experiment, centre)
        if not gaps.any():
            message = "the sample-size criterion needs a parameter that is assumed to have an effect, and all are at 0"
            raise error("cannot-design", None, message, "give them values, as in `param b_cost = -0.5`")
        return Criterion(name, np.eye(count)[gaps != 0] * Z / gaps[gaps != 0, None], largest=True)
    if name == "wtp":
        if not len(money):
            message = "the WTP criterion needs a `price` column with several levels and an effect, or `derive` lines"
            fix = "write `price cost_{alt}` and `param b_cost = -0.5`, or `derive hour = 60 * b_time / b_cost`"
            raise error("cannot-design", None, message, fix)
        return Criterion(name, money)
    return Criterion(name)
