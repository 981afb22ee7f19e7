"""`choice fit`"""

from pathlib import Path
from typing import Any

import click

import choicelang
from choicelang.cli import options, outputs
from choicelang.cli.progress import progress

NOT_CONVERGED = 3


@click.command("fit")
@options.model
@options.data
@options.option
@options.json
@click.option("--people", type=outputs.TABLE, help="Write each person's posterior to this table.")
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
    try:
        with progress() as show:
            fit = choicelang.load(model, chosen).fit(data, progress=show, **settings)
    except choicelang.FitInterrupted as interrupt:
        from choicelang.cli.interrupted import keep_best_point

        keep_best_point(interrupt.result, model, json_path)
        raise
    try:  # first, since printing waits for a slow reader
        if json_path and json_path != "-":
            fit.save(json_path)
    finally:
        click.echo(fit.to_json() if json_path == "-" else f"{fit}\n", nl=False)
    if people:
        from choicelang.runtime.data.tables.writer import write_table

        write_table(fit.people(), people)
    if not fit.converged:
        click.echo(f"{model}: not converged: {fit.reason}", err=True)
        raise SystemExit(NOT_CONVERGED)
