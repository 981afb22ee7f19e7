"""`choice reproduce`"""

import click

from choicelang.cli.progress import progress

QUICK_NOTE = "This was the quick size. It shows that the analysis runs, and is too small to give the paper's findings."


@click.command("reproduce")
@click.argument("paper")
@click.option("--quick", is_flag=True, help="Run a small part, which takes seconds.")
def command(paper: str, quick: bool) -> None:
    """Repeat a published analysis on simulated data.

    PAPER is certainty, forest, housing, referendum or upland. A Monte Carlo study writes its files to a folder here,
    and goes on from them if it is run again. To read or change the models, copy them: choice examples papers/PAPER
    """
    from choicelang.api.examples import reproduce

    with progress() as show:
        findings = reproduce(paper, quick, show)
    click.echo(findings)
    if quick:
        click.echo(f"\n{QUICK_NOTE}")
