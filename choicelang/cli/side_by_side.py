"""What `choice table` and `choice plot` share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from choicelang.cli import documents, options
from choicelang.cli.fit import NOT_CONVERGED

if TYPE_CHECKING:
    from choicelang.api import Fit


def _labels(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """Split at the first `=`, since a label may hold another."""
    for pair in (pair for pair in given if "=" not in pair):
        raise click.BadParameter(f"`{pair}` is not NAME=TEXT")
    return {name.strip(): text for name, _, text in (pair.partition("=") for pair in given)}


def arguments(command: Callable[..., None]) -> Callable[..., None]:
    """Add the models, their names, and the options that choose and label rows."""
    decorators = [
        click.argument("models", nargs=-1, required=True, type=options.FILE),
        options.data,
        options.option,
        click.option("--name", "names", multiple=True, metavar="TEXT", help="A model's heading; give one for each."),
        click.option("--order", multiple=True, metavar="NAME,...", help="Put these rows first."),
        click.option("--drop", multiple=True, metavar="NAME,...", help="Leave these rows out."),
        click.option(
            "--label", "labels", multiple=True, callback=_labels, metavar="NAME=TEXT", help="Print a name like this."
        ),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def named_fits(
    models: tuple[Path, ...], names: tuple[str, ...], chosen: dict[str, str], data: Path | None, threads: int | None
) -> dict[str, "Fit"]:
    from choicelang.api.comparison import distinct

    if names and not len(models) == len(names) == len(set(names)):
        raise click.UsageError(f"give a different --name for each of the {len(models)} models, or none")
    fits = [documents.fit_from(model, chosen, data, threads=threads) for model in models]
    return dict(zip(names or distinct([model.stem for model in models]), fits, strict=True))


def exit_unless_converged(fits: Mapping[str, "Fit"]) -> None:
    failed = {name: fit.reason for name, fit in fits.items() if not fit.converged}
    for name, reason in failed.items():
        click.echo(f"{name}: not converged: {reason}", err=True)
    if failed:
        raise SystemExit(NOT_CONVERGED)
