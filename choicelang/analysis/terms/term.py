"""One number of a journal table, with its place."""

from enum import Enum

from choicelang.frozen import frozen
from choicelang.runtime.results.result import Estimate


class TermKind(Enum):
    """The panels of a table, in order, with their titles."""

    COEFFICIENT = "Coefficients"
    SPREAD = "Standard deviations"
    DISTRIBUTION = "Parameters of the distributions"
    LATENT = "Latent variables"
    MEASUREMENT = "Measurement equations"
    THRESHOLD = "Thresholds"
    OTHER = "Other parameters"
    ATTENDANCE = "Shares who attend"
    MEMBERSHIP = "Class membership"
    DERIVED = "Derived quantities"


MOMENTS = (TermKind.COEFFICIENT, TermKind.SPREAD)


@frozen
class TableTerm:
    """`name` has neither the class nor `.mean`, so it is the same in a logit, a mixed logit and a class model."""

    kind: TermKind
    name: str
    in_class: str | None
    value: Estimate  # with no `p` where a test would mean nothing
    parameters: tuple[str, ...] = ()  # those that it is made from
    distribution: str | None = None  # of a random coefficient, such as "negative lognormal"
    against_one: bool = False  # its test is against one, not zero

    @property
    def family(self) -> str:
        """The name without its levels."""
        return self.name.partition("[")[0]
