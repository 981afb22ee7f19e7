"""`choice classes`"""

import re
from pathlib import Path
from typing import Any

import click

import choicelang
from choicelang.cli import options
from choicelang.cli.fit import NOT_CONVERGED
from choicelang.cli.printing import show
from choicelang.cli.progress import progress


def _range(context: click.Context, parameter: click.Parameter, text: str) -> range:
    if not (ends := re.fullmatch(r"([0-9]{1,9})(?:\.\.([0-9]{1,9}))?", text)):
        raise click.BadParameter("write a range such as 1..5")
    return range(int(ends[1]), int(ends[2] or ends[1]) + 1)


@click.command("classes")
@options.model
@click.argument("counts", metavar="LOW..HIGH", callback=_range)
@options.data
@options.option
@options.json
@options.draws
@options.seed
@options.starts
@options.errors
@options.threads
@options.scheduler
def command(
    model: Path, chosen: dict[str, str], counts: range, data: Path | None, json_path: str | None, **settings: Any
) -> None:
    """Fit a model with each number of classes in a range, and compare the fits."""
    with progress() as tell:
        fits = choicelang.load(model, chosen).fit_classes(counts, data, progress=tell, **settings)
    show(str(fits), fits.to_json(), json_path)
    if failed := [str(number) for number, fit in fits.items() if not fit.converged]:
        click.echo(f"{model}: not converged with {', '.join(failed)} classes", err=True)
        raise SystemExit(NOT_CONVERGED)
