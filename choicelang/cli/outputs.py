"""The types of options that name a file to write. Each is checked as the command line is read, before any work."""

from pathlib import Path
from typing import Any

import click

from choicelang.runtime.data.writing import announce


class OutputPath(click.ParamType):
    """A path that can be written, and that is neither read by the command nor used for another of its outputs."""

    name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        announce(Path(value), f"`{max(param.opts, key=len)}`" if param else "the output")
        return Path(value)


class TableOutput(OutputPath):
    """One whose ending is a format for tables."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from choicelang.runtime.data.tables.writer import table_format

        path = super().convert(value, param, ctx)
        table_format(path)
        return path


class JsonOutput(OutputPath):
    """One that is given as text, where `-` is standard output."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value != "-":
            super().convert(value, param, ctx)
        return value


DOCUMENT = OutputPath()
TABLE = TableOutput()
JSON = JsonOutput()
