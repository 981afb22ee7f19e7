import pytest

from choicelang.dsl.diagnostics import Source
from choicelang.dsl.parser import parse
from choicelang.runtime.data.tables import Wanted, load_table


@pytest.fixture
def load(tmp_path):
    """Write files, given as text or bytes by name, and load the named columns as the statements say."""

    def run(statements, names, files=None, replacement=None):
        for name, content in (files or {}).items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_table(
            parse(Source(statements, folder=str(tmp_path))), Wanted(frozenset(names.split())), replacement
        )

    return run
