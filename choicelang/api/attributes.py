"""The keys of a saved result as attributes of a fit, declared one by one so that an editor knows their types."""

from collections.abc import Callable
from typing import Generic, TypeVar

from choicelang.runtime.results.figures import Figures
from choicelang.runtime.results.result import Result

Value = TypeVar("Value")


class _FromResult(Generic[Value]):
    """A read-only attribute whose type is that of what `read` gives."""

    def __init__(self, read: Callable[[Result], Value]) -> None:
        self._read = read

    def __get__(self, fit: "ResultAttributes", owner: type) -> Value:
        return self if fit is None else self._read(fit.result)

    def __set__(self, fit: "ResultAttributes", value: Value) -> None:
        raise AttributeError("a fit cannot be changed")


class _FromFigures(_FromResult[Value]):
    """An attribute that a fit has only if its model calls for that figure."""

    def __init__(self, read: Callable[[Figures], Value | None]) -> None:
        def required(result: Result) -> Value:
            if (found := read(result.figures)) is None:
                known = ", ".join(result.figures) or "none"
                raise AttributeError(f"this fit has no `{self._name}`; its figures are: {known}")
            return found

        super().__init__(required)

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name


class ResultAttributes:
    """See `Result` and `Figures` for what each holds."""

    @property
    def result(self) -> Result:
        raise NotImplementedError

    converged = _FromResult(lambda result: result.converged)
    calibration = _FromResult(lambda result: result.calibration)
    reason = _FromResult(lambda result: result.reason)
    warnings = _FromResult(lambda result: result.warnings)
    loglik = _FromResult(lambda result: result.loglik)
    loglik_null = _FromResult(lambda result: result.loglik_null)
    loglik_constants = _FromResult(lambda result: result.loglik_constants)
    n_persons = _FromResult(lambda result: result.n_persons)
    n_tasks = _FromResult(lambda result: result.n_tasks)
    n_parameters = _FromResult(lambda result: result.n_parameters)
    aic = _FromResult(lambda result: result.aic)
    bic = _FromResult(lambda result: result.bic)
    caic = _FromResult(lambda result: result.caic)
    rho_squared = _FromResult(lambda result: result.rho_squared)
    rho_squared_adjusted = _FromResult(lambda result: result.rho_squared_adjusted)
    parameters = _FromResult(lambda result: result.parameters)
    values = _FromResult(lambda result: result.values)
    weighted = _FromResult(lambda result: result.weighted)
    errors = _FromResult(lambda result: result.errors)
    degrees_of_freedom = _FromResult(lambda result: result.degrees_of_freedom)
    covariance = _FromResult(lambda result: result.covariance)
    covariances = _FromResult(lambda result: result.covariances)
    sample = _FromResult(lambda result: result.sample)
    search = _FromResult(lambda result: result.search)
    simulation = _FromResult(lambda result: result.simulation)
    timing = _FromResult(lambda result: result.timing)
    model = _FromResult(lambda result: result.model)
    settings = _FromResult(lambda result: result.settings)
    coding = _FromResult(lambda result: result.coding)
    constraints = _FromResult(lambda result: result.constraints)
    posterior = _FromResult(lambda result: result.posterior)
    figures = _FromResult(lambda result: result.figures)

    derived = _FromFigures(lambda figures: figures.derived)
    tests = _FromFigures(lambda figures: figures.tests)
    labels = _FromFigures(lambda figures: figures.labels)
    wtp = _FromFigures(lambda figures: figures.wtp)
    wtp_omitted = _FromFigures(lambda figures: figures.wtp_omitted)
    surplus_per_trip = _FromFigures(lambda figures: figures.surplus_per_trip)
    scenarios = _FromFigures(lambda figures: figures.scenarios)
    states = _FromFigures(lambda figures: figures.states)
    valuation = _FromFigures(lambda figures: figures.valuation)
    lambdas = _FromFigures(lambda figures: figures.lambdas)
    screens = _FromFigures(lambda figures: figures.screens)
    tastes = _FromFigures(lambda figures: figures.tastes)
    attendance = _FromFigures(lambda figures: figures.attendance)
    classes = _FromFigures(lambda figures: figures.classes)
    splines = _FromFigures(lambda figures: figures.splines)
    loglik_choices = _FromFigures(lambda figures: figures.loglik_choices)
    rho_squared_choices = _FromFigures(lambda figures: figures.rho_squared_choices)
    not_computed = _FromFigures(lambda figures: figures.not_computed)
