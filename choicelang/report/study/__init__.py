"""A study's findings as tables, data files and plots."""

from pathlib import Path

from choicelang.experiments.study import Findings
from choicelang.report import terminal
from choicelang.report.study.plots import PLOTS, write_plots
from choicelang.report.study.tables import labelled, study_tables
from choicelang.runtime.data.tables import write_table
from choicelang.runtime.data.writing import writing

FRAMES = ("summary", "fits", "estimates", "wtp")
FILES = (*(f"{name}.csv" for name in FRAMES), "summary.txt", *(f"{name}.png" for name in PLOTS))


def write_findings(findings: Findings, folder: Path) -> None:
    """Write those of `FILES` that have something to show, and remove any others that an earlier run left."""
    for name in FRAMES:
        if (frame := getattr(findings, name)).height:
            write_table(labelled(findings, frame), folder / f"{name}.csv")
        else:
            (folder / f"{name}.csv").unlink(missing_ok=True)
    with writing(folder / "summary.txt") as draft:
        draft.write_text(terminal.render(study_tables(findings)) + "\n", encoding="utf-8")
    write_plots(findings, folder)
