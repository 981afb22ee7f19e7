"""The figures that a result holds beside its estimates."""

from typing import Any

from choicelang.runtime.results.records import Record, optional


class Figures(Record):
    """Each is a key of the saved result, and is there only if the model calls for it."""

    splines: dict[str, Any] | None = optional()
    lambdas: list[Any] | None = optional()
    screens: list[Any] | None = optional()
    classes: dict[str, Any] | None = optional()
    tastes: dict[str, Any] | None = optional()
    loglik_choices: float | None = optional()
    rho_squared_choices: float | None = optional()
    derived: dict[str, Any] | None = optional()
    wtp: dict[str, Any] | None = optional()
    scenarios: dict[str, Any] | None = optional()
    states: dict[str, Any] | None = optional()
    valuation: dict[str, Any] | None = optional()
    not_computed: dict[str, str] | None = optional()
