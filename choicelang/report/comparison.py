"""The tables of a comparison."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby

from choicelang.analysis.comparison.findings import ComparisonFindings
from choicelang.analysis.comparison.validation import Fold
from choicelang.report.document import Heading, Item
from choicelang.report.labels import with_labels
from choicelang.report.ranking import ranking_table
from choicelang.report.sections.welfare import merged
from choicelang.report.table import Cell, ReportTable, decimals, p_value
from choicelang.runtime.results.result import Result

Results = Mapping[str, Result]
ERRORS = {
    "robust": "robust",
    "hessian": "from the Hessian",
    "bhhh": "from the outer product of the scores",
    "posterior": "the posterior's standard deviations",
}
DEVIANCE = "The squared deviance adds up the squared gaps between observed and predicted shares, in percentage points."


def comparison_items(results: Results, found: ComparisonFindings) -> Iterator[Item]:
    if found.against:
        yield from [ranking_table(results, found)] if found.same_sample else []
        yield from [_poe(found)] if found.poe_tests else []
        return
    if len(results) > 1:
        if found.same_sample:
            yield _fit(results, found)
        labelled = next((result for result in results.values() if result.figures.labels), [*results.values()][0])
        yield with_labels(_side_by_side("Estimates", "Parameter", results, _parameters), labelled)
        if any(result.figures.get("wtp") for result in results.values()):
            wtp = _side_by_side("Willingness to pay", "Attribute", results, _wtp)
            rows = merged({str(name): cells for name, *cells in wtp.rows})
            yield with_labels(
                ReportTable(wtp.title, wtp.headers, [[name, *cells] for name, cells in rows.items()]), labelled
            )
    if found.tests:
        yield _tests(found)
    if found.poe_tests:
        yield _poe(found)
    if found.validation:
        yield from _validation(results, found.validation)
    if found.refused:
        yield Heading("Tests that do not apply")
        reasons: dict[tuple[tuple[str, str], str], list[str]] = {}
        for refusal in found.refused:
            reasons.setdefault((refusal.models, refusal.reason), []).append(refusal.test)
        for ((first, second), reason), tests in reasons.items():
            yield f"`{first}` and `{second}`, {', '.join(tests)}: {reason}."


def _fit(results: Results, found: ComparisonFindings) -> ReportTable:
    """Criteria that count the measures are left out unless all models explain the same ones."""
    alike = len({result.sample.fingerprint.measures for result in results.values()}) == 1
    hybrid = any("loglik_choices" in result.figures for result in results.values())

    def column(name: str, result: Result) -> dict[str, Cell]:
        whole = {
            "Log-likelihood": decimals(result.loglik, 3),
            "  simulation error": result.simulation and decimals(result.simulation.loglik_error, 3),
            "Rho-squared": decimals(result.rho_squared, 4),
            "  adjusted": decimals(result.rho_squared_adjusted, 4),
            "AIC": decimals(result.aic, 1),
            "BIC": decimals(result.bic, 1),
            "CAIC": decimals(result.caic, 1),
            "WAIC": result.posterior and decimals(result.posterior.waic, 1),
        }
        if result.posterior:  # the others count on a maximum
            whole |= dict.fromkeys(("  adjusted", "AIC", "BIC", "CAIC"))
        alone = result.figures.get("loglik_choices", None if result.sample.fingerprint.measures else result.loglik)
        return {
            "People": result.n_persons,
            "Tasks": result.n_tasks,
            "Parameters": result.n_parameters,
            **(whole if alike else {}),  # type: ignore[dict-item]
            "Log-likelihood of the choices alone": decimals(alone, 3) if hybrid else None,
            "Squared deviance of shares": decimals(found.squared_deviance[name], 3),
        }

    columns = [column(name, result) for name, result in results.items()]
    rows = [[title, *(each[title] for each in columns)] for title in columns[0]]
    notes = ["The models explain different measures, so only the fit of their choices can be compared."] * (not alike)
    notes += [DEVIANCE] * any(value is not None for value in found.squared_deviance.values())
    return ReportTable("Fit", ["", *results], [row for row in rows if any(cell is not None for cell in row[1:])], notes)


def _parameters(result: Result) -> dict[str, tuple[Cell, Cell]]:
    hidden = {name for spline in result.figures.get("splines", {}).values() for name in spline["parameters"]}
    return {name: (found.shown, found.error) for name, found in result.parameters.items() if name not in hidden}


def _wtp(result: Result) -> dict[str, tuple[Cell, Cell]]:
    """Where there is no mean, the median has a row of its own."""
    return {
        name + ", median" * ("median" in found): (found.get("median", found["estimate"]), found.get("se"))
        for name, found in result.figures.get("wtp", {}).items()
    }


def _side_by_side(
    title: str, what: str, results: Results, read: Callable[[Result], dict[str, tuple[Cell, Cell]]]
) -> ReportTable:
    columns = [read(result) for result in results.values()]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(cell for column in columns for cell in column.get(name, (None, None)))] for name in names]
    return ReportTable(
        title, [what, *(header for name in results for header in (name, "s.e."))], rows, [_errors(results)]
    )


def _errors(results: Results) -> str:
    """Say which standard errors each model has."""
    names: dict[str, list[str]] = {}
    for name, result in results.items():
        names.setdefault(ERRORS[result.errors], []).append(name)
    kinds = [f"{kind} for {', '.join(models)}" for kind, models in names.items()] if len(names) > 1 else list(names)
    return f"Standard errors are {'; '.join(kinds)}."


def _tests(found: ComparisonFindings) -> ReportTable:
    rows: list[list[Cell]] = [
        [*test.models, test.test, decimals(test.statistic, 2), test.df, p_value(test.p), test.favours or "neither"]
        for test in found.tests
    ]
    notes = dict.fromkeys(note for test in found.tests for note in test.notes)
    if any(test.test == "Ben-Akiva-Swait" for test in found.tests):
        notes["Ben-Akiva and Swait's p is an upper bound on the chance that the wrong model is so far ahead."] = None
    return ReportTable(
        "Tests", ["First", "Second", "Test", "Statistic", "df", "p", "Favours, at 5%"], rows, list(notes)
    )


def _poe(found: ComparisonFindings) -> ReportTable:
    rows: list[list[Cell]] = []
    for models, tests in groupby(found.poe_tests, lambda test: test.models):
        figures = {f"{test.measure} {test.amount}": (test.estimates, test.below, test.p) for test in tests}
        for amount, (estimates, below, p) in merged(figures).items():
            rows.append([*models, amount, *estimates, decimals(below, 3), p_value(p)])
    notes = ["The share is that of all pairs of Krinsky-Robb draws in which the first is lower; p is two-sided."]
    if found.same_sample:
        notes.append("The test takes the fits to be independent. These share a sample, so p is as a rule too large.")
    return ReportTable("Poe tests", ["First", "Second", "Amount", "In first", "In second", "Share", "p"], rows, notes)


def _validation(results: Results, validation: dict[str, list[Fold]]) -> Iterator[ReportTable]:
    summary: list[list[Cell]] = []
    rows: list[list[Cell]] = []
    notes = ["Each fold is predicted from a fit to the other people."]
    for name, folds in validation.items():
        loglik, deviances = sum(fold.loglik for fold in folds), [f.squared_deviance for f in folds]
        deviance = None if None in deviances else sum(filter(None, deviances)) / len(folds)
        figures = decimals(loglik, 3), decimals(loglik / results[name].n_tasks, 4), decimals(deviance, 3)
        summary.append([name, *(figures if all(fold.converged for fold in folds) else [None] * 3)])
        for number, fold in enumerate(folds, 1):
            figures = decimals(fold.loglik, 3), decimals(fold.squared_deviance, 3)  # type: ignore[assignment]
            rows.append([name, number, fold.n_persons, fold.n_tasks, *(figures if fold.converged else [None] * 2)])
            notes += [f"`{name}` did not converge without fold {number}: {fold.reason}."] * (not fold.converged)
        if "loglik_choices" in results[name].figures:
            notes.append(f"For `{name}`, the log-likelihood is that of the choices alone.")
    title = "Split-half validation" if len(folds) == 2 else f"{len(folds)}-fold validation"
    yield ReportTable(title, ["Model", "Held-out log-likelihood", "Per task", "Mean squared deviance"], summary, notes)
    yield ReportTable("By fold", ["Model", "Fold", "People", "Tasks", "Log-likelihood", "Squared deviance"], rows)
