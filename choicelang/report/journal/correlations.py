"""The correlations of random coefficients, as the lower half of a matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.correlations import CorrelationMatrix, correlation_matrices
from choicelang.report.journal import notes
from choicelang.report.journal.layout import JournalTable, TableEntry, TablePanel, TableRow
from choicelang.report.journal.numbers import PlacedEstimate, estimate_rows
from choicelang.report.journal.options import TableOptions
from choicelang.report.journal.rows import TermRow, labels_of, selected
from choicelang.report.labels import shown_name
from choicelang.runtime.results.result import Result

DECIMALS = 2


def correlation_tables(fits: Mapping[str, Fitted], options: TableOptions) -> Iterator[JournalTable]:
    """A table for each `correlate` of each model."""
    digits = DECIMALS if options.digits is None else options.digits
    options = replace(options, brackets=options.brackets or "se", digits=digits, beside=False)
    labels = labels_of((fitted.result for fitted in fits.values()), options.selection)
    for model, fitted in fits.items():
        for matrix in correlation_matrices(fitted):
            variables = selected(
                [TermRow(shown_name(name, labels), [name]) for name in matrix.names], options.selection
            )
            if len(variables) > 1:
                title = "Correlations of the random coefficients" + f" in {model}" * (len(fits) > 1)
                yield _table(
                    title, matrix, {row.names[0]: row.label for row in variables}, {model: fitted.result}, options
                )


def _table(
    title: str,
    matrix: CorrelationMatrix,
    labels: Mapping[str, str],
    results: Mapping[str, Result],
    options: TableOptions,
) -> JournalTable:
    names, rows = list(labels), []
    for at, name in enumerate(names):
        places = [
            PlacedEstimate(matrix.pairs.get(frozenset((name, other))) if other in names[:at] else None)
            for other in names
        ]
        first, *others = estimate_rows(f"({at + 1}) {labels[name]}", places, options)
        rows += [replace(first, entries=[*first.entries[:at], TableEntry("1", 1), *first.entries[at + 1 :]]), *others]
    remarks = list(notes.about_numbers(results, list(matrix.pairs.values()), options))
    if not_normal := [labels[name] for name in names if name in matrix.not_normal]:
        remarks.append(f"For {notes.joined(not_normal)}, the size is that of the underlying normal's correlation.")
    if unsigned := [labels[name] for name in names if name in matrix.unsigned]:
        remarks.append(f"For {notes.joined(unsigned)}, the sign holds where the spread is positive.")
    elif not_normal:
        remarks.append("Signs are those of the coefficients themselves.")
    head = TableRow("", [TableEntry(f"({at})") for at in range(1, len(names) + 1)])
    return JournalTable(title, [head], [TablePanel("", rows)], remarks)
