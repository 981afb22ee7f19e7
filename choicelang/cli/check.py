"""`choice check`"""

from pathlib import Path

import click

import choicelang
from choicelang.cli import options


@click.command("check")
@options.model
@options.data
@options.option
@options.threads
def command(model: Path, chosen: dict[str, str], data: Path | None, threads: int | None) -> None:
    """Find a model's mistakes without fitting it, and describe its sample."""
    click.echo(choicelang.load(model, chosen).check(data, threads=threads))
