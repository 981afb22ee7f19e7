"""`choice report`"""

from pathlib import Path

import click

from choicelang.cli import documents, options
from choicelang.cli.fit import NOT_CONVERGED
from choicelang.report.formats import WITH_PLOTS
from choicelang.runtime.data.writing import announce


@click.command("report")
@options.model
@options.data
@options.option
@documents.output
@documents.format
@options.threads
def command(
    model: Path, chosen: dict[str, str], data: Path | None, output: Path | None, format: str | None, threads: int | None
) -> None:
    """Write a fit as a page with its equations, tables and plots, or as Word, LaTeX, Markdown, CSV or Excel.

    MODEL is a saved result, or a model file to fit. With neither option, the page goes beside it, ending in .html.
    """
    if beside := not output and not format:
        output = model.parent / f"{model.stem}.html"
        announce(output, "the report")
    format = documents.chosen_format(output, format)
    fit = documents.fit_from(model, chosen, data, threads=threads)
    documents.deliver(fit.report(plots=format in WITH_PLOTS), output, format)
    if beside:
        click.echo(f"wrote {output}", err=True)
    if not fit.converged:
        click.echo(f"{model}: not converged: {fit.reason}", err=True)
        raise SystemExit(NOT_CONVERGED)
