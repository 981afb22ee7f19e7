"""A study's findings as tables, data files and plots."""

from pathlib import Path

from choicelang.experiments.study import Findings
from choicelang.report import terminal
from choicelang.report.study.plots import PLOTS, study_plots
from choicelang.report.study.tables import labelled, study_tables
from choicelang.runtime.data.tables import write_table
from choicelang.runtime.data.writing import writing


def write_findings(findings: Findings, folder: Path) -> None:
    for name in ("summary", "fits", "estimates", "wtp"):
        (folder / f"{name}.csv").unlink(missing_ok=True)
        if (frame := getattr(findings, name)).height:
            write_table(labelled(findings, frame), folder / f"{name}.csv")
    with writing(folder / "summary.txt") as draft:
        draft.write_text(terminal.render(study_tables(findings)) + "\n", encoding="utf-8")
    for name in PLOTS:
        (folder / f"{name}.png").unlink(missing_ok=True)
    for name, figure in study_plots(findings).items():
        with writing(folder / f"{name}.png") as draft:
            figure.savefig(draft, dpi=90)
