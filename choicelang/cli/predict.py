"""`choice predict`"""

from pathlib import Path

import click

import choicelang
from choicelang.cli import options, outputs
from choicelang.cli.printing import show


@click.command("predict")
@click.argument("result", type=options.FILE)
@click.option("--data", type=options.FILE, help="Predict for these data; by default, those that were fitted.")
@click.option("--fitted-data", type=options.FILE, help="The data that were fitted, if they have moved.")
@click.option("-o", "--output", type=outputs.TABLE, help="Write each probability: .csv, .tsv, .parquet or .xlsx.")
@click.option("--given-answers", is_flag=True, help="Use each person's tastes as their answers reveal them.")
@click.option("--held-out", is_flag=True, help="Add the hit rate and log score of the choices in --data.")
@click.option("--elasticities", is_flag=True, help="Add elasticities and marginal effects.")
@click.option("--column", "columns", multiple=True, metavar="NAME", help="Elasticities for this column; repeatable.")
@options.json
@options.threads
def command(
    result: Path,
    data: Path | None,
    fitted_data: Path | None,
    output: Path | None,
    given_answers: bool,
    held_out: bool,
    elasticities: bool,
    columns: tuple[str, ...],
    json_path: str | None,
    threads: int | None,
) -> None:
    """Predict shares and probabilities from a saved result."""
    from choicelang.analysis.prediction.probabilities import Prediction
    from choicelang.report.labels import with_labels
    from choicelang.report.sections.predictions import elasticity_tables, held_out_table, shares_table
    from choicelang.report.terminal import render
    from choicelang.runtime.data.tables.writer import write_table
    from choicelang.runtime.results.saved import json_text

    if given_answers and (elasticities or columns):
        raise click.UsageError("elasticities are over the population's tastes: leave out --given-answers")
    if held_out and not data:
        raise click.UsageError("--held-out needs the tasks that were held out: give them with --data")
    fit = choicelang.load_fit(result, fitted_data, threads=threads)
    prediction = Prediction(fit.fitted, data, given_answers)
    shares = prediction.shares(with_errors=True)
    figures: dict[str, object] = {"shares": shares}
    tables = [with_labels(shares_table(shares), fit.result)]
    if held_out:
        figures["held_out"] = scores = fit.held_out(data)
        tables.append(held_out_table(scores))
    if elasticities or columns:
        from choicelang.analysis.prediction.elasticities import elasticities as find_elasticities

        frame = find_elasticities(prediction, columns)
        figures["elasticities"] = frame.to_dicts()
        tables += [with_labels(table, fit.result, headers=True) for table in elasticity_tables(frame)]
    if output:
        write_table(prediction.frame(), output)
    show(render(tables), json_text(figures), json_path)
