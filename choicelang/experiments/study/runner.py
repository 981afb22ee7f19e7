"""A study from beginning to end."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import Any

from choicelang.dsl.diagnostics import did_you_mean, error, listed
from choicelang.dsl.labels import label_text
from choicelang.experiments.study.journal import open_journal
from choicelang.experiments.study.plan import Plan, StudySetting, read_plan
from choicelang.experiments.study.replication import replicate
from choicelang.experiments.study.summary import Findings, RunSummary, summarise
from choicelang.experiments.study.trial import checked_on_trial
from choicelang.runtime.execution.pools import pool

MANY_FITS = 100  # however small, these take longer than processes take to start


def run_study(
    path: Path,
    folder: Path,
    overrides: Mapping[str, Any],
    only: Mapping[str, object],
    scheduler: object = None,
    workers: int | None = None,
    restart: bool = False,
    progress: Callable[[str], None] = lambda message: None,
) -> Findings:
    """Run the replications that `folder` does not have yet. `only` picks a case on some lines of the grid."""
    began = monotonic()
    progress("checking the settings")
    plan = checked_on_trial(read_plan(path, overrides))
    settings = _chosen(plan, only)
    with pool(scheduler, workers) as others, open_journal(folder, plan, restart) as journal:
        done, job = journal.done(), partial(replicate, plan.protocol)
        # Each round covers the grid, so that a study that is stopped early has something for every setting.
        rounds = range(1, plan.replications + 1)
        due = [(setting, number) for number in rounds for setting in settings if (setting.number, number) not in done]
        if len(due[1:]) * len(plan.protocol.candidates) >= MANY_FITS:
            others.start_early(len(due[1:]), [replicate.__module__])
        # The first is run here: it shows any mistake at once, and compiles the kernels for all local workers.
        first = enumerate(map(job, due[:1]))
        rest = ((at + 1, fits) for at, fits in others.finished(job, due[1:]))
        total, fitted, converged = plan.replications * len(settings), 0, 0
        for count, (at, fits) in enumerate(chain(first, rest), 1):
            journal.add(due[at][0].number, due[at][1], fits)
            fitted, converged = fitted + len(fits), converged + sum(fit.converged for fit in fits)
            seconds = monotonic() - began
            progress(
                f"sample {total - len(due) + count:,} of {total:,}, {fitted / seconds:.1f} fits a second, "
                f"{fitted - converged:,} not converged, {seconds / count * (len(due) - count) / 60:.1f} minutes to go"
            )
        run = RunSummary(fitted, converged, monotonic() - began)
        numbers = {setting.number for setting in settings}
        return summarise(plan, (fit for fit in journal.records(plan.replications) if fit["setting"] in numbers), run)


def _chosen(plan: Plan, only: Mapping[str, object]) -> list[StudySetting]:
    settings = plan.settings
    for name, label in only.items():
        if name not in (lines := settings[0].labels):
            fix = did_you_mean(name, lines, f"it has {listed(lines) or 'none'}")
            raise error("bad-study", None, f"the grid has no line `{name}`", fix)
        cases = [label_text(str(setting.labels[name])) for setting in settings]
        if label_text(str(label)) not in cases:
            message = f"`{name}` has no case `{label}`"
            raise error("bad-study", None, message, f"its cases are {listed(dict.fromkeys(cases))}")
        settings = [setting for setting, case in zip(settings, cases, strict=True) if case == label_text(str(label))]
    return settings
