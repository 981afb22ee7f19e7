"""`choice classes`"""

import re
from pathlib import Path
from typing import Any

import click

import choicelang
from choicelang.cli import options
from choicelang.cli.fit import NOT_CONVERGED
from choicelang.cli.progress import progress
from choicelang.runtime.writing import writing


def _range(context: click.Context, parameter: click.Parameter, text: str) -> range:
    if not (ends := re.fullmatch(r"([0-9]{1,9})(?:\.\.([0-9]{1,9}))?", text)):
        raise click.BadParameter("write a range such as 1..5")
    return range(int(ends[1]), int(ends[2] or ends[1]) + 1)


@click.command("classes")
@options.model
@click.argument("counts", metavar="LOW..HIGH", callback=_range)
@options.data
@options.json
@options.draws
@options.seed
@options.starts
@options.threads
def command(model: Path, counts: range, data: Path | None, json_path: str | None, **settings: Any) -> None:
    """Fit a model with each number of classes in a range, and compare the fits."""
    with progress() as show:
        fits = choicelang.load(model).fit_classes(counts, data, progress=show, **settings)
    click.echo(fits.to_json() if json_path == "-" else f"{fits}\n", nl=False)
    if json_path and json_path != "-":
        with writing(Path(json_path)) as draft:
            draft.write_text(fits.to_json(), encoding="utf-8")
    if failed := [str(number) for number, fit in fits.items() if not fit.converged]:
        click.echo(f"{model}: not converged with {', '.join(failed)} classes", err=True)
        raise SystemExit(NOT_CONVERGED)
