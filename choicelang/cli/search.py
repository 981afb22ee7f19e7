"""`choice search`"""

from pathlib import Path
from typing import Any

import click

import choicelang
from choicelang.cli import documents, options
from choicelang.cli.fit import NOT_CONVERGED
from choicelang.cli.printing import send_json
from choicelang.cli.progress import progress


@click.command("search")
@options.model
@options.data
@options.option
@click.option("--stepwise/--all", default=None, help="Try one option at a time, or all. By default, all up to 256.")
@options.json
@options.draws
@options.seed
@options.starts
@options.threads
@options.scheduler
@documents.output
@documents.format
def command(
    model: Path,
    data: Path | None,
    chosen: dict[str, str],
    json_path: str | None,
    output: Path | None,
    format: str | None,
    **settings: Any,
) -> None:
    """Fit the variants that a model's options make, and rank them by BIC. --option holds one at a value."""
    format = documents.chosen_format(output, format)
    with progress() as show:
        found = choicelang.load(model, chosen).search(data, progress=show, **settings)
    if output or json_path != "-":
        documents.deliver(found, output, format)
    send_json(found.to_json(), json_path)
    if not any(variant.converged for variant in found.models):
        click.echo(f"{model}: no variant converged", err=True)
        raise SystemExit(NOT_CONVERGED)
