"""What a study keeps of each fit. The journal holds these records as JSON."""

from dataclasses import field

from choicelang.runtime.results.records import Record, optional


class QuantityEstimate(Record):
    """A parameter or a figure, beside its true value if it has one."""

    quantity: str
    true: float | None
    estimate: float
    se: float | None
    low: float | None
    high: float | None


class WtpAccuracy(Record):
    """People's estimated WTP against their true one, for one `group` or for everyone."""

    quantity: str
    group: str | None
    true: float
    bias: float | None = None
    rmse: float | None = None
    overlap: float | None = None
    relative_errors: list[float] | None = optional()  # of each person, if every sample has the same people


class CandidateFit(Record):
    """One candidate on one sample. Only a fit that is `counted` has estimates, and enters the summaries."""

    candidate: str
    converged: bool
    counted: bool
    reason: str
    loglik: float | None = None
    loglik_choices: float | None = None
    aic: float | None = None
    bic: float | None = None
    at_bound: bool | None = None
    seconds: float = 0.0
    estimates: list[QuantityEstimate] = field(default_factory=list)
    wtp: list[WtpAccuracy] = field(default_factory=list)
