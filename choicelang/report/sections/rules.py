"""The tables that belong to a choice rule: the lambdas of nests, and how often screens reject."""

from choicelang.report.table import Cell, ReportTable, ShownNumber, decimals, p_value
from choicelang.runtime.results.model_parts import NestLambda, ScreenRate
from choicelang.runtime.results.result import Result

CONVENTIONS = {
    "normalised": "Utility-maximising form: utilities in a nest are divided by its lambda, which is relative to the "
    "root. A lambda of 1 gives logit. Programs that print mu print 1 / lambda.",
    "non-normalised": "Non-normalised form: lambda multiplies a nest's log-sum, and utilities are not divided by it. "
    "This is consistent with utility maximisation only with equal lambdas.",
}

ALL_TASKS = 1 - 1e-9  # a share that is 1 but for rounding


def tables(result: Result) -> list[ReportTable]:
    lambdas, screens = result.figures.lambdas, result.figures.screens
    return ([_lambdas(lambdas)] if lambdas else []) + ([_screens(screens)] if screens else [])


def _lambdas(found: list[NestLambda]) -> ReportTable:
    several = len({row.choice for row in found}) > 1
    varies = any(row.lowest != row.highest for row in found)
    headers = ["Nest", "Lambda", "Std. error", "z against 1", "p", *["Lowest", "Highest"] * varies]
    notes = [text for name, text in CONVENTIONS.items() if any(row.convention == name for row in found)]
    if varies:
        draws = " and over draws" * any(row.random for row in found)
        notes.append(f"For a lambda that varies, the mean, its test and the range are over the sample{draws}.")
    rows = []
    for row in found:
        name = f"{row.choice}." * several + row.nest + (f" in class {row.class_}" if row.class_ else "")
        cells: list[Cell] = [name, row.estimate, row.se, decimals(row.z_against_one, 2)]
        cells += [p_value(row.p_against_one), row.lowest, row.highest]
        rows.append(cells[: len(headers)])
        bounds = {"1": row.share_above_one} | {f"that of {k}": v for k, v in row.share_above_parent.items()}
        for bound, share in bounds.items():
            if share:
                part = "" if share > ALL_TASKS else f" in {100 * share:.3g}% of tasks"
                notes.append(f"The lambda of {name} is above {bound}{part}: inconsistent with utility maximisation.")
    return ReportTable("Nests", headers, rows, notes)


def _screens(found: list[ScreenRate]) -> ReportTable:
    rows = [(row.text, row.line, _percent(row.rejects)) for row in found]
    note = "The mean probability of rejecting an available alternative that the line applies to, taken by itself."
    return ReportTable("Screening", ("Screen", "Line", "Rejects"), rows, [note])


def _percent(share: float | None) -> ShownNumber | None:
    return None if share is None else ShownNumber(share, f"{share:.1%}")
