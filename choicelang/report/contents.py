"""What the report of a fit holds, in order."""

from collections.abc import Iterator

import numpy as np

from choicelang.analysis.comparison.validation import task_shares
from choicelang.analysis.conjoint import figures_for_report
from choicelang.analysis.fitted import Fitted
from choicelang.fitting.checks.level_counts import level_counts
from choicelang.report.document import Figure, Heading, Item, Listing
from choicelang.report.explanation import Subject
from choicelang.report.explanation.parameters import normalisations
from choicelang.report.explanation.structure import structure_items
from choicelang.report.labels import printed
from choicelang.report.sections import result_tables
from choicelang.report.sections.conjoint import conjoint_tables
from choicelang.report.sections.sample import level_tables, sample_tables
from choicelang.report.table import Cell, ReportTable, decimals
from choicelang.runtime.results.result import Result

HIGH_CORRELATION = 0.9
MOST_PAIRS = 10


def report_items(fitted: Fitted, plots: bool) -> Iterator[Item]:
    result, specification = fitted.result, Subject(fitted.model, result=fitted.result).specification
    shares = {} if fitted.without_data else task_shares(fitted)
    if not result.converged:
        yield f"THIS FIT DID NOT CONVERGE, and its numbers are not estimates: {result.reason}."
    if fitted.without_data:
        yield f"Predicted shares, conjoint figures and the spread of WTP are left out, since {fitted.without_data}."
    yield Heading("Results")
    yield from result_tables(result)
    conjoint = figures_for_report(fitted)
    yield from conjoint_tables(conjoint, result)
    if plots:
        from choicelang.report.plots import report_plots

        if figures := list(report_plots(fitted, specification, shares, conjoint)):
            yield Heading("Plots")
            yield from map(Figure, figures)
    yield Heading("Diagnostics")
    yield from map(Listing, result.warnings)
    yield from [] if result.posterior else [_search(result)]
    yield from _correlations(result)
    if shares:
        rows = [
            [printed(name, result), decimals(found["observed"], 4), decimals(found["predicted"], 4)]
            for name, found in shares.items()
        ]
        yield ReportTable("Shares", ["Answer", "Observed", "Predicted"], rows)
    yield Heading("Sample")
    labels = result.figures.labels or {}
    yield from sample_tables(result.sample, labels)
    yield from [] if fitted.without_data else level_tables(level_counts(fitted.problem), labels)
    yield Heading("Model")
    yield from structure_items(specification)
    yield Heading("What is normalised")
    yield from dict.fromkeys(normalisations(specification))
    yield Heading("Model file")
    yield Listing(result.model.text, "choice")
    for path, text in (result.model.included or {}).items():
        if not text.startswith("{"):  # as the saved fit behind a `logsum` does, and no model can
            yield Heading(f"Included file {path}")
            yield Listing(text, "choice")


def _search(result: Result) -> ReportTable:
    search = result.search
    rows: list[tuple[str, Cell]] = [
        ("Iterations", search["iterations"]),
        ("Evaluations", search["evaluations"]),
        ("Scaled gradient", search["scaled_gradient"]),
        ("Seed", str(result.settings.seed)),
        ("Warnings", len(result.warnings)),
    ]
    if len(ends := sorted(filter(None, search["start_logliks"]), reverse=True)) > 1:
        rows.append(("Starts ended between", f"{ends[-1]:.2f} and {ends[0]:.2f}"))
    note = "The scaled gradient is about twice the log-likelihood that one more step would gain."
    return ReportTable("Search", (), rows, [note])


def _correlations(result: Result) -> Iterator[ReportTable]:
    if result.covariance is None:
        return
    names, errors = [printed(name, result) for name in result.parameters], np.sqrt(np.diag(result.covariance))
    with np.errstate(all="ignore"):
        matrix = np.triu(np.nan_to_num(result.covariance / np.outer(errors, errors)), 1)
    determined = [not (found.undetermined or found.at_bound) for found in result.parameters.values()]
    matrix *= np.outer(determined, determined)
    pairs = sorted(np.argwhere(np.abs(matrix) > HIGH_CORRELATION).tolist(), key=lambda at: -abs(matrix[*at]))
    if pairs:
        rows: list[list[Cell]] = [[names[a], names[b], decimals(matrix[a, b], 3)] for a, b in pairs[:MOST_PAIRS]]
        note = f"An error in one comes with an error in the other. Pairs beyond {HIGH_CORRELATION}: {len(pairs):,}."
        yield ReportTable("Highly correlated estimates", ["Parameter", "With", "Correlation"], rows, [note])
