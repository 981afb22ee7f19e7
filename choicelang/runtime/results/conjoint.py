"""Records of the figures of a conjoint study. They are computed on request, and are not saved with a result."""

from choicelang.runtime.results.records import Record, optional
from choicelang.runtime.results.welfare import MoneyValue


class Proportion(Record):
    """A mean over people that lies between 0 and 1, with its standard error and 95% interval if the fit has errors."""

    estimate: float
    se: float | None = None
    low: float | None = None
    high: float | None = None


class PricePoint(Record):
    price: float
    uptake: Proportion


class Uptake(Record):
    """The chance that one product is taken over the opt-out. Without a `product`, those that were offered."""

    opt_out: str
    product: str | None
    overall: Proportion
    curve: list[PricePoint]  # empty if the model has no `price`


class Subgroup(Record):
    people: float  # by `frequency`, not by `weight`
    wtp: dict[str, MoneyValue]


class ConjointFigures(Record):
    """Each is there if it applies to the model. `not_computed` says why one does not."""

    importance: dict[str, Proportion] | None = optional()
    preference_shares: dict[str, Proportion] | None = optional()
    constant_wtp: dict[str, MoneyValue] | None = optional()
    wtp_by: dict[str, Subgroup] | None = optional()
    uptake: Uptake | None = optional()
    not_computed: dict[str, str] | None = optional()
