"""A Monte Carlo study and its findings."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from choicelang.files import own_ledger
from choicelang.runtime.data.writing import announce
from choicelang.runtime.execution.forks import fork_safe

if TYPE_CHECKING:
    from choicelang.experiments.study import Findings


class Study:
    """Printing it gives the summary tables. The same frames are in `folder` as CSV files, beside the plots."""

    def __init__(self, findings: "Findings", folder: Path) -> None:
        from choicelang.report.study.tables import labelled

        self.findings, self.folder = findings, folder
        self.summary: pl.DataFrame = labelled(findings, findings.summary)
        self.fits: pl.DataFrame = labelled(findings, findings.fits)
        self.estimates: pl.DataFrame = labelled(findings, findings.estimates)
        self.wtp: pl.DataFrame = labelled(findings, findings.wtp)

    def __repr__(self) -> str:
        from choicelang.report.study.tables import study_tables
        from choicelang.report.terminal import render

        return render(study_tables(self.findings))


@fork_safe
def study(
    path: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    replications: int | None = None,
    seed: int | None = None,
    only: Mapping[str, object] | None = None,
    workers: int | None = None,
    scheduler: object = None,
    restart: bool = False,
    progress: Callable[[str], None] = lambda message: None,
) -> Study:
    """Run a study file, or go on with it. `output` is a folder; by default `NAME-results` in the working directory.

    `scheduler` is the address of a Dask scheduler, or a client. Without it, `workers` local processes do the work.
    """
    from choicelang.experiments.study import run_study
    from choicelang.experiments.study.journal import NAME as JOURNAL
    from choicelang.report.study import FILES, write_findings

    folder = Path(output or f"{Path(path).stem}-results")
    overrides = {"replications": replications, "seed": seed}
    with own_ledger():
        for name in (JOURNAL, *FILES) if folder.is_dir() else ():
            announce(folder / name, "the study")
        findings = run_study(Path(path), folder, overrides, only or {}, scheduler, workers, restart, progress)
        progress("writing the results")
        write_findings(findings, folder)
    return Study(findings, folder)
