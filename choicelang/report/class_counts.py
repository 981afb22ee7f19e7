"""Fits with different numbers of classes, side by side."""

from collections.abc import Mapping

from choicelang.report.table import Cell, ReportTable, decimals
from choicelang.runtime.results.records import Record
from choicelang.runtime.results.result import Result

OF_A_MAXIMUM, OF_A_POSTERIOR = ("aic", "bic", "caic"), ("waic",)  # the criteria


class ClassCount(Record):
    """How well one number of classes fits."""

    classes: int
    converged: bool
    loglik: float
    n_parameters: float
    aic: float
    bic: float
    caic: float
    entropy: float | None
    smallest_share: float
    starts: int
    starts_at_best: int
    waic: float | None = None  # of a Bayesian fit


def records(results: Mapping[int, Result]) -> list[ClassCount]:
    """Summarise each fit, by its number of classes."""
    return [
        ClassCount(
            classes=number,
            converged=result.converged,
            loglik=result.loglik,
            n_parameters=result.n_parameters,
            aic=result.aic,
            bic=result.bic,
            caic=result.caic,
            entropy=result.figures["classes"]["entropy"],
            smallest_share=min(share["estimate"] for share in result.figures["classes"]["shares"].values()),
            starts=len(result.search.start_logliks),
            starts_at_best=result.search.starts_at_best,
            waic=result.posterior.waic if result.posterior else None,
        )
        for number, result in results.items()
    ]


def counts_table(results: Mapping[int, Result]) -> ReportTable:
    found = records(results)
    sound = [record for record in found if record.converged]
    criteria = OF_A_POSTERIOR if any(result.posterior for result in results.values()) else OF_A_MAXIMUM
    best = {key: min(sound, key=lambda record: record[key]) for key in criteria if sound}
    rows = [_row(record, criteria, [key.upper() for key in best if best[key] is record]) for record in found]
    notes = ["Smallest is the share of the smallest class. Only fits that converged can be lowest."]
    notes += [f"With {number}: {result.reason}." for number, result in results.items() if not result.converged]
    first, last = ("Classes", "Log-likelihood", "Parameters"), ("Entropy", "Smallest", "Starts at best", "")
    return ReportTable("Numbers of classes", (*first, *map(str.upper, criteria), *last), rows, notes)


def _row(record: ClassCount, criteria: tuple[str, ...], lowest: list[str]) -> tuple[Cell, ...]:
    return (
        record.classes,
        decimals(record.loglik, 3),
        f"{record.n_parameters:.4g}" if record.n_parameters % 1 else int(record.n_parameters),
        *(decimals(record[key], 1) for key in criteria),
        *(decimals(record[key], 3) for key in ("entropy", "smallest_share")),
        f"{record.starts_at_best} of {record.starts}",
        f"lowest {', '.join(lowest)}" if lowest else "" if record.converged else "NOT CONVERGED",
    )
