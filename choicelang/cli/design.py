"""`choice design`"""

from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import choicelang
from choicelang.cli import options, outputs
from choicelang.cli.printing import show
from choicelang.cli.progress import progress

if TYPE_CHECKING:
    import polars as pl


@click.command("design")
@options.model
@options.option
@click.option("--tasks", type=int, metavar="N", help="How many to make, in all blocks together.")
@click.option("--blocks", type=int, metavar="B", help="Versions of the questionnaire; each person answers one.")
@click.option("--evaluate", type=options.FILE, help="Score this design: ours, Ngene's, Sawtooth's or idefix's.")
@click.option("--criterion", type=click.Choice(["d", "a", "s", "wtp"]), default="d", help="By default, d.")
@click.option("--prior", type=options.FILE, metavar="RESULT", help="A pilot's saved fit, as the prior.")
@click.option(
    "--set", "values", multiple=True, callback=options.numbers, metavar="NAME=VALUE", help="An assumed value."
)
@click.option("--respondents", type=options.FILE, help="A sample of the people's own columns, such as their trips.")
@click.option("--balance", is_flag=True, help="Show each column's levels equally often.")
@click.option("--varying", type=int, metavar="N", help="Partial profiles: at most N attributes differ in a task.")
@click.option("--allow-dominated", is_flag=True, help="Admit an alternative that is better than another in every way.")
@click.option("--seconds", type=float, metavar="S", help="Search for this long, in place of a fixed amount of work.")
@options.seed
@options.threads
@click.option("-o", "--output", type=outputs.TABLE, help="A .csv, .tsv, .parquet or .xlsx file for the tasks.")
@click.option("--cards", type=outputs.DOCUMENT, help="Write the choice cards as HTML.")
@click.option("--qualtrics", type=outputs.DOCUMENT, help="Write them as a .txt file that Qualtrics imports.")
@click.option("--question", metavar="TEXT", help="What the cards ask.")
@options.json
def command(
    model: Path,
    chosen: dict[str, str],
    output: Path | None,
    cards: Path | None,
    qualtrics: Path | None,
    question: str | None,
    json_path: str | None,
    **settings: Any,
) -> None:
    """Choose the tasks of an experiment for the model that will analyse it, or score a design."""
    from choicelang.experiments.design.designing import DesignInterrupted

    if settings["tasks"] is None and not settings["evaluate"]:
        raise click.UsageError("give --tasks N to make a design, or --evaluate FILE to score one")
    try:
        with progress() as tell:
            design = choicelang.load(model, chosen).design(progress=tell, **settings)
    except DesignInterrupted as interruption:
        _keep(interruption.frame, output, model)
        raise
    if output:
        design.save(output)
    if cards:
        design.save_cards(cards, question)
    if qualtrics:
        design.save_qualtrics(qualtrics, question)
    show(repr(design.report(tasks=not (output or settings["evaluate"]))), design.to_json(), json_path)


def _keep(frame: "pl.DataFrame", output: Path | None, model: Path) -> None:
    """Write the best design of an interrupted search, but never over a file that may hold a finished one."""
    from choicelang.runtime.data.tables.writer import write_table
    from choicelang.runtime.data.writing import is_stream

    base = output or Path(f"{model.stem}-design.csv")
    others = (base.with_stem(f"{base.stem}.interrupted{f'-{number}' * (number > 1)}") for number in count(1))
    path = next(path for path in chain([base], others) if is_stream(path) or not path.exists())
    write_table(frame, path)
    spared = f"`{base}` is left as it was. " if path != base else ""
    click.echo(f"\n{spared}The best design so far is saved in `{path}`. Score it with --evaluate.", err=True, nl=False)
