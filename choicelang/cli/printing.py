"""Showing a command's figures as tables, as JSON, or as both."""

import json
from collections.abc import Iterable
from pathlib import Path

import click

from choicelang.report import terminal
from choicelang.report.table import Table
from choicelang.runtime.saved import plain
from choicelang.runtime.writing import writing


def show(tables: Iterable[Table], figures: object, json_path: str | None) -> None:
    text = json.dumps(plain(figures), indent=1, allow_nan=False)
    click.echo(text if json_path == "-" else terminal.render(tables))
    if json_path and json_path != "-":
        with writing(Path(json_path)) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
