"""What a fit found."""

from dataclasses import dataclass

from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.sequences import Floats


@dataclass(frozen=True)
class Smooth:
    """A penalty's weight, and the effective degrees of freedom that it leaves to its parameters."""

    smoothing: float
    edf: float


@dataclass(frozen=True)
class Estimates:
    """Vectors and matrices cover all parameters. Those that are fixed or at a bound have no variance."""

    values: Floats
    loglik: float  # weighted, and without penalties
    person_loglik: Floats  # unweighted

    converged: bool  # at a maximum that the Hessian confirms, so never with `flat`
    reason: str  # why not, or empty
    scaled_gradient: float  # g' H^-1 g
    iterations: int
    evaluations: int

    covariance: Floats | None  # None without such a maximum
    covariance_bhhh: Floats | None  # also None with too few people
    covariance_robust: Floats | None  # also None with a single cluster
    at_bound: tuple[str, ...]
    flat: tuple[tuple[str, ...], ...]  # groups that the data do not pin down
    diverging: tuple[str, ...]  # the group in `flat` that runs off to infinity, if any

    points: Points | None
    scheme: str | None  # None without random variables
    draws: float  # mean per person
    loglik_error: float

    start_logliks: tuple[float, ...]  # where each start ended, with the cheap draws of the search
    starts_at_best: int

    class_shares: Floats  # mean posterior probabilities
    class_probabilities: Floats  # person, class
    entropy: float | None  # 1 when everyone's class is certain and 0 when nothing is known; None with one class
    empty_classes: tuple[int, ...]

    smooths: dict[str, Smooth]  # by the penalty's name

    fit_s: float
    evaluation_s: float
