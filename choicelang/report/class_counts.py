"""Fits with different numbers of classes, side by side."""

from collections.abc import Mapping

from choicelang.report.table import Cell, ReportTable, decimals
from choicelang.runtime.results.records import Record
from choicelang.runtime.results.result import Result

HEADERS = ("Classes", "Log-likelihood", "Parameters", "AIC", "BIC", "CAIC", "Entropy", "Smallest", "Starts at best", "")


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
        )
        for number, result in results.items()
    ]


def counts_table(results: Mapping[int, Result]) -> ReportTable:
    found = records(results)
    sound = [record for record in found if record.converged]
    best = {key: min(sound, key=lambda record: record[key]) for key in ("aic", "bic", "caic") if sound}
    rows = [_row(record, [key.upper() for key in best if best[key] is record]) for record in found]
    notes = ["Smallest is the share of the smallest class. Only fits that converged can be lowest."]
    notes += [f"With {number}: {result.reason}." for number, result in results.items() if not result.converged]
    return ReportTable("Numbers of classes", HEADERS, rows, notes)


def _row(record: ClassCount, lowest: list[str]) -> tuple[Cell, ...]:
    return (
        record.classes,
        decimals(record.loglik, 3),
        f"{record.n_parameters:.4g}" if record.n_parameters % 1 else int(record.n_parameters),
        *(decimals(record[key], 1) for key in ("aic", "bic", "caic")),
        *(decimals(record[key], 3) for key in ("entropy", "smallest_share")),
        f"{record.starts_at_best} of {record.starts}",
        f"lowest {', '.join(lowest)}" if lowest else "" if record.converged else "NOT CONVERGED",
    )
