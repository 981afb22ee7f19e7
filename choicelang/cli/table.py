"""`choice table`"""

from pathlib import Path

import click

from choicelang.cli import documents, options, side_by_side
from choicelang.report.journal.options import BRACKETS, MOST_DIGITS, PARTS, names_listed


@click.command("table")
@side_by_side.arguments
@click.option("--wtp", is_flag=True, help="Give the table of willingness to pay. Short for --show wtp.")
@click.option(
    "--show", multiple=True, type=click.Choice(PARTS), help="By default, estimates and correlations. May be repeated."
)
@click.option("--stars", is_flag=True, help="Mark p below 0.1, 0.05 and 0.01.")
@click.option("--star-levels", metavar="P,...", help="Stars at other levels, such as 0.05,0.01,0.001.")
@click.option("--brackets", type=click.Choice(BRACKETS), help="Standard errors, t-ratios, p-values or 95% intervals.")
@click.option("--beside", is_flag=True, help="Put brackets beside each estimate, not under it.")
@click.option(
    "--digits", type=click.IntRange(0, MOST_DIGITS), metavar="N", help="Decimals. By default they suit each row."
)
@click.option("--title", metavar="TEXT", help="The caption of the first table.")
@documents.output
@documents.format
@click.option("--fragment", is_flag=True, help="Write LaTeX or HTML as a part to include, not a whole file.")
@options.threads
def command(
    models: tuple[Path, ...],
    chosen: dict[str, str],
    data: Path | None,
    names: tuple[str, ...],
    order: tuple[str, ...],
    drop: tuple[str, ...],
    labels: dict[str, str],
    wtp: bool,
    show: tuple[str, ...],
    stars: bool,
    star_levels: str | None,
    brackets: str | None,
    beside: bool,
    digits: int | None,
    title: str | None,
    output: Path | None,
    format: str | None,
    fragment: bool,
    threads: int | None,
) -> None:
    """Write a table for a paper, as LaTeX, Word, HTML or Excel. Each of MODELS is a saved result, or a model to fit."""
    from choicelang.api.tables import table

    format = documents.chosen_format(output, format)
    levels = [click.FLOAT(level) for level in names_listed(star_levels or "")]
    fits = side_by_side.named_fits(models, names, chosen, data, threads)
    document = table(
        *fits.values(),
        names=list(fits),
        show=[*show, *["wtp"] * wtp] or None,
        stars=levels or stars,
        brackets=brackets,
        beside=beside,
        digits=digits,
        order=",".join(order),
        drop=",".join(drop),
        labels=labels,
        title=title,
    )
    documents.deliver(document, output, format, fragment)
    side_by_side.exit_unless_converged(fits)
