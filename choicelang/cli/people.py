"""`choice people`"""

from pathlib import Path

import click

import choicelang
from choicelang.cli import options, outputs


@click.command("people")
@click.argument("result", type=options.FILE)
@click.option("-o", "--output", type=outputs.TABLE, help="A .csv, .tsv, .parquet or .xlsx file; by default, print CSV.")
@click.option("--data", type=options.FILE, help="The data that were fitted, if they have moved.")
@options.threads
def command(result: Path, output: Path | None, data: Path | None, threads: int | None) -> None:
    """Give each person's posterior coefficients, latent scores and class, and what they always choose."""
    from choicelang.analysis.prediction.people import keep_line
    from choicelang.report.terminal import printable
    from choicelang.runtime.data.tables.writer import inert_cells, write_table

    fit = choicelang.load_fit(result, data, threads=threads)
    people = fit.people()
    if output:
        write_table(people, output)
    else:
        click.echo(inert_cells(people).write_csv(), nl=False)
    count, line = keep_line(fit.fitted)
    if count:
        message = f"{count:,} of {people.height:,} people always choose the same alternative. To drop them, add:"
        click.echo(printable(f"{message}\n{line}"), err=True)
