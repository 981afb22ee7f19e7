"""Reading a design that exists: one of ours, or one from Ngene, Sawtooth or idefix."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from choicelang.dsl.diagnostics import error, listed
from choicelang.dsl.model import CheckedModel
from choicelang.experiments.design.imported import Columns, Imported, column_named, from_rows, own_columns
from choicelang.experiments.design.other_programs import IDEFIX_ROW, from_idefix, from_ngene, from_sawtooth
from choicelang.experiments.design.problem import MOST_TASKS
from choicelang.experiments.design.space import (
    alternative_key,
    texts_of,
)
from choicelang.experiments.simulation.design import listed_alternatives
from choicelang.files import note_input
from choicelang.runtime.data.key_columns import written_columns
from choicelang.runtime.data.tables import Table, Wanted, load_table
from choicelang.runtime.data.tables.delimited import read_delimited
from choicelang.runtime.data.tables.options import Options
from choicelang.runtime.data.tables.unreadable import reading

MARKERS = ("block", "task", "version", "concept", "design", "choice situation")  # by which the header row is found
# The blank header of the row names that R writes, above idefix's first row.
UNNAMED_ROWS = re.compile(rb'(\A|\A\xef\xbb\xbf|(?<=[\r\n]))("")?(?=[,;\t][^\r\n]*[\r\n]+"?set1\.)')


def import_design(model: CheckedModel, data: object) -> Imported:
    """Read a file or frame. Its headers tell which program made it."""
    headers = _table(data, model.mentioned() | set(MARKERS)).names
    table = _table(data, frozenset(headers))
    columns = {one.header: texts_of(one.checked().typed_cells()) for one in table.columns}
    folded = [header.casefold().replace(".", " ") for header in columns]
    key = alternative_key(model)
    if "choice situation" in folded:
        found = from_ngene(model, table.name, columns, list(columns)[folded.index("choice situation")])
    elif folded[:3] == ["version", "task", "concept"] and not (
        key and key.casefold() == "concept" and own_columns(model, columns)
    ):
        found = from_sawtooth(model, table.name, columns)
    elif columns and IDEFIX_ROW.fullmatch(next(iter(columns.values()))[0]):
        found = from_idefix(model, table.name, columns)
    else:
        found = _plain(model, table.name, columns)
    if not found.cells:
        message = f"{table.name} has none of the model's attributes: its columns are {listed(headers)}"
        raise error("bad-design", None, message, "name them as the model does")
    if len(found.blocks) > MOST_TASKS:
        raise error(
            "bad-design", None, f"{table.name} has {len(found.blocks):,} tasks, and the limit is {MOST_TASKS:,}"
        )
    return found


def _table(data: object, wanted: frozenset[str]) -> Table:
    """Two programs write text that is not quite a table: Ngene adds its syntax, and R leaves row names no header."""
    path = Path(data) if isinstance(data, str | PathLike) else None
    if path and path.suffix.lower() in (".ngd", ".csv", ".tsv", ".txt") and path.is_file():
        with reading(path.name, Options(), OSError):
            raw = path.read_bytes()
        if path.suffix.lower() == ".ngd":
            mended = re.split(rb"\n(?!\d)", raw, maxsplit=1)[0] + b"\n"
        else:
            mended = UNNAMED_ROWS.sub(b"row", raw, count=1)
        if mended != raw:
            note_input(path, "data")
            return read_delimited(mended, path, Wanted(wanted), Options())
    return load_table([], Wanted(wanted), data)


def _plain(model: CheckedModel, name: str, columns: Columns) -> Imported:
    """The model's own layout, with `block` and `task`."""
    own, key, height = own_columns(model, columns), alternative_key(model), len(next(iter(columns.values()), ()))
    person = [model.roles["person"].text] if "person" in model.roles else []
    blocks = column_named(columns, "block", "version", *person) or ["1"] * height
    if not key:
        return Imported(name, blocks, {(column, None): cells for column, cells in own.items()})
    role = model.roles.get("task")
    keys = [found for one in (written_columns(role) if role else ()) if (found := column_named(columns, one.text))]
    if not (keys := keys or list(filter(None, [column_named(columns, "task")]))):
        raise error("bad-design", None, f"{name} has no column `task`, to say which rows are one task")
    tasks = list(zip(blocks, *keys, strict=True))
    codes = dict(zip(listed_alternatives(model, codes=True), listed_alternatives(model), strict=True))
    if not (written := column_named(columns, key)):
        counters = defaultdict[tuple[str, ...], Iterator[int]](lambda: itertools.count(1))
        places = [next(counters[task]) for task in tasks]
        written = [[*codes, str(place)][min(place - 1, len(codes))] for place in places]
    return from_rows(model, name, tasks, [codes.get(code, code) for code in written], own)
