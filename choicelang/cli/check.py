"""`choice check`"""

from pathlib import Path

import click

import choicelang
from choicelang.cli import options


@click.command("check")
@options.model
@options.data
@options.threads
def command(model: Path, data: Path | None, threads: int | None) -> None:
    """Find a model's mistakes without fitting it, and describe its sample."""
    click.echo(choicelang.load(model).check(data, threads=threads))
