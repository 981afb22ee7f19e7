"""`choice format`"""

import io
import os
import sys
from collections.abc import Iterator
from difflib import unified_diff
from pathlib import Path

import click

from choicelang.dsl.diagnostics import ChoiceError, Source, error
from choicelang.dsl.limits import MAX_CHARACTERS

STANDARD_INPUT = Path("-")


@click.command("format")
@click.argument("paths", nargs=-1, required=True, type=click.Path(allow_dash=True, path_type=Path))
@click.option("--check", is_flag=True, help="Change nothing, and exit with status 1 if a file would change.")
@click.option("--diff", is_flag=True, help="The same, and print the changes.")
def command(paths: tuple[Path, ...], check: bool, diff: bool) -> None:
    """Rewrite models in the standard layout.

    PATHS are files, or folders to search for .choice files. With -, it reads standard input and prints the result.
    A file with a syntax error is left as it is.
    """
    from choicelang.dsl.formatter import formatted
    from choicelang.report.terminal import printable
    from choicelang.runtime.data.writing import is_stream

    failed = False
    for path in _files(paths):
        try:
            source = _read(path)
            text = formatted(source)
            if check or diff:
                failed |= text != source.text
                _report(source, text, diff)
            elif path == STANDARD_INPUT or is_stream(path):
                sys.stdout.write(text)
            elif text != source.text:
                _rewrite(path, text)
                click.echo(printable(f"formatted {path}"))
        except ChoiceError as mistake:
            name = "standard input" if path == STANDARD_INPUT else path
            click.echo(printable(f"{mistake}\n{name} was not formatted"), err=True)
            failed = True
    sys.exit(int(failed))


def _files(paths: tuple[Path, ...]) -> Iterator[Path]:
    from choicelang.files import models_under

    for path in dict.fromkeys(paths):
        if path == STANDARD_INPUT or not os.path.isdir(path):  # noqa: PTH112, since `Path.is_dir` may raise
            yield path
        elif found := list(models_under(path)):
            yield from found
        else:
            click.echo(f"there are no .choice files in {path}", err=True)


def _read(path: Path) -> Source:
    from choicelang.dsl.parser import read_source

    if path != STANDARD_INPUT:
        return read_source(path)
    try:
        return Source(io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig").read(MAX_CHARACTERS + 1), "<stdin>")
    except UnicodeDecodeError:
        raise error("unreadable-model", None, "standard input is not UTF-8 text", "encode it as UTF-8") from None


def _report(source: Source, text: str, diff: bool) -> None:
    from choicelang.report.terminal import printable

    if diff:
        changes = unified_diff(source.text.split("\n"), text.split("\n"), source.name, source.name, lineterm="")
        click.echo("".join(f"{printable(line)}\n" for line in changes), nl=False)
    elif text != source.text:
        click.echo(printable(f"would format {source.name}"))


def _rewrite(path: Path, text: str) -> None:
    """A file with the line ends of Windows keeps them."""
    from choicelang.runtime.data.writing import writing

    with writing(path, may_replace="a model") as draft:
        draft.write_text(text, encoding="utf-8", newline="\r\n" if b"\r\n" in path.read_bytes() else "\n")
