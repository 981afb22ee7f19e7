"""The tables of a Bayesian fit: how the run went, the posterior, and the priors."""

import math
from dataclasses import replace

from choicelang.report.sections.estimates import fit_table
from choicelang.report.table import Cell, ReportTable, decimals
from choicelang.runtime.results.posterior import Posterior
from choicelang.runtime.results.result import Estimate, Result

# Rows of any fit's table that are about a maximum
OF_A_MAXIMUM = ("Status", "AIC", "BIC", "  adjusted", "Starts", "Draws", "Time")
STRETCHED = "The draws are stretched about their mean to the robust (sandwich) covariance, after their diagnostics."


def run_table(result: Result, posterior: Posterior) -> ReportTable:
    table, sampled = fit_table(result), [found for found in result.parameters.values() if found.ess is not None]
    chains = f"{posterior.chains} of {posterior.iterations:,} draws, each after {posterior.warm_up:,} of warm-up"
    rows: list[tuple[Cell, ...]] = [
        ("Status", "sampled, and the diagnostics pass" if result.converged else "NOT CONVERGED"),
        *(tuple(row) for row in table.rows if row[0] not in OF_A_MAXIMUM),
        ("WAIC", decimals(posterior.waic, 1)),
        ("  effective parameters", decimals(posterior.waic_parameters, 1)),
        ("Chains", chains),
        ("Largest R-hat", decimals(max((found.rhat or math.inf for found in sampled), default=None), 3)),
        ("Fewest effective draws", f"{min(map(_effective, sampled), default=0):,}"),
        *(tuple(row) for row in table.rows if row[0] == "Time"),
    ]
    notes = ["The log-likelihood is at the posterior mean of the parameters.", *[STRETCHED] * posterior.stretched]
    return replace(table, rows=rows, notes=[*table.notes, *notes])


def posterior_table(result: Result) -> ReportTable:
    headers = ("Parameter", "Mean", "Std. dev.", "95% low", "95% high", "R-hat", "Eff. draws", "")
    hidden = {name for spline in result.figures.get("splines", {}).values() for name in spline["parameters"]}
    rows = [_row(name, found) for name, found in result.parameters.items() if name not in hidden]
    width = len(headers) - (not any(row[-1] for row in rows))
    note = "Intervals are the posterior's quantiles. Effective draws are the fewer of the bulk's and the tails'."
    return ReportTable("Posterior", headers[:width], [row[:width] for row in rows], [note])


def priors_table(posterior: Posterior) -> ReportTable:
    rows = [(prior.of, prior.distribution, "default" if prior.default else "stated") for prior in posterior.priors]
    notes = ["Default priors are weak, and follow the units of the data."]
    return ReportTable(
        "Priors", ("Parameter", "Prior", ""), rows, notes * any(prior.default for prior in posterior.priors)
    )


def _effective(found: Estimate) -> int:
    return round(min(found.ess or 0, found.ess_tail or 0))


def _row(name: str, found: Estimate) -> tuple[Cell, ...]:
    if found.ess is None:
        remark = "implied" if found.implied else "calibrated" if found.calibrated else "fixed"
        return name, found.estimate, found.se, found.low, found.high, None, None, remark
    return name, found.estimate, found.se, found.low, found.high, decimals(found.rhat, 3), _effective(found), ""
