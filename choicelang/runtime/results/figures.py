"""The figures that a result holds beside its estimates."""

from choicelang.runtime.results.model_parts import (
    ClassShare,
    FittedSpline,
    LatentClasses,
    NestLambda,
    ScreenRate,
    Taste,
    WaldTest,
)
from choicelang.runtime.results.records import Record, optional
from choicelang.runtime.results.welfare import DerivedValue, MoneyValue, ScenarioFigures, State, Valuation


class Figures(Record):
    """Each is a key of the saved result, and is there only if the model calls for it."""

    splines: dict[str, FittedSpline] | None = optional()
    lambdas: list[NestLambda] | None = optional()
    screens: list[ScreenRate] | None = optional()
    classes: LatentClasses | None = optional()
    attendance: dict[str, ClassShare] | None = optional()
    tastes: dict[str, Taste] | None = optional()
    loglik_choices: float | None = optional()
    rho_squared_choices: float | None = optional()
    derived: dict[str, DerivedValue] | None = optional()
    tests: dict[str, WaldTest] | None = optional()
    wtp: dict[str, MoneyValue] | None = optional()
    wtp_omitted: dict[str, str] | None = optional()  # each other column that a choice reads, and why it has no WTP
    surplus_per_trip: dict[str, MoneyValue] | None = optional()  # by the name of a count
    scenarios: dict[str, ScenarioFigures] | None = optional()
    states: dict[str, State] | None = optional()
    valuation: Valuation | None = optional()
    labels: dict[str, str] | None = optional()  # how reports print each name that has a `label`
    not_computed: dict[str, str] | None = optional()
