"""The quick search for unknown names must never accuse a model that works."""

import asyncio
from pathlib import Path

from choicelang.dsl.checker import check
from choicelang.dsl.parser import read_source
from choicelang.editor.checking import unknown_names
from choicelang.editor.columns import ColumnReader
from choicelang.editor.documents import Documents
from choicelang.editor.names import NameIndex

SPECS = Path(__file__).parents[2] / "specs"


def test_no_example_has_an_unknown_name():
    reader = ColumnReader()

    async def search():
        found = {}
        for path in (path for path in SPECS.glob("**/*.choice") if "mistake" not in path.name):
            model = check(source := read_source(path))
            columns = await reader.columns(model.tables)
            if columns.complete:
                found[path] = list(unknown_names(model, NameIndex(Documents().files_of(source)), columns))
        return found

    try:
        found = asyncio.run(search())
    finally:
        reader.worker.close()
    assert len(found) > 20 and not any(found.values())
