"""`choice examples`"""

from pathlib import Path

import click


@click.command("examples")
@click.argument("name", required=False)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
def command(name: str | None, folder: Path) -> None:
    """List the examples, or copy one out with its data.

    FOLDER is the current one by default. No file is ever replaced.
    """
    from choicelang.api.examples import all_examples, find_example

    if name is not None:
        click.echo("\n".join(map(str, find_example(name).copy(folder))))
        return
    examples = all_examples()
    width = max(len(example.name) for example in examples)
    for example in examples:
        click.echo(f"{example.name:{width}}  {example.summary}")
    click.echo("\nCopy one here with: choice examples NAME")
