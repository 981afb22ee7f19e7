"""Records of what a fit predicts and what it values in money. A number that does not exist is None."""

from collections.abc import Iterator

from choicelang.runtime.results.records import Record, optional


class Interval(Record):
    """The ends of a 95% interval."""

    low: float | None = None
    high: float | None = None


class DerivedValue(Record):
    """A function of the parameters. `low` and `high` are from the delta method, with the standard error `error`."""

    estimate: float
    se: float | None = None
    se_robust: float | None = None
    error: float | None = None
    low: float | None = None
    high: float | None = None
    krinsky_robb: Interval | None = optional()


class MoneyValue(Record):
    """A willingness to pay or a surplus. `estimate` is its mean; without one, the interval is that of the `median`."""

    estimate: float | None
    median: float | None = optional()
    low: float | None = None
    high: float | None = None
    se: float | None = optional()
    reason: str | None = optional()  # why there is no mean
    quantiles: dict[str, float] | None = optional()  # over people and tasks, by percentage
    share_positive: float | None = optional()
    classes: "dict[str, MoneyValue] | None" = optional()
    share: float | None = optional()  # of a class
    base: str | None = optional()  # the level that a category's step starts from
    notes: list[str] | None = optional()

    def __iter__(self) -> Iterator[str]:
        yield from super().__iter__()
        if self.estimate is None and self.median is None:  # an infinite median is null, not left out
            yield "median"


class MeanAmount(Record):
    """How much of a good is consumed in a task on average, and the share of tasks in which any is."""

    predicted: float
    share_consuming: float
    observed: float | None = optional()
    observed_share_consuming: float | None = optional()
    se: float | None = optional()
    low: float | None = optional()
    high: float | None = optional()
    total: float | None = optional()  # the mean times the sum of the weights, which are taken as exact
    total_se: float | None = optional()
    total_low: float | None = optional()
    total_high: float | None = optional()


class AmountChange(Record):
    """The mean amount of a good that is `predicted` in a scenario, beside its `base` without the change."""

    predicted: float
    base: float
    change: float
    share_consuming: float
    base_share_consuming: float
    se: float | None = optional()
    low: float | None = optional()
    high: float | None = optional()
    change_low: float | None = optional()
    change_high: float | None = optional()
    total: float | None = optional()


class ScenarioFigures(Record):
    """Shares and amounts with a change to the data and without, by alternative."""

    shares: dict[str, float]
    base_shares: dict[str, float]
    share_intervals: dict[str, Interval]
    change_intervals: dict[str, Interval]
    surplus: MoneyValue | None = optional()
    totals: dict[str, float] | None = optional()
    amounts: dict[str, AmountChange] | None = optional()
    surplus_by_block: dict[str, MoneyValue] | None = optional()  # of amounts, where there is more than one surplus
    means: list[str] | None = optional()  # the keys of `shares` that are the mean of a count or another number


class State(Record):
    """The surplus of one state of the world over another, or over the data."""

    against: str | None
    surplus: MoneyValue | None = optional()


class Share(Record):
    """The mean probability of an alternative or level, or the mean of an amount."""

    predicted: float
    observed: float | None = optional()
    se: float | None = optional()
    low: float | None = optional()
    high: float | None = optional()
    total: float | None = optional()  # the share times the sum of the weights, which are taken as exact
    total_se: float | None = optional()
    total_low: float | None = optional()
    total_high: float | None = optional()


class Amount(Record):
    """One summary of WTP in a contingent valuation. `reason` says why it is not finite."""

    estimate: float | None
    se: float | None = optional()
    low: float | None = None
    high: float | None = None
    reason: str | None = optional()


class TurnbullBound(Record):
    """The nonparametric lower bound of mean WTP, and the `share` who would pay each `bid`."""

    estimate: float
    se: float | None
    low: float | None
    high: float | None
    bid: list[float]
    share: list[float]


class AcceptanceCurve(Record):
    """The share who would pay each bid, with its band."""

    bid: list[float]
    estimate: list[float]
    low: list[float] | None = optional()
    high: list[float] | None = optional()


class ValuationSummary(Record):
    """WTP at the means of the covariates. `samples` is the number of Krinsky-Robb draws behind the intervals."""

    median: Amount
    mean: Amount
    mean_truncated: Amount
    mean_signed: Amount
    curve: AcceptanceCurve
    samples: int | None = optional()


class Valuation(Record):
    """A contingent valuation, from the answers to one `outcome`. It has the fields of a summary, and more."""

    outcome: str
    top_bid: float
    median: Amount
    mean: Amount
    mean_truncated: Amount
    mean_signed: Amount
    curve: AcceptanceCurve
    mean_of_people: Amount
    turnbull: TurnbullBound
    samples: int | None = optional()
    classes: dict[str, ValuationSummary] | None = optional()
