"""`choice bootstrap`"""

from pathlib import Path

import click

import choicelang
from choicelang.cli import options, outputs
from choicelang.cli.printing import show
from choicelang.cli.progress import progress


@click.command("bootstrap")
@click.argument("result", type=options.FILE)
@click.option("-n", "--replicates", default=200, show_default=True, metavar="N", help="Resamples to fit.")
@click.option("--data", type=options.FILE, help="The data that were fitted, if they have moved.")
@click.option("-o", "--output", type=outputs.TABLE, help="Write each replicate: .csv, .tsv, .parquet or .xlsx.")
@options.json
@options.seed
@options.threads
@options.scheduler
def command(
    result: Path,
    replicates: int,
    data: Path | None,
    output: Path | None,
    json_path: str | None,
    seed: int | None,
    threads: int | None,
    scheduler: str | None,
) -> None:
    """Resample people for the intervals of a saved result."""
    from choicelang.runtime.data.tables.writer import write_table
    from choicelang.runtime.results.saved import json_text

    with progress() as tell:
        fit = choicelang.load_fit(result, data, threads=threads)
        found = fit.bootstrap(replicates, seed=seed, scheduler=scheduler, progress=tell)
    show(str(found), json_text(found.summary), json_path)
    if output:
        write_table(found.estimates, output)
