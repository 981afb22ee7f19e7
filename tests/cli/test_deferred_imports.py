import subprocess
import sys
from importlib.metadata import version

import pytest

PROGRAM = """
import sys
from choicelang.cli.deferred_imports import defer_import
defer_import("importlib", "metadata")
import importlib.metadata
assert "email" not in sys.modules
{}
print(version("lark"))
"""


@pytest.mark.parametrize(
    "use",
    [
        "version = importlib.metadata.version",
        "from importlib.metadata import version",
        "from importlib import metadata; version = metadata.version",
    ],
)
def test_a_deferred_module_loads_when_it_is_used(use):
    done = subprocess.run([sys.executable, "-c", PROGRAM.format(use)], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == version("lark")
