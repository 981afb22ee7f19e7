"""`choice fit`"""

from pathlib import Path
from typing import Any

import click

import choicelang
from choicelang.cli import options, outputs
from choicelang.cli.progress import progress
from choicelang.dsl.diagnostics import error
from choicelang.dsl.settings import ITERATIONS, METHODS, MOST_CHAINS

NOT_CONVERGED = 3


@click.command("fit")
@options.model
@options.data
@options.option
@options.json
@click.option("--people", type=outputs.TABLE, help="Write each person's posterior to this table.")
@click.option("--method", type=click.Choice(METHODS), help="Maximise the likelihood, or sample the posterior.")
@click.option("--chains", type=click.IntRange(1, MOST_CHAINS), metavar="N", help="Chains, for --method bayes.")
@click.option("--iterations", type=click.IntRange(*ITERATIONS), metavar="N", help="Draws in each chain.")
@click.option("--draws-to", type=outputs.TABLE, help="Write the posterior's draws to this table.")
@options.draws
@options.seed
@options.starts
@click.option("--start", type=options.FILE, metavar="RESULT", help="Start from the estimates in this saved result.")
@options.errors
@options.threads
@options.scheduler
@click.option("--allow-unidentified", is_flag=True, help="For teaching: fit anyway, without standard errors.")
def command(
    model: Path, chosen: dict[str, str], data: Path | None, json_path: str | None, people: Path | None, **settings: Any
) -> None:
    """Estimate a model and print the result."""
    if settings["start"] and json_path and settings["start"].resolve() == Path(json_path).resolve():
        from choicelang.cli.interrupted import resumable

        settings["start"] = resumable(settings["start"])
    draws_to = settings.pop("draws_to")
    try:
        with progress() as show:
            loaded = choicelang.load(model, chosen)
            if draws_to and (settings["method"] or loaded.checked.settings.method) != "bayes":
                raise error("no-posterior", None, "`--draws-to` needs a Bayesian fit", "add `--method bayes`")
            fit = loaded.fit(data, progress=show, **settings)
    except choicelang.FitInterrupted as interrupt:
        from choicelang.cli.interrupted import keep_best_point

        keep_best_point(interrupt.result, model, json_path)
        raise
    try:  # first, since printing waits for a slow reader
        if json_path and json_path != "-":
            fit.save(json_path)
    finally:
        click.echo(fit.to_json() if json_path == "-" else f"{fit}\n", nl=False)
    for path, table in ((draws_to, fit.posterior_draws), (people, fit.people)):
        if path:
            from choicelang.runtime.data.tables.writer import write_table

            write_table(table(), path)
    if not fit.converged:
        click.echo(f"{model}: not converged: {fit.reason}", err=True)
        raise SystemExit(NOT_CONVERGED)
