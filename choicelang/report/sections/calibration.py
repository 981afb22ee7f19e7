"""The tables that stand for a fit's statistics once its constants have been calibrated."""

from pathlib import Path

from choicelang.report.table import Cell, ReportTable, decimals, without_blank_columns
from choicelang.runtime.results.result import Calibration, Result

NOTE = (
    "The constants are no longer estimates, so there is no log-likelihood. They follow the other parameters in every "
    "interval, with the targets taken as exact."
)


def calibration_table(result: Result, calibration: Calibration) -> ReportTable:
    rows: list[tuple[str, Cell]] = [
        ("Status", "calibrated" if result.converged else "calibrated, from a fit that had NOT CONVERGED"),
        ("Fitted to", f"{result.n_persons:,.10g} people, {result.n_tasks:,.10g} tasks, from {result.sample.name}"),
        ("Shares met on", calibration.data),
        ("  with the weights", calibration.weight),
        ("  in each segment of", calibration.by),
    ]
    title = f"Calibration of {Path(result.model.file).name}"
    return ReportTable(title, (), [row for row in rows if row[1] is not None], [NOTE])


def target_tables(result: Result, calibration: Calibration) -> list[ReportTable]:
    targets = [
        (segment if calibration.by else None, label, decimals(share, 4))
        for segment, shares in calibration.targets.items()
        for label, share in shares.items()
    ]
    now = {name: result.parameters[name].estimate for name in calibration.estimates}
    moves = [(name, old, now[name], now[name] - old) for name, old in calibration.estimates.items()]
    return [
        without_blank_columns(ReportTable("Targets", ("Segment", "Alternative", "Share"), targets)),
        ReportTable("Constants", ("Parameter", "Estimated", "Calibrated", "Change"), moves),
    ]
