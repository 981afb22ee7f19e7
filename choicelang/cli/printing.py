"""Showing a command's figures as text, as JSON, or as both."""

from pathlib import Path

import click

from choicelang.runtime.data.writing import writing


def show(text: str, json: str, json_path: str | None) -> None:
    """On standard output, the JSON takes the place of the text."""
    if json_path != "-":
        click.echo(text)
    send_json(json, json_path)


def send_json(json: str, json_path: str | None) -> None:
    if json_path == "-":
        click.echo(json, nl=False)
    elif json_path:
        with writing(Path(json_path)) as draft:
            draft.write_text(json, encoding="utf-8")
