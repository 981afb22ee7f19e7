"""The replications that a study has finished. SQLite keeps each whole or absent, whatever kills the process."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from hashlib import file_digest, sha256
from importlib.metadata import version
from pathlib import Path

import polars as pl

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Source, error
from choicelang.dsl.parser import parse
from choicelang.experiments.study.outcomes import CandidateFit
from choicelang.experiments.study.plan import Plan, checked
from choicelang.runtime.results.records import Json, plain
from choicelang.runtime.results.result import Result

NAME = "replications.sqlite"
_TABLES = """
CREATE TABLE IF NOT EXISTS study (only INTEGER PRIMARY KEY, digest TEXT);
CREATE TABLE IF NOT EXISTS replications (setting INTEGER, number INTEGER, fits TEXT, PRIMARY KEY (setting, number));
"""


class Journal:
    """The fits of each finished replication, by its setting and number."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def done(self) -> set[tuple[int, int]]:
        return set(self._connection.execute("SELECT setting, number FROM replications"))

    def add(self, setting: int, replication: int, fits: list[CandidateFit]) -> None:
        row = (setting, replication, json.dumps(plain(fits)))
        self._connection.execute("INSERT OR IGNORE INTO replications VALUES (?, ?, ?)", row)

    def records(self, most: int) -> Iterator[Json]:
        """The fits of the first `most` replications, in an order that does not depend on which finished first."""
        query = "SELECT setting, number, fits FROM replications WHERE number <= ? ORDER BY setting, number"
        for setting, replication, fits in self._connection.execute(query, (most,)):
            yield from ({"setting": setting, "replication": replication} | fit for fit in json.loads(fits))


@contextmanager
def open_journal(folder: Path, plan: Plan, restart: bool) -> Iterator[Journal]:
    """Open or start the journal in `folder`. One that another plan wrote is refused, unless `restart` discards it."""
    path = folder / NAME
    digest = _digest(plan)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if restart:
            path.unlink(missing_ok=True)
    except OSError as failure:
        raise error("unwritable-file", None, f"cannot write to `{folder}`: {failure.strerror}") from None
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as connection:
            connection.executescript(_TABLES)
            connection.execute("DELETE FROM study WHERE NOT EXISTS (SELECT * FROM replications)")
            connection.execute("INSERT OR IGNORE INTO study VALUES (1, ?)", (digest,))
            if connection.execute("SELECT digest FROM study").fetchone() != (digest,):
                message = f"`{folder}` holds results of other models, settings or data, or of another choicelang"
                fix = "choose another folder with `--output`, or discard them with `--restart`"
                raise error("changed-study", None, message, fix)
            yield Journal(connection)
    except sqlite3.Error as failure:
        raise error(
            "unwritable-file", None, f"cannot use `{path}`: {failure}", "free some space, or `--restart`"
        ) from None


def _digest(plan: Plan) -> str:
    """Digest all that decides a replication. Comments, the names of models and the number of replications do not."""
    designs: dict[int, str] = {}
    models = {each.model for each in plan.settings} | {each.model for each in plan.protocol.candidates}
    parsed = cache(parse)
    joined_files = cache(_joined_files)

    def content(value: object) -> object:
        match value:
            case Source() if value in models:
                return [checked(value).statements, joined_files(value)]
            case Source():  # a formula
                return parsed(value)
            case Result():
                return [value.coding, list(value.parameters), value.values.tolist()]
            case pl.DataFrame():
                return designs.get(id(value)) or designs.setdefault(
                    id(value), sha256(value.write_csv().encode()).hexdigest()
                )
        assert is_dataclass(value)
        kind = type(value).__name__ if isinstance(value, syntax.Syntax) else ""
        return [kind, *(getattr(value, item.name) for item in fields(value) if item.name != "span")]

    text = json.dumps([version("choicelang"), plan.protocol, plan.settings], default=content)
    return sha256(text.encode()).hexdigest()


def _joined_files(source: Source) -> list[str | None]:
    """Digest each file that a model joins. One that cannot be read is None: if it is needed, reading it will say so."""
    digests: list[str | None] = []
    for statement in checked(source).tables:
        if isinstance(statement, syntax.Join):
            try:
                with (statement.span.source.data_folder / statement.path.text).open("rb") as file:
                    digests.append(file_digest(file, "sha256").hexdigest())
            except OSError:
                digests.append(None)
    return digests
