"""The columns of a model's data, from the first rows of each file. A worker reads them once for each saved version."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.editor.worker import Worker, WorkerError

if TYPE_CHECKING:
    from choicelang.runtime.data.tables import Table

FIRST_ROWS = 200
MOST_VALUES = 8  # that are shown of a column
VALUES_PATIENCE = 3.0  # seconds to wait for a column's values
FileStatement = syntax.Data | syntax.Join


class DataColumns(NamedTuple):
    """Each column with the statement that brings it. They are `complete` if the data and each join could be read."""

    origins: dict[str, FileStatement | syntax.Stack]
    complete: bool

    def find(self, name: str) -> str | None:
        """The header that a name means. As in a fit, letter case matters only where it must."""
        similar = (header for header in self.origins if header.casefold() == name.casefold())
        return name if name in self.origins else next(similar, None)


class ColumnReader:
    def __init__(self) -> None:
        self.worker = Worker()
        self._readings: dict[Path, tuple[object, asyncio.Task[list[str] | None]]] = {}

    async def columns(self, statements: Sequence[syntax.Syntax], patience: float | None = None) -> DataColumns:
        """After `patience` seconds, files that are still being read are left out."""
        readings = {one: self._reading(one) for one in statements if isinstance(one, FileStatement)}
        if readings:
            await asyncio.wait(readings.values(), timeout=patience)
        read = {one: task.result() if task.done() else None for one, task in readings.items()}
        origins: dict[str, FileStatement | syntax.Stack] = {}
        for statement in statements:
            if isinstance(statement, syntax.Stack):
                origins |= {word.text: statement for word in (*statement.keys, statement.value)}
            elif isinstance(statement, FileStatement):
                origins |= {header: statement for header in read[statement] or () if header not in origins}
        return DataColumns(origins, any(isinstance(one, syntax.Data) for one in read) and None not in read.values())

    async def values(self, statement: FileStatement, header: str, patience: float) -> list[str]:
        """The first distinct values of a column, if they come in time."""
        with suppress(TimeoutError, ChoiceError, WorkerError):
            reading = asyncio.ensure_future(self.worker.call(_first_values, statement, header))
            return await asyncio.wait_for(reading, patience)
        return []

    def _reading(self, statement: FileStatement) -> asyncio.Task[list[str] | None]:
        path = path_of(statement)
        version: list[object] = [option.span.text for option in statement.options]
        with suppress(OSError, ValueError):
            version += [path.stat().st_mtime_ns, path.stat().st_size]
        if path not in self._readings or self._readings[path][0] != version:
            self._readings[path] = (version, asyncio.create_task(self._headers(statement)))
        return self._readings[path][1]

    async def _headers(self, statement: FileStatement) -> list[str] | None:
        """None if they cannot be read. The check on the whole data then says why."""
        with suppress(ChoiceError, WorkerError):
            return None if is_pipe(statement) else await self.worker.call(_headers, statement)
        return None


def path_of(statement: FileStatement) -> Path:
    return statement.span.source.data_folder / statement.path.text


def is_pipe(statement: FileStatement) -> bool:
    """Reading a pipe or a device could take what a fit is to read, or never end."""
    path = path_of(statement)
    return os.path.exists(path) and not (path.is_file() or path.is_dir())  # noqa: PTH110, since `Path` may raise


def _headers(statement: FileStatement) -> list[str]:
    return _first_rows(statement, frozenset()).names


def _first_values(statement: FileStatement, header: str) -> list[str]:
    cells = _first_rows(statement, frozenset([header])).column(header).cells.head(FIRST_ROWS).drop_nulls()
    values = cells.unique(maintain_order=True).head(MOST_VALUES + 1).to_list()
    shown = [f"{value:.10g}" if isinstance(value, float) else str(value) for value in values]
    return shown[:MOST_VALUES] + ["..."] * (len(shown) > MOST_VALUES)


def _first_rows(statement: FileStatement, names: frozenset[str]) -> "Table":
    from choicelang.runtime.data.tables import Wanted
    from choicelang.runtime.data.tables.formats import read_file
    from choicelang.runtime.data.tables.options import options_of

    return read_file(path_of(statement), Wanted(names, FIRST_ROWS), options_of(statement.options, statement.path.span))
