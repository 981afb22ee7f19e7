"""Arguments and options that several commands share."""

from pathlib import Path

import click

from choicelang.cli import outputs
from choicelang.dsl.settings import ERROR_KINDS, MOST_DRAWS, MOST_STARTS

FILE = click.Path(dir_okay=False, path_type=Path)

model = click.argument("model", type=FILE)
data = click.option("--data", type=FILE, help="Use this file in place of the model's `data`.")
json = click.option(
    "--json", "json_path", type=outputs.JSON, metavar="FILE|-", help="Write the result as JSON; - is standard output."
)
draws = click.option("--draws", type=click.IntRange(1, MOST_DRAWS), metavar="N", help="Draws per person.")
seed = click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="Seed for draws and starts.")
starts = click.option("--starts", type=click.IntRange(1, MOST_STARTS), metavar="N", help="Starting points to try.")
errors = click.option("--errors", type=click.Choice(ERROR_KINDS), help="The covariance behind tests and intervals.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
threads = click.option("--threads", type=click.IntRange(1, 1024), metavar="N", help="By default, one for each core.")


def pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """The callback of an option that is repeated as NAME=VALUE."""
    found = {}
    for pair in given:
        name, _, value = pair.rpartition("=")
        if not name.strip():
            raise click.BadParameter(f"`{pair}` is not NAME=VALUE")
        found[name.strip()] = value
    return found


option = click.option(
    "--option", "chosen", multiple=True, callback=pairs, metavar="NAME=VALUE", help="The value of an `option`."
)


def numbers(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    """The same, where each value is a number."""
    return {name: click.FLOAT(value, option, context) for name, value in pairs(context, option, given).items()}


fitted_data = click.option("--fitted-data", type=FILE, help="The data that were fitted, if they have moved.")
weight = click.option("--weight", metavar="EXPRESSION", help="Expansion weights, in place of the model's `weight`.")
tables = click.option(
    "--table", "tables", multiple=True, callback=pairs, metavar="OLD=NEW", help="Another file in place of a joined one."
)
