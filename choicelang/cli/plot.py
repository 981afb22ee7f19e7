"""`choice plot`"""

import warnings
from pathlib import Path

import click

from choicelang.cli import options, outputs, side_by_side
from choicelang.dsl.diagnostics import error, listed
from choicelang.report.plot_kinds import FORMATS, NEEDS
from choicelang.runtime.data.writing import announce, writing

INCHES = click.FloatRange(1, 40)


@click.command("plot")
@click.option("--kind", type=click.Choice(list(NEEDS)), default="coefficients", help="By default, the coefficients.")
@side_by_side.arguments
@click.option("--product", metavar='"COLUMN = VALUE, ..."', help="The product whose uptake is wanted.")
@click.option("--price", "prices", type=float, multiple=True, help="A point of the uptake curve. May be repeated.")
@click.option("--opt-out", metavar="LABEL", help="By default, the alternative whose attributes never vary.")
@click.option("--size", type=(INCHES, INCHES), metavar="WIDTH HEIGHT", help="In inches.")
@click.option("-o", "--output", type=outputs.DOCUMENT, help=f"A file that ends in {', '.join(FORMATS)}.")
@options.threads
def command(
    models: tuple[Path, ...],
    kind: str,
    chosen: dict[str, str],
    data: Path | None,
    names: tuple[str, ...],
    order: tuple[str, ...],
    drop: tuple[str, ...],
    labels: dict[str, str],
    product: str | None,
    prices: tuple[float, ...],
    opt_out: str | None,
    size: tuple[float, float] | None,
    output: Path | None,
    threads: int | None,
) -> None:
    """Draw a figure for a paper, and print its caption. Each of MODELS is a saved result, or a model file to fit.

    Without --output, it goes beside the first model, as NAME-KIND.pdf.
    """
    from choicelang.api.tables import plot
    from choicelang.report.terminal import printable

    if output is None:
        output = models[0].with_name(f"{models[0].stem}-{kind}.pdf")
        announce(output, "the plot")
    if (format := output.suffix[1:].lower()) not in FORMATS:
        message = f"cannot tell which format to write from the name `{output}`"
        raise error("unknown-format", None, message, f"a plot's name ends in one of {listed(FORMATS)}")
    fits = side_by_side.named_fits(models, names, chosen, data, threads)
    figure = plot(
        *fits.values(),
        kind=kind,
        names=list(fits),
        order=",".join(order),
        drop=",".join(drop),
        labels=labels,
        product=product,
        prices=prices,
        opt_out=opt_out,
    )
    if size:
        figure.set_size_inches(size)
    with writing(output) as draft, warnings.catch_warnings(record=True, action="always") as complaints:
        figure.savefig(draft, format=format)
    for complaint in dict.fromkeys(_in_our_words(str(one.message), format) for one in complaints):
        click.echo(complaint, err=True, nl=bool(complaint))
    click.echo(printable(f"{figure.title}. {figure.caption}"))
    click.echo(f"wrote {output}", err=True)
    side_by_side.exit_unless_converged(fits)


def _in_our_words(complaint: str, format: str) -> str:
    """Matplotlib warns once for each character that its fonts lack. SVG leaves the fonts to its reader."""
    if not complaint.startswith("Glyph"):
        return f"warning: {complaint}"
    return "" if format == "svg" else "warning: the font lacks some characters of the labels; save as SVG to keep them"
