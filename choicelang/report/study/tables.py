"""A study's summary, laid out for reading."""

import math

import polars as pl

from choicelang.experiments.study import Findings
from choicelang.experiments.study.plan import checked
from choicelang.report.labels import shown_name
from choicelang.report.table import Cell, ReportTable, ShownNumber, shown

MOST_ROWS = 80  # of a table by setting; a longer one is given over all settings
MOST_REASONS = 10

_FITS = {
    "converged": "converged",
    "at_bound": "at a bound",
    "loglik_gain": "LL gain",
    "best_aic": "best AIC",
    "best_bic": "best BIC",
}
_ESTIMATES = {
    "true": "true",
    "mean": "mean",
    "bias": "bias",
    "median_bias": "median bias",
    "rmse": "RMSE",
    "se": "mean s.e.",
    "coverage": "coverage",
    "power": "power",
}
_WTP = {
    "wtp_true": "true",
    "wtp_bias": "bias",
    "wtp_rmse": "RMSE",
    "wtp_normalised_error": "normalised error",
    "wtp_overlap": "overlap",
}
_SHARES = ("converged", "at_bound", "best_aic", "best_bic", "coverage", "power", "wtp_overlap")
_PLAIN = ("true", "mean", "se", "wtp_true", "converged", "at_bound")


def labelled(findings: Findings, frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with a column for each line of the grid, and its settings counted from 1."""
    joined = frame.join(findings.settings, on="setting", how="left", maintain_order="left", suffix=" of the grid")
    first = ["setting", *(name for name in joined.columns if name not in frame.columns)]
    return joined.select(*first, *(name for name in frame.columns if name != "setting")).with_columns(
        pl.col("setting") + 1
    )


def reported(findings: Findings) -> pl.DataFrame:
    """The summary, without the parameters that the study's `report` leaves out."""
    others = pl.col("quantity").is_null() | pl.col("statistic").str.starts_with("wtp_")
    names = findings.plan.report
    return findings.summary.filter(others | pl.col("quantity").is_in(names)) if names else findings.summary


def study_tables(findings: Findings) -> list[ReportTable]:
    plan, fits = findings.plan, findings.fits
    first = plan.protocol.candidates[0].name
    overview: list[list[Cell]] = [
        ["Settings", f"{fits['setting'].n_unique():,} of {len(plan.settings):,}"],
        ["Replications", f"{plan.replications:,}"],
        ["Fits", f"{fits.height:,}, of which {fits['converged'].sum():,} converged"],
    ]
    notes = ["All data are simulated. Monte Carlo errors are in brackets. Failed fits count only as failures."]
    if kept := [candidate.name for candidate in plan.protocol.candidates if candidate.allow_unidentified]:
        notes.append(f"Fits of {', '.join(kept)} that are not identified are counted all the same.")
    at_limit = fits.filter("converged", ~pl.col("counted")).group_by("candidate", maintain_order=True).len()
    if at_limit.height:
        counts = ", ".join(f"{count:,} of {name}" for name, count in at_limit.rows())
        notes.append(f"Fits whose maximum is at a limit have converged, but enter no other statistic: {counts}.")
    comparison = (
        f"LL gain is in the log-likelihood of the choices and outcomes, over {first}. "
        "AIC and BIC are compared among candidates that explain the same answers, where all of them converged."
    )
    intervals = "Coverage is how often the 95% interval holds the truth, and power how often it excludes zero."
    tables = [
        ReportTable(f"Study {plan.entries.source.name}", (), overview, notes),
        _table(findings, "Fits", _FITS, [comparison] * (len(plan.protocol.candidates) > 1)),
        _table(findings, "Estimates", _ESTIMATES, [f"{intervals} A fit at a bound has none, and counts as a miss."]),
        _table(
            findings, "Each person's WTP", _WTP, ["Overlap is the area shared by the true and estimated densities."]
        ),
        _failures(fits),
    ]
    return [table for table in tables if table.rows]


def _table(findings: Findings, title: str, headers: dict[str, str], notes: list[str]) -> ReportTable:
    rows = reported(findings).filter(pl.col("statistic").is_in(list(headers)))
    keys = ["candidate", *(key for key in ("quantity", "group") if rows[key].count())]
    pooled = rows.drop_nulls("setting").n_unique(["setting", *keys]) > MOST_ROWS and rows["setting"].has_nulls()
    rows = rows.filter(pl.col("setting").is_null() == pooled)
    if pooled:
        title, notes = f"{title}, over all settings", [*notes, "summary.csv has each setting."]
    cells: dict[tuple, dict[str, Cell]] = {}
    for row in rows.iter_rows(named=True):
        cells.setdefault((row["setting"], *(row[key] for key in keys)), {})[row["statistic"]] = _cell(row)
    present = [name for name in headers if name in rows["statistic"]]
    settings, names = findings.plan.settings, [candidate.name for candidate in findings.plan.protocol.candidates]
    labels = _labels(findings)
    body = [
        [
            *(() if at is None else map(str, settings[at].labels.values())),
            *(_shown_key(kind, key, labels) for kind, key in zip(keys, rest, strict=True)),
            *map(found.get, present),
        ]
        for (at, *rest), found in sorted(cells.items(), key=lambda item: (item[0][0] or 0, names.index(item[0][1])))
    ]
    columns = [findings.plan.protocol.wtp_by or key if key == "group" else key for key in keys]
    return ReportTable(
        title, [*(() if pooled else settings[0].labels), *columns, *map(headers.__getitem__, present)], body, notes
    )


def _labels(findings: Findings) -> dict[str, str]:
    """Those of the candidates' `label` lines. Where two differ, the first candidate's counts."""
    models = [checked(candidate.model) for candidate in reversed(findings.plan.protocol.candidates)]
    return {name: caption.text for model in models for name, caption in model.captions.items()}


def _shown_key(kind: str, key: str | None, labels: dict[str, str]) -> str:
    if key is None:
        return "all"
    return shown_name(key, labels) if kind == "quantity" else key


def _cell(row: dict) -> ShownNumber:
    value, error, statistic = row["value"], row["mc_error"], row["statistic"]
    if statistic in _SHARES:
        text, bracket = f"{value:.1%}", f"{100 * (error or 0):.1f}"
    elif error and 1e-6 < error < 1e6 and statistic not in _PLAIN:
        places = max(0, 1 - math.floor(math.log10(error)))
        text, bracket = f"{value:.{places}f}", f"{error:.{places}f}"
    else:
        text, bracket = shown(value), shown(error)
    return ShownNumber(value, text if error is None or statistic in _PLAIN else f"{text} ({bracket})")


def _failures(fits: pl.DataFrame) -> ReportTable:
    reason = pl.col("reason").str.replace(r" \(scaled gradient .*\)", "")
    counts = fits.filter(~pl.col("converged")).group_by("candidate", reason, maintain_order=True).len()
    counts = counts.sort("len", descending=True, maintain_order=True).select("candidate", "len", "reason")
    notes = [f"fits.csv has {counts.height - MOST_REASONS:,} rarer reasons."] * (counts.height > MOST_REASONS)
    return ReportTable("Failed fits", ["candidate", "fits", "reason"], counts.head(MOST_REASONS).rows(), notes)
