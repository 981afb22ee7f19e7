"""The variants of a model, ranked."""

from collections.abc import Iterator

from choicelang.analysis.variant_search import RankedVariants, Variant
from choicelang.dsl.labels import is_number
from choicelang.report.table import Cell, ReportTable, decimals, without_blank_columns
from choicelang.runtime.results.records import Record


class VariantRow(Record):
    """One variant. `sample` numbers the samples from 1, and `rank` is among the converged fits to the same one."""

    options: dict[str, str | float]
    converged: bool
    reason: str
    sample: int | None = None
    rank: int | None = None
    loglik: float | None = None
    n_parameters: float | None = None
    n_tasks: float | None = None
    aic: float | None = None
    bic: float | None = None
    waic: float | None = None  # of a Bayesian fit, which it ranks


def variant_rows(findings: RankedVariants) -> Iterator[VariantRow]:
    """The variants of each sample, best first, and then those that could not be fitted."""
    for sample, group in enumerate(findings.groups, 1):
        for rank, variant in enumerate(group, 1):
            result = variant.result
            assert result
            statistics = result.loglik, result.n_parameters, result.n_tasks, result.aic, result.bic
            waic = result.posterior.waic if result.posterior else None
            ranked = rank if result.converged else None
            yield VariantRow(_typed(variant), result.converged, result.reason, sample, ranked, *statistics, waic)
    for variant in findings.failed:
        yield VariantRow(_typed(variant), False, variant.errors[0].message)


def variant_tables(findings: RankedVariants) -> list[ReportTable]:
    """A table for each sample, and one of the variants that failed."""
    names = list(findings.groups[0][0].options)
    headers = (*names, "Parameters", "Log-likelihood", "AIC", "BIC", "WAIC", "Above best", "")
    tables = []
    for number, group in enumerate(findings.groups, 1):
        best = group[0].result
        assert best
        sample = f" on sample {number} ({best.n_tasks:,.10g} tasks)" if len(findings.groups) > 1 else ""
        notes = _notes(findings) if group is findings.groups[-1] else []
        rows = [_row(variant, group[0].criterion) for variant in group]
        title = f"Variants{sample}, best {'WAIC' if best.posterior else 'BIC'} first"
        tables.append(without_blank_columns(ReportTable(title, headers, rows, notes)))
    failures = [(*one.options.values(), _failure(one)) for one in findings.failed]
    failures += [
        (*one.options.values(), f"not converged: {one.result.reason}")
        for group in findings.groups
        for one in group
        if one.result and not one.result.converged
    ]
    return tables + [ReportTable("Variants that failed", (*names, "Why"), failures)] * bool(failures)


def _row(variant: Variant, lowest: float) -> tuple[Cell, ...]:
    result = variant.result
    assert result
    count = int(result.n_parameters) if result.n_parameters % 1 == 0 else result.n_parameters
    remark = f"warning: {', '.join(variant.warnings)}" if variant.warnings else None
    return (
        *variant.options.values(),
        count,
        decimals(result.loglik, 3),
        *(None if result.posterior else decimals(value, 1) for value in (result.aic, result.bic)),
        decimals(result.posterior.waic, 1) if result.posterior else None,
        decimals(variant.criterion - lowest, 1) if result.converged else None,
        remark if result.converged else "NOT CONVERGED",
    )


def _failure(variant: Variant) -> str:
    fault = variant.errors[0]
    return f"{fault.message} [{fault.code}]" + (f", at {fault.span}" if fault.span else "")


def _notes(findings: RankedVariants) -> list[str]:
    notes = []
    if len(findings.groups) > 1:
        notes.append("The samples differ in their answers or weights, so fits compare only within their own table.")
    if findings.stepwise:
        fitted = sum(map(len, findings.groups)) + len(findings.failed)
        notes.append(
            f"Stepwise: {fitted:,} of {findings.total:,} variants were tried, changing one option at a time. "
            "A better one may differ in several."
        )
    return [*notes, "Fit a variant with --option NAME=VALUE for its estimates and warnings."]


def _typed(variant: Variant) -> dict[str, str | float]:
    return {name: _number_or_text(value) for name, value in variant.options.items()}


def _number_or_text(value: str) -> str | float:
    if not is_number(value):
        return value
    return int(value) if value.lstrip("-").isdigit() else float(value)
