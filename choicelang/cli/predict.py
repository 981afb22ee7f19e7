"""`choice predict`"""

from pathlib import Path

import click

import choicelang
from choicelang.cli import options, outputs
from choicelang.cli.printing import show
from choicelang.cli.progress import progress


@click.command("predict")
@click.argument("result", type=options.FILE, metavar="RESULT|MODEL")
@click.option("--data", type=options.FILE, help="Predict for these data; by default, those that were fitted.")
@options.fitted_data
@click.option("-o", "--output", type=outputs.TABLE, help="Write each probability: .csv, .tsv, .parquet or .xlsx.")
@click.option("--by", metavar="COLUMN", help="Add the figures of each segment. An expression serves too.")
@options.weight
@options.tables
@click.option("--set", "values", multiple=True, callback=options.numbers, metavar="NAME=VALUE", help="Set a parameter.")
@click.option("--scenario", metavar='"COLUMN = EXPRESSION, ..."', help="Add the shares and surplus after a change.")
@click.option("--utilities", is_flag=True, help="Add utilities and log-sums.")
@click.option("--given-answers", is_flag=True, help="Use each person's tastes as their answers reveal them.")
@click.option("--held-out", is_flag=True, help="Add the hit rate and log score of the choices in --data.")
@click.option("--elasticities", is_flag=True, help="Add elasticities and marginal effects.")
@click.option("--column", "columns", multiple=True, metavar="NAME", help="Elasticities for this column; repeatable.")
@click.option("--own", is_flag=True, help="Direct elasticities only.")
@options.option
@options.json
@options.threads
def command(
    result: Path,
    data: Path | None,
    fitted_data: Path | None,
    output: Path | None,
    held_out: bool,
    chosen: dict[str, str],
    json_path: str | None,
    threads: int | None,
    **wanted: object,
) -> None:
    """Predict from a saved result, or from a .choice file whose parameters all have values."""
    from choicelang.report.sections.predictions import held_out_table, prediction_tables
    from choicelang.report.terminal import render
    from choicelang.runtime.results.saved import json_text

    if wanted["given_answers"] and (wanted["elasticities"] or wanted["columns"] or wanted["own"]):
        raise click.UsageError("elasticities are over the population's tastes: leave out --given-answers")
    is_model = result.suffix.lower() == ".choice"
    if is_model and (fitted_data or held_out):
        raise click.UsageError("--fitted-data and --held-out are for a saved result, and a model was fitted to nothing")
    if held_out and not data:
        raise click.UsageError("--held-out needs the tasks that were held out: give them with --data")
    if held_out and (wanted["values"] or wanted["tables"]):
        raise click.UsageError("--held-out scores the fit as it is: leave out --set and --table")
    if chosen and not is_model:
        raise click.UsageError("--option is for a model: a saved result keeps the options that it was fitted with")
    fit = None if is_model else choicelang.load_fit(result, fitted_data, threads=threads)
    source = fit or choicelang.load(result, chosen)
    with progress() as tell:
        found = source.forecast(data, output=output, progress=tell, threads=threads, **wanted)  # type: ignore[arg-type]
    figures, tables = dict(found), prediction_tables(found, fit.result if fit else None)
    if fit and held_out:
        figures["held_out"] = scores = fit.held_out(data)
        tables.append(held_out_table(scores))
    show("" if json_path == "-" else render(tables), json_text(figures), json_path)
