"""The foot of a table: each model's fit and sample."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from choicelang.report.journal.layout import TableEntry, TablePanel, TableRow
from choicelang.report.journal.numbers import number
from choicelang.runtime.results.result import Result


def statistics_panel(results: Mapping[str, Result], spans: Sequence[int]) -> TablePanel:
    columns = [_statistics(result) for result in results.values()]
    rows = [
        TableRow(label, [_entry(*column[label], span) for column, span in zip(columns, spans, strict=True)])
        for label in columns[0]
    ]
    return TablePanel("", [row for row in rows if any(entry.text for entry in row.entries)])


def _statistics(result: Result) -> dict[str, tuple[float | None, int]]:
    """Each statistic with its decimals. Those that count on a maximum are left out for a Bayesian fit."""
    maximum = not result.posterior
    return {
        "Log-likelihood": (result.loglik, 2),
        "Log-likelihood of the choices": (result.figures.loglik_choices, 2),
        "Adjusted ρ²": (result.rho_squared_adjusted if maximum else None, 3),
        "AIC": (result.aic if maximum else None, 1),
        "BIC": (result.bic if maximum else None, 1),
        "WAIC": (result.posterior.waic if result.posterior else None, 1),
        "Parameters": (result.n_parameters, 1 if result.n_parameters % 1 else 0),
        "Observations": (result.n_tasks, 0),
        "Respondents": (result.n_persons if result.n_persons != result.n_tasks else None, 0),
    }


def _entry(value: float | None, decimals: int, span: int) -> TableEntry:
    if value is None or not math.isfinite(value):
        return TableEntry(span=span)
    return replace(number(value, decimals), span=span, centred=True)
