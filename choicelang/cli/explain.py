"""`choice explain`"""

from pathlib import Path

import click

from choicelang.cli import documents, options
from choicelang.report.document import Listing


@click.command("explain")
@options.model
@options.data
@options.option
@click.option("--derivatives", is_flag=True, help="Add the derivatives of each equation.")
@click.option("--person", metavar="LABEL", help="Add one person's likelihood, worked through. Fits a model file first.")
@click.option("--code", is_flag=True, help="Print the generated kernel; with other options, add it.")
@click.option("--latex", is_flag=True, help="Short for --format tex.")
@documents.output
@documents.format
def command(
    model: Path,
    chosen: dict[str, str],
    data: Path | None,
    derivatives: bool,
    person: str | None,
    code: bool,
    latex: bool,
    output: Path | None,
    format: str | None,
) -> None:
    """Show a model in words and equations. MODEL is a model file or a saved result."""
    import choicelang

    format = documents.chosen_format(output, "tex" if latex else format)
    if documents.is_result(model) or person is not None:
        document = documents.fit_from(model, chosen, data).explain(derivatives=derivatives, code=code, person=person)
    else:
        document = choicelang.load(model, chosen).explain(data, derivatives=derivatives, code=code)
    if code and format == "txt" and not (derivatives or output) and isinstance(last := document.items[-1], Listing):
        click.echo(last.text, nl=False)
    else:
        documents.deliver(document, output, format)
