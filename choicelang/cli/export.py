"""`choice export`"""

from pathlib import Path

import click

import choicelang
from choicelang.cli import options


@click.command("export")
@click.argument("result", type=options.FILE)
@click.option("--to", required=True, type=click.Choice(["activitysim"]), help="The program that will apply the model.")
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), default=".", help="The folder.")
@click.option("--name", help="What the files' names start with; by default, the result's.")
@options.fitted_data
def command(result: Path, to: str, output: Path, name: str | None, fitted_data: Path | None) -> None:
    """Write a fit as another program's specification, coefficient and nest files."""
    for path in choicelang.load_fit(result, fitted_data).export(output, to=to, name=name or result.stem):
        click.echo(f"wrote {path}")
