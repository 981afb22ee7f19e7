"""`choice compare`"""

from pathlib import Path

import click

from choicelang.cli import documents, options
from choicelang.cli.fit import NOT_CONVERGED
from choicelang.cli.printing import send_json
from choicelang.cli.progress import progress


@click.command("compare")
@click.argument("models", nargs=-1, required=True, type=options.FILE)
@options.data
@options.option
@click.option(
    "--test",
    "tests",
    multiple=True,
    type=click.Choice(["lr", "bas", "vuong", "waic", "poe"]),
    help="Make only this test, and fail if it is not valid. May be repeated.",
)
@click.option("--against", metavar="NAME", help="Give a row for each model, and test each against this one.")
@click.option("--all-pairs", is_flag=True, help="Test every pair, even of more than five models.")
@click.option("--folds", type=click.IntRange(2), metavar="K", help="Validate on K folds of people.")
@click.option("--split-half", is_flag=True, help="Short for --folds 2.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="Seed for the folds and the Poe tests.")
@options.threads
@options.scheduler
@options.json
@documents.output
@documents.format
def command(
    models: tuple[Path, ...],
    chosen: dict[str, str],
    data: Path | None,
    tests: tuple[str, ...],
    against: str | None,
    all_pairs: bool,
    folds: int | None,
    split_half: bool,
    seed: int | None,
    threads: int | None,
    scheduler: str | None,
    json_path: str | None,
    output: Path | None,
    format: str | None,
) -> None:
    """Set models side by side and test them. Each of MODELS is a saved result, or a model file to fit."""
    from choicelang.api.comparison import compare, distinct

    if split_half and folds:
        raise click.UsageError("give either --folds or --split-half")
    format = documents.chosen_format(output, format)
    fits = [documents.fit_from(model, chosen, data, threads=threads) for model in models]
    names = distinct([model.stem for model in models])
    if against and Path(against) in models:
        against = names[models.index(Path(against))]
    with progress() as show:
        found = compare(
            *fits,
            names=names,
            tests=tests or None,
            folds=2 if split_half else folds,
            seed=seed,
            against=against,
            all_pairs=all_pairs,
            scheduler=scheduler,
            progress=show,
        )
    if output or json_path != "-":
        documents.deliver(found, output, format)
    send_json(found.to_json(), json_path)
    if not found.converged:
        click.echo("not converged: the fit to at least one fold", err=True)
        raise SystemExit(NOT_CONVERGED)
