"""The headings of a table's columns."""

from collections.abc import Mapping, Sequence

from choicelang.report.journal.layout import TableEntry, TableRow
from choicelang.report.journal.options import TableOptions
from choicelang.runtime.results.result import Result


def head_rows(
    results: Mapping[str, Result], columns: Mapping[str, Sequence[str]], options: TableOptions
) -> list[TableRow]:
    """A row of models and, if any has several `columns`, a row of those."""
    width = 2 if options.beside else 1
    models = [
        TableEntry(name + " (not converged)" * (not result.converged), span=width * (len(columns[name]) or 1))
        for name, result in results.items()
    ]
    parts = [TableEntry(label, span=width) for name in results for label in columns[name] or [""]]
    return [TableRow("", models), *[TableRow("", parts)] * any(columns.values())]
