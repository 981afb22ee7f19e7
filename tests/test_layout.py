"""Conventions of the whole source tree."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import choicelang

PACKAGE = Path(choicelang.__file__).parent
TESTS = Path(__file__).parent


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for statement in ast.parse(path.read_text(encoding="utf-8")).body:
            if isinstance(statement, ast.ClassDef):
                places[statement.name].append(path.relative_to(PACKAGE).as_posix())
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}


def test_each_folder_of_tests_mirrors_a_package():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.rglob("test_*.py")} - {Path("saved")}
    assert {folder for folder in folders if not (PACKAGE / folder).is_dir()} == set()


def test_every_path_on_the_architecture_page_exists():
    page = (TESTS.parent / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`([\w/]+(?:\.py|\.lark|/))`", page)) - {"runtime.py", "choicelang/"}
    paths = [path.as_posix() for folder in (PACKAGE, TESTS, TESTS.parent / "specs") for path in folder.rglob("*")]
    assert {name for name in named if not any(path.endswith("/" + name.rstrip("/")) for path in paths)} == set()
