"""`choice study`"""

from pathlib import Path
from typing import Any

import click

import choicelang
from choicelang.cli import options
from choicelang.cli.fit import NOT_CONVERGED
from choicelang.cli.progress import progress


@click.command("study")
@click.argument("file", type=options.FILE)
@click.option(
    "-o", "--output", type=click.Path(file_okay=False), help="The folder of results. By default NAME-results."
)
@click.option("--replications", type=click.IntRange(1), metavar="N", help="In place of the file's own number.")
@click.option("--only", multiple=True, callback=options.pairs, metavar="NAME=CASE", help="Run part of the grid.")
@options.seed
@click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="Processes. By default, one for each core.")
@options.scheduler
@click.option("--restart", is_flag=True, help="Discard the replications that the folder already has.")
def command(file: Path, output: str | None, **settings: Any) -> None:
    """Run a Monte Carlo study, or go on with one that was stopped."""
    with progress() as show:
        study = choicelang.study(file, output, progress=show, **settings)
    click.echo(study)
    fits, converged, seconds = (study.findings.run[key] for key in ("fits", "converged", "seconds"))
    speed = f"{fits:,} new fits in {seconds:,.1f} s, {converged / seconds:.1f} converged a second"
    click.echo(f"{study.folder}: {speed if fits else 'no new fits were needed'}", err=True)
    if not study.fits["counted"].any():
        raise SystemExit(NOT_CONVERGED)
