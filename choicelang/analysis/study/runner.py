"""A study from beginning to end."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import Any

from choicelang.analysis.study.journal import open_journal
from choicelang.analysis.study.plan import read_plan
from choicelang.analysis.study.replication import replicate
from choicelang.analysis.study.summary import Findings, summarise
from choicelang.analysis.study.trial import tried
from choicelang.runtime.execution import pool


def run_study(
    path: Path,
    folder: Path,
    overrides: Mapping[str, Any],
    scheduler: object = None,
    workers: int | None = None,
    restart: bool = False,
    progress: Callable[[str], None] = lambda message: None,
) -> Findings:
    """Run the replications that `folder` does not have yet."""
    began = monotonic()
    progress("checking the settings")
    plan = tried(read_plan(path, overrides))
    with pool(scheduler, workers) as others, open_journal(folder, plan, restart) as journal:
        done, job = journal.done(), partial(replicate, plan.protocol)
        # Each round covers the grid, so that a study that is stopped early has something for every setting.
        rounds = range(1, plan.replications + 1)
        due = [
            (setting, number) for number in rounds for setting in plan.settings if (setting.number, number) not in done
        ]
        # The first is run here: it shows any mistake at once, and compiles the kernels for all local workers.
        first = enumerate(map(job, due[:1]))
        rest = ((at + 1, fits) for at, fits in others.finished(job, due[1:]))
        total, fitted, converged = plan.replications * len(plan.settings), 0, 0
        for count, (at, fits) in enumerate(chain(first, rest), 1):
            journal.add(due[at][0].number, due[at][1], fits)
            fitted, converged = fitted + len(fits), converged + sum(fit["converged"] for fit in fits)
            seconds = monotonic() - began
            progress(
                f"sample {total - len(due) + count:,} of {total:,}, {fitted / seconds:.1f} fits a second, "
                f"{fitted - converged:,} not converged, {seconds / count * (len(due) - count) / 60:.1f} minutes to go"
            )
        run = {"fits": fitted, "converged": converged, "seconds": monotonic() - began}
        return summarise(plan, journal.records(plan.replications), run)
