"""`choice conjoint`"""

from pathlib import Path

import click

from choicelang.cli import documents, options
from choicelang.cli.fit import NOT_CONVERGED
from choicelang.cli.printing import show


@click.command("conjoint")
@options.model
@options.data
@options.option
@click.option("--by", metavar="EXPRESSION", help="Add willingness to pay for each value of a column or expression.")
@click.option("--product", metavar='"COLUMN = VALUE, ..."', help="The product whose uptake is wanted.")
@click.option("--price", "prices", type=float, multiple=True, help="A point of the price curve; repeatable.")
@click.option("--opt-out", metavar="LABEL", help="By default, the alternative whose attributes never vary.")
@options.json
@options.threads
def command(
    model: Path,
    chosen: dict[str, str],
    data: Path | None,
    by: str | None,
    product: str | None,
    prices: tuple[float, ...],
    opt_out: str | None,
    json_path: str | None,
    threads: int | None,
) -> None:
    """Give attribute importance, preference shares, WTP for constants and subgroups, and uptake.

    MODEL is a saved result, or a model file to fit.
    """
    from choicelang.analysis.conjoint import conjoint_figures
    from choicelang.report.sections.conjoint import conjoint_tables
    from choicelang.report.table import ReportTable
    from choicelang.report.terminal import render
    from choicelang.runtime.results.saved import json_text

    fit = documents.fit_from(model, chosen, data, threads=threads)
    figures = conjoint_figures(fit.fitted, by, product, prices, opt_out)
    tables = conjoint_tables(figures, fit.result)
    if figures.not_computed:
        tables.append(ReportTable("Not computed", (), list(figures.not_computed.items())))
    show(render(tables), json_text(figures), json_path)
    if not fit.converged:
        click.echo(f"{model}: not converged: {fit.reason}", err=True)
        raise SystemExit(NOT_CONVERGED)
