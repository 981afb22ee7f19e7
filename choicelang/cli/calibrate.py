"""`choice calibrate`"""

from pathlib import Path

import click

import choicelang
from choicelang.cli import options, outputs
from choicelang.cli.progress import progress


@click.command("calibrate")
@click.argument("result", type=options.FILE)
@click.option("--shares", required=True, type=options.FILE, help="Targets: `alternative`, `share`, perhaps a segment.")
@click.option("-o", "--output", required=True, type=outputs.DOCUMENT, help="Write the new result here.")
@click.option("--data", type=options.FILE, help="Meet the shares on these data; by default, those that were fitted.")
@options.fitted_data
@options.weight
@options.tables
@options.threads
def command(
    result: Path,
    shares: Path,
    output: Path,
    data: Path | None,
    fitted_data: Path | None,
    weight: str | None,
    tables: dict[str, str],
    threads: int | None,
) -> None:
    """Move a fit's constants until its predicted shares meet targets."""
    fit = choicelang.load_fit(result, fitted_data, threads=threads)
    with progress() as tell:
        tell("calibrating")
        calibrated = fit.calibrate(shares, data, weight=weight, tables=tables)
    calibrated.save(output)
    click.echo(repr(calibrated))
