"""`choice simulate`"""

from pathlib import Path
from typing import Any

import click

import choicelang
from choicelang.cli import options, outputs


def _values(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, float | None]:
    return {name: click.FLOAT(text, option, context) for name, text in options.pairs(context, option, given).items()}


@click.command("simulate")
@options.model
@options.option
@click.option("--design", "--data", type=options.FILE, help="The rows to answer. By default, random from `levels`.")
@click.option("--people", type=int, metavar="N", help="By default 500, or as many as the design has.")
@click.option("--tasks", type=int, metavar="N", help="For each person. By default 8, or as many as the design has.")
@click.option("--set", "values", multiple=True, callback=_values, metavar="NAME=VALUE", help="A true value.")
@click.option("--result", type=options.FILE, help="Take the true values from this saved fit.")
@click.option("--true", multiple=True, metavar="NAME", help="Keep this `let` too, as `true.NAME`.")
@options.seed
@click.option("-o", "--output", type=outputs.TABLE, help="A .csv, .tsv, .parquet or .xlsx file. By default, print CSV.")
def command(model: Path, chosen: dict[str, str], design: Path | None, output: Path | None, **settings: Any) -> None:
    """Draw a sample of answers from a model."""
    from choicelang.runtime.data.tables.writer import inert_cells, write_table

    frame = choicelang.load(model, chosen).simulate(design, **settings)
    if output:
        write_table(frame, output)
        click.echo(f"{output}: {frame.height:,} simulated rows", err=True)
    else:
        click.echo(inert_cells(frame).write_csv(), nl=False)
