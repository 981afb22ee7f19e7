"""What a fit found."""

from dataclasses import dataclass, field

from choicelang.frozen import frozen
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.sequences import Floats


@frozen
class Smooth:
    """A penalty's weight, and the effective degrees of freedom that it leaves to its parameters."""

    smoothing: float
    edf: float


@frozen
class SingularMatrix:
    """Correlations that leave some combination of their variables no variance. Entries are parameters' positions."""

    size: int
    rank: int
    entries: list[int]  # the correlations between the variables that take part
    perfect: list[int]  # those that are 1 or -1


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """Vectors and matrices cover all parameters. Those that are fixed or at a bound have no variance.

    At a limit the covariances are generalised inverses. They hold for what no row of `open_steps` changes.
    """

    values: Floats
    loglik: float  # weighted, and without penalties
    person_loglik: Floats  # unweighted

    converged: bool  # at a maximum, which may be at a limit; never with `flat`
    reason: str  # why not, or empty
    scaled_gradient: float  # g' H^-1 g
    iterations: int
    evaluations: int

    covariance: Floats | None = None  # None without such a maximum
    covariance_bhhh: Floats | None = None  # also None with too few people
    covariance_robust: Floats | None = None  # also None with a single cluster
    at_bound: tuple[str, ...] = ()
    flat: tuple[tuple[str, ...], ...] = ()  # groups that the data do not pin down
    limits: dict[str, float] = field(default_factory=dict)  # what each parameter that runs off tends to
    undetermined: tuple[str, ...] = ()  # those, and the others that a limit or a bound leaves open
    open_steps: Floats | None = None  # step, parameter: changes of those that the data do not resist
    singular: tuple[SingularMatrix, ...] = ()

    points: Points | None
    scheme: str | None  # None without random variables
    draws: float  # mean per person
    loglik_error: float

    start_logliks: tuple[float, ...]  # where each start ended, with the cheap draws of the search
    starts_at_best: int
    search_doubt: str = ""  # why a higher maximum may remain

    class_shares: Floats  # mean posterior probabilities
    class_probabilities: Floats  # person, class
    entropy: float | None = None  # 1 when everyone's class is certain and 0 when nothing is known
    empty_classes: tuple[int, ...] = ()

    smooths: dict[str, Smooth] = field(default_factory=dict)  # by the penalty's name

    fit_s: float
    evaluation_s: float
