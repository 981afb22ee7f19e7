"""The two tables that every result has: how the fit went, and its estimates."""

from pathlib import Path

from choicelang.report.sections.sample import dropped
from choicelang.report.table import Cell, ReportTable, decimals, p_value
from choicelang.runtime.results.result import Estimate, Result


def fit_table(result: Result) -> ReportTable:
    search, simulation = result.search, result.simulation
    ending = f"converged after {search.iterations} iterations" if result.converged else "NOT CONVERGED"
    if result.converged and any(found.limit for found in result.parameters.values()):
        ending += ", at a limit"
    rows: list[tuple[str, Cell]] = [
        ("Status", ending),
        ("Options", ", ".join(f"{name} = {value}" for name, value in (result.model.options or {}).items()) or None),
        ("Sample", f"{result.n_persons:,.10g} people, {result.n_tasks:,.10g} tasks, from {result.sample.name}"),
        *((f"  keep, {keep.place}", dropped(keep)) for keep in result.sample.keeps),
        ("  not counted", _unanswered(result)),
        ("Parameters", f"{result.n_parameters:.4g}"),
        ("Log-likelihood", decimals(result.loglik, 3)),
        ("  with equal shares", decimals(result.loglik_null, 3)),
        ("  with constants only", decimals(result.loglik_constants, 3)),
        ("Rho-squared", decimals(result.rho_squared, 4)),
        ("  adjusted", decimals(result.rho_squared_adjusted, 4)),
        ("  of the choices alone", decimals(result.figures.get("loglik_choices"), 3)),
        ("  their rho-squared", decimals(result.figures.get("rho_squared_choices"), 4)),
        ("AIC", decimals(result.aic, 1)),
        ("BIC", decimals(result.bic, 1)),
    ]
    if simulation:
        counts = [f"{simulation.draws:,} per person, {simulation.scheme}"] * bool(simulation.scheme)
        counts += [f"{count:,} per task"] if (count := simulation.task_draws) else []
        draws = "; ".join(counts)
        if (error := simulation.loglik_error) is not None and error >= 0:  # an interrupted fit did not measure it
            draws += f"; error of the log-likelihood about {error:.2g}"
        rows.append(("Draws", draws))
    if (starts := len(search.start_logliks)) > 1:
        rows.append(("Starts", f"{search.starts_at_best} of {starts} reached the best"))
    compiling = f", compiling {seconds:.2f} s" if (seconds := result.timing.compile_s) else ""
    rows.append(("Time", f"fitting {result.timing.fit_s:.2f} s{compiling}"))
    notes = [f"Not converged: {result.reason}."] if not result.converged else []
    notes += result.sample.notes
    return ReportTable(f"Fit of {Path(result.model.file).name}", (), [row for row in rows if row[1] is not None], notes)


def _unanswered(result: Result) -> str | None:
    counts = {"people": result.sample.people - result.n_persons, "tasks": result.sample.tasks - result.n_tasks}
    parts = [f"{count:,.10g} {what}" for what, count in counts.items() if round(count, 6) > 0]
    return f"{' and '.join(parts)} with no answer" if parts else None


def estimates_table(result: Result) -> ReportTable:
    """The first column of errors is the one behind the tests. Another kind stands beside it for comparison."""
    beside = "Hessian" if result.errors != "hessian" else "Robust"
    headers = ("Parameter", "Estimate", "Std. error", beside, "z", "p", "95% low", "95% high", "")
    if result.degrees_of_freedom:
        headers = (*headers[:4], "t", *headers[5:])
    hidden = {name for spline in result.figures.get("splines", {}).values() for name in spline["parameters"]}
    rows = [_row(name, parameter, beside) for name, parameter in result.parameters.items() if name not in hidden]
    width = len(headers) - (not any(row[-1] for row in rows))
    notes = [errors_note(result)]
    if any(found.undetermined for found in result.parameters.values()):
        notes.append("A figure that changes with a parameter at a limit, or an undetermined one, has no interval.")
    return ReportTable("Estimates", headers[:width], [row[:width] for row in rows], notes)


def errors_note(result: Result) -> str:
    """Say which standard errors the tests and intervals use."""
    clusters = f"{result.sample.clusters:,.10g} clusters"
    if result.covariances.hessian is None:
        return "There are no standard errors for this fit."
    if result.covariance is None:
        needs = "more than one cluster" if result.errors == "robust" else "more people than parameters"
        return f"There are no tests or intervals, since `errors {result.errors}` needs {needs}."
    if result.degrees_of_freedom:
        correction = "factor G / (G - 1)" if result.covariances.jackknife is None else "jackknife"
        return (
            f"Standard errors, tests and intervals are robust, and corrected for having only {clusters}: they use the "
            f"{correction}, and Student's t with {result.degrees_of_freedom:,.10g} degrees of freedom."
        )
    if result.errors == "robust":
        return f"Standard errors, tests and intervals are robust, over {clusters}."
    source = "the Hessian" if result.errors == "hessian" else "the outer product of the scores (BHHH)"
    robust = f" Robust errors are over {clusters}." if result.errors == "hessian" else ""
    return f"Standard errors, tests and intervals are from {source}.{robust}"


def _row(name: str, found: Estimate, beside: str) -> tuple[Cell, ...]:
    remarks = {
        "fixed": found.fixed,
        "implied": found.implied,
        "calibrated": found.calibrated,
        "at its bound": found.at_bound,
        "at a limit": found.limit,
        "undetermined": found.undetermined,
    }
    remark = next((text for text, holds in remarks.items() if holds), "")
    tests = decimals(found.z, 2), p_value(found.p), found.low, found.high
    return name, found.shown, found.error, found.se if beside == "Hessian" else found.se_robust, *tests, remark
