"""What a fit found, as plain data: enough to report it, and to predict from it without fitting again."""

import math
from dataclasses import field
from typing import Any

import numpy as np

from choicelang.compiler.graph.node import Array
from choicelang.dsl.diagnostics import Source
from choicelang.dsl.settings import Settings
from choicelang.frozen import frozen
from choicelang.runtime.results.figures import Figures
from choicelang.runtime.results.posterior import Posterior
from choicelang.runtime.results.records import Record, optional
from choicelang.runtime.results.sample import SampleSummary

Z_95 = 1.959963984540054


class Estimate(Record):
    """One parameter. `error` is the standard error behind its test and its 95% interval, which stays in its range."""

    estimate: float
    se: float | None = None  # from the inverse Hessian
    se_robust: float | None = None  # from the sandwich, with no small-sample factor
    se_bhhh: float | None = None
    error: float | None = None
    fixed: bool = False
    at_bound: bool = False
    z: float | None = None
    p: float | None = None
    low: float | None = None
    high: float | None = None
    implied: bool | None = optional()  # the base of an effects coding, which follows from the other entries
    calibrated: bool | None = optional()  # a constant that was moved to meet shares, and so is no estimate
    # At a limit, `estimate` is only where the search stopped: a value that predicts as well as any further on.
    limit: str | None = optional()  # what it tends to: +inf, -inf or a number
    undetermined: bool | None = optional()  # it tends to a limit, or a limit or a bound leaves it open
    # Of a Bayesian fit, whose `estimate`, `se`, `low` and `high` are the posterior's mean, spread and quantiles.
    rhat: float | None = optional()
    ess: float | None = optional()  # effective draws, for the bulk of the posterior
    ess_tail: float | None = optional()

    @property
    def shown(self) -> float | str:
        """The estimate, or what stands for it in a table where the number means nothing."""
        return f"-> {self.limit}" if self.limit else "any" if self.undetermined else self.estimate


class Origin(Record):
    """The model's text, the file it came from, and the data file given in place of its own, if any."""

    text: str
    file: str
    first_line: int = 1
    data: str | None = None
    frame: bool = False  # the data were a frame, which a saved result cannot find again
    folder: str | None = None  # where its data files are, if the text was embedded in a program
    included: dict[str, str] | None = optional()  # the text of each included file, by its path from the model's folder
    options: dict[str, str] | None = optional()  # the value of each `option`

    @property
    def source(self) -> Source:
        """What to check to have the model again. It reads no file."""
        return Source(self.text, self.file, self.first_line, self.folder, (), self.included or {}, self.options)


class Covariances(Record):
    """Matrices in the order of the parameters. None where the fit has no such standard errors."""

    hessian: Array | None
    robust: Array | None
    bhhh: Array | None
    jackknife: Array | None = optional()  # stands in for `robust` with very few or unequal clusters
    posterior: Array | None = optional()  # of a Bayesian fit, which has no other


class SearchSummary(Record):
    """How the maximum was found."""

    iterations: int
    evaluations: int
    scaled_gradient: float
    start_logliks: list[float]
    starts_at_best: int
    flat: list[list[str]]  # groups of parameters that the data do not pin down
    # At a limit: changes of the parameters that fit as well. The covariances hold for figures that these leave alone.
    open_steps: list[list[float]] | None = optional()


class SimulationSummary(Record):
    """How random variables were integrated out."""

    scheme: str | None
    draws: int  # per person, on average
    loglik_error: float
    task_draws: int | None = optional()


class Timing(Record):
    """In seconds. An evaluation is one log-likelihood with its gradient."""

    compile_s: float
    fit_s: float
    evaluation_s: float


class Constraints(Record):
    """The parameters' bounds, with None for an open end, and their ties, as positions among the parameters."""

    bounds: dict[str, list[float | None]]
    increasing: list[list[int]]
    shares: list[list[int]]
    correlations: list[list[int]]
    implied: dict[str, dict[str, int]] | None = optional()  # for each effects-coded base, the sign of each term


class Calibration(Record):
    """How the constants were moved after the fit."""

    data: str  # the name of those on which the shares are met
    weight: str | None
    by: str | None  # the column of segments
    targets: dict[str, dict[str, float]]  # by segment, or `all`, and by alternative
    estimates: dict[str, float]  # of the constants, before any calibration


@frozen
class Result:
    """Counts of people and tasks follow `frequency`, and leave out those without an answer."""

    model: Origin
    settings: Settings
    coding: dict[str, Any]  # what lowering learnt from the data, under keys of its own
    converged: bool
    reason: str
    loglik: float
    loglik_null: float | None  # with all answers equally likely; None if there are measures or amounts
    n_persons: float
    n_tasks: float
    n_parameters: float  # estimated ones, a spline counting as its effective degrees of freedom
    weighted: bool
    errors: str  # the covariance behind every test and interval: robust, hessian, bhhh or posterior
    degrees_of_freedom: float | None  # of Student's t, which takes the normal's place with few clusters
    parameters: dict[str, Estimate]
    covariances: Covariances
    sample: SampleSummary
    search: SearchSummary
    simulation: SimulationSummary | None
    timing: Timing
    constraints: Constraints
    loglik_constants: float | None = None  # with only a constant for each alternative or level
    warnings: list[str] = field(default_factory=list)
    figures: Figures = field(default_factory=Figures)
    posterior: Posterior | None = None  # of a Bayesian fit
    calibration: Calibration | None = None  # With one, the log-likelihood and all that follows from it are NaN.

    @property
    def values(self) -> Array:
        """The estimates, in the order of `parameters`."""
        return np.array([parameter.estimate for parameter in self.parameters.values()])

    def with_implied(self, thetas: Array) -> Array:
        """Fill in the effects-coded bases along the last axis. Their rows in the covariances are zero."""
        if not self.constraints.implied:
            return thetas
        filled, places = np.array(thetas), {name: at for at, name in enumerate(self.parameters)}
        for name, terms in self.constraints.implied.items():
            filled[..., places[name]] = filled[..., [places[term] for term in terms]] @ list(terms.values())
        return filled

    @property
    def covariance(self) -> Array | None:
        """The covariance behind every test, interval and draw."""
        if self.covariances.jackknife is not None:
            return self.covariances.jackknife
        if self.degrees_of_freedom and self.covariances.robust is not None:
            return self.covariances.robust * (1 + 1 / self.degrees_of_freedom)  # G / (G - 1), for G clusters
        return self.covariances[self.errors]

    @property
    def critical(self) -> float:
        """How many standard errors a 95% interval reaches to each side."""
        if self.degrees_of_freedom is None:
            return Z_95
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom, 0.975))

    def p_value(self, z: float) -> float:
        """The two-sided p-value of an estimate that is `z` standard errors from its value under the null."""
        return two_sided(z, self.degrees_of_freedom)

    def joint_p_value(self, statistic: float, restrictions: float) -> float:
        """The p-value of a Wald statistic: from the chi-squared, or with few clusters from Hotelling's T-squared."""
        from scipy.special import chdtrc, fdtrc

        if self.degrees_of_freedom is None:
            return float(chdtrc(restrictions, statistic))
        left = self.degrees_of_freedom - restrictions + 1  # with none left, the p-value is NaN
        return float(fdtrc(restrictions, left, statistic * left / (restrictions * self.degrees_of_freedom)))

    def interval(
        self, estimate: float, error: float, low: float = -math.inf, high: float = math.inf
    ) -> tuple[float, float]:
        """The 95% interval of a figure that lies between `low` and `high`. Cutting it there costs no coverage."""
        reach = self.critical * error
        return max(estimate - reach, low), min(estimate + reach, high)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(self.n_tasks or 1) - 2 * self.loglik

    @property
    def caic(self) -> float:
        return self.bic + self.n_parameters

    @property
    def rho_squared(self) -> float | None:
        return 1 - self.loglik / self.loglik_null if self.loglik_null else None

    @property
    def rho_squared_adjusted(self) -> float | None:
        return 1 - (self.loglik - self.n_parameters) / self.loglik_null if self.loglik_null else None


def two_sided(z: float, degrees_of_freedom: float | None = None) -> float:
    """The two-sided p-value of a standard normal statistic, or with `degrees_of_freedom` of Student's t."""
    if degrees_of_freedom is None:
        return math.erfc(abs(z) / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(degrees_of_freedom, -abs(z)))


def limit_text(limit: float) -> str:
    return f"{limit:+}" if math.isinf(limit) else f"{limit:g}"
