"""A comparison of many models, with a row for each."""

from collections.abc import Iterator, Mapping

from choicelang.analysis.comparison.findings import ComparisonFindings, criterion, criterion_value
from choicelang.analysis.comparison.fit_tests import NOTABLE_NOISE, FitTest
from choicelang.dsl.diagnostics import listed
from choicelang.report.table import Cell, ReportTable, decimals, p_value, without_blank_columns
from choicelang.runtime.results.result import Result

# The one test that a row shows, by preference. Vuong's allows for panels and weights, and Ben-Akiva-Swait's does not.
SHORT_NAMES = {"likelihood ratio": "LR", "WAIC": "WAIC", "Vuong": "Vuong", "Ben-Akiva-Swait": "BAS"}


def ranking_table(results: Mapping[str, Result], found: ComparisonFindings) -> ReportTable:
    """The best model comes first, if they can be ranked."""
    ranked_by = criterion(results.values())
    names = sorted(results, key=lambda name: criterion_value(results[name])) if ranked_by else list(results)
    tests = _tests_shown(found)
    alike = len({result.sample.fingerprint.measures for result in results.values()}) == 1
    rows = []
    for name in names:
        row = {"Model": name} | _statistics(results[name], alike)
        gap = criterion_value(results[name]) - criterion_value(results[names[0]])
        row["Above best"] = decimals(gap, 1) if ranked_by else None
        row["Held out"] = _held_out(found, name)
        rows.append(row | _test_cells(tests.get(name)))
    title = f"Models, best {ranked_by.upper()} first" if ranked_by else "Models"
    notes = list(_notes(results, found, tests, alike))
    return without_blank_columns(ReportTable(title, list(rows[0]), [list(row.values()) for row in rows], notes))


def _statistics(result: Result, alike: bool) -> dict[str, Cell]:
    """Unless the models' measures are `alike`, only the fit of their choices can be compared."""
    at_maximum = alike and not result.posterior
    choices = result.figures.loglik_choices if result.sample.fingerprint.measures else result.loglik
    noise = (result.simulation and result.simulation.loglik_error) or 0.0
    return {
        "Parameters": decimals(result.n_parameters, 1 if result.n_parameters % 1 else 0),
        "Log-likelihood": decimals(result.loglik if alike else choices, 2),
        "Sim. error": decimals(noise, 2) if noise >= NOTABLE_NOISE else None,
        "Adj. rho²": decimals(result.rho_squared_adjusted, 4) if at_maximum else None,
        "AIC": decimals(result.aic, 1) if at_maximum else None,
        "BIC": decimals(result.bic, 1) if at_maximum else None,
        "WAIC": decimals(result.posterior.waic, 1) if alike and result.posterior else None,
    }


def _held_out(found: ComparisonFindings, name: str) -> Cell:
    folds = found.validation.get(name)
    return decimals(sum(fold.loglik for fold in folds), 2) if folds and all(fold.converged for fold in folds) else None


def _other(models: tuple[str, str], found: ComparisonFindings) -> str:
    return models[models[0] == found.against]


def _tests_shown(found: ComparisonFindings) -> dict[str, FitTest]:
    least_preferred_first = sorted(found.tests, key=lambda test: -list(SHORT_NAMES).index(test.test))
    return {_other(test.models, found): test for test in least_preferred_first}


def _test_cells(test: FitTest | None) -> dict[str, Cell]:
    return {
        "Test": SHORT_NAMES[test.test] if test else None,
        "p": p_value(test.p) if test else None,
        "Favours": (test.favours or "neither") if test else None,
    }


def _notes(
    results: Mapping[str, Result], found: ComparisonFindings, tests: Mapping[str, FitTest], alike: bool
) -> Iterator[str]:
    first = next(iter(results.values()))
    yield f"All are fitted to the same {first.n_tasks:,.10g} tasks."
    if not alike:
        yield "The models explain different measures, so the log-likelihood is that of their choices alone."
    if tests:
        meanings = {"LR": " LR is the likelihood ratio.", "BAS": " BAS is Ben-Akiva and Swait's bound."}
        used = "".join(
            text for name, text in meanings.items() if any(SHORT_NAMES[one.test] == name for one in tests.values())
        )
        yield f"Each model is tested against `{found.against}`, at 5%.{used}"
    if caveats := [name for name, test in tests.items() if len(test.notes) > (test.design_effect is not None)]:
        yield f"The tests of {listed(caveats)} have caveats. To read them, compare that pair alone."
    if any(test.design_effect for test in tests.values()):
        yield "Where errors are robust, the likelihood ratio is divided by its design effect."
    untested: dict[str, str] = {}
    for refused in found.refused:
        if refused.test != "Poe" and (name := _other(refused.models, found)) not in tests:
            untested.setdefault(name, refused.reason)
    if untested:
        name, reason = next(iter(untested.items()))
        yield f"No test applies to {listed(untested)}" + f". For `{name}`" * (len(untested) > 1) + f": {reason}."
    if found.validation:
        yield "Held out is the log-likelihood of each fold, predicted from a fit to the other people."
    if failed := [name for name, folds in found.validation.items() if not all(fold.converged for fold in folds)]:
        yield f"For {listed(failed)}, the fit to at least one fold did not converge."
