"""What the commands that write a document share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import choicelang
from choicelang.cli import outputs
from choicelang.cli.progress import progress
from choicelang.report import formats

if TYPE_CHECKING:
    from choicelang.api import Document, Fit

output = click.option("-o", "--output", type=outputs.DOCUMENT, help="Write to this file, in the format of its ending.")
format = click.option("--format", type=click.Choice(list(formats.FORMATS)), help="Use this format.")


def chosen_format(output: Path | None, asked: str | None) -> str:
    """Settled first, so that a slip is not found only after a long fit."""
    if asked in formats.BINARY and not output:
        raise click.UsageError(f"{'a workbook' if asked == 'xlsx' else 'Word'} needs a file: add --output")
    return formats.format_of(output, asked) if output or asked else "txt"


def is_result(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def fit_from(path: Path, chosen: dict[str, str], data: Path | None, **settings: Any) -> "Fit":
    """A saved result, or a model file fitted now with the `chosen` values of its options."""
    if is_result(path) and chosen:
        raise click.UsageError(f"{path} is a saved result, which keeps its options: give --option with a model file")
    if is_result(path):
        return choicelang.load_fit(path, data, threads=settings.get("threads"))
    with progress() as show:
        return choicelang.load(path, chosen).fit(data, progress=show, **settings)


def deliver(document: "Document", output: Path | None, format: str, fragment: bool = False) -> None:
    if output:
        document.save(output, format, fragment=fragment)
    else:
        click.echo(formats.render("" if fragment else document.title, document.items, format), nl=False)
