"""What a fit found, as plain data: enough to report it, and to predict from it without fitting again."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.dsl.settings import Settings

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """`se` is from the inverse Hessian, and `se_robust` from the sandwich. `error` is the one that tests use."""

    estimate: float
    se: float | None = None
    se_robust: float | None = None
    se_bhhh: float | None = None
    error: float | None = None
    fixed: bool = False
    at_bound: bool = False

    @property
    def z(self) -> float | None:
        return self.estimate / self.error if self.error else None

    @property
    def p(self) -> float | None:
        return None if self.z is None else two_sided(self.z)

    @property
    def low(self) -> float | None:
        return self.estimate - Z_95 * self.error if self.error else None

    @property
    def high(self) -> float | None:
        return self.estimate + Z_95 * self.error if self.error else None


@dataclass(frozen=True)
class Origin:
    """The model's text, the file it came from, and the data file given in place of its own, if any."""

    text: str
    file: str
    first_line: int = 1
    data: str | None = None
    frame: bool = False  # the data were a frame, which a saved result cannot find again
    folder: str | None = None  # where its data files are, if the text was embedded in a program


@dataclass(frozen=True)
class Result:
    """Counts of people and tasks follow `frequency`. `figures` holds what the analysis added, such as `wtp`."""

    model: Origin
    settings: Settings
    coding: dict[str, Any]
    converged: bool
    reason: str
    loglik: float
    loglik_null: float | None  # with all answers equally likely; None if there are measures or amounts
    n_persons: float
    n_tasks: float
    n_parameters: float  # estimated ones, a spline counting as its effective degrees of freedom
    weighted: bool
    parameters: dict[str, Estimate]
    covariances: dict[str, Array | None]  # hessian, robust and bhhh, in the order of `parameters`
    sample: dict[str, Any]
    search: dict[str, Any]
    simulation: dict[str, Any] | None
    timing: dict[str, float]
    constraints: dict[str, Any] = field(default_factory=dict)  # the parameters' bounds and ties
    warnings: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)

    @property
    def values(self) -> Array:
        return np.array([parameter.estimate for parameter in self.parameters.values()])

    @property
    def covariance(self) -> Array | None:
        """The one behind tables and intervals."""
        return self.covariances["robust" if self.weighted else "hessian"]

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(self.n_tasks) - 2 * self.loglik

    @property
    def caic(self) -> float:
        return self.bic + self.n_parameters

    @property
    def rho_squared(self) -> float | None:
        return 1 - self.loglik / self.loglik_null if self.loglik_null else None

    @property
    def rho_squared_adjusted(self) -> float | None:
        return 1 - (self.loglik - self.n_parameters) / self.loglik_null if self.loglik_null else None


def two_sided(z: float) -> float:
    """The p-value of a standard normal statistic."""
    return math.erfc(abs(z) / math.sqrt(2))
