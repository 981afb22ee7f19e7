import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import lark
import pytest

from choicelang.dsl.diagnostics import Source
from choicelang.dsl.parser import parse
from choicelang.grammar.tables import GRAMMAR, load_tables


def test_the_grammar_has_no_conflicts(caplog):
    with caplog.at_level(logging.DEBUG, logger="lark"):
        lark.Lark(GRAMMAR.read_text(encoding="utf-8"), parser="lalr", lexer="basic", start="model", debug=True)
    assert "conflict" not in caplog.text.lower()


@pytest.mark.parametrize("damage", [lambda text: text[:100], lambda text: "[]", lambda text: text.replace("12", "21")])
def test_a_damaged_cache_is_rebuilt(tmp_path, damage):
    rules = load_tables(tmp_path).rules
    (path,) = tmp_path.iterdir()
    damaged = damage(path.read_text())
    path.write_text(damaged)
    assert load_tables(tmp_path).rules == rules
    assert path.read_text() != damaged


def test_an_unwritable_cache_is_no_obstacle(tmp_path):
    (tmp_path / "file").touch()
    assert load_tables(tmp_path / "file" / "cache").rules == load_tables(tmp_path).rules


def test_only_a_cold_start_imports_lark(tmp_path):
    code = "import sys; from choicelang.dsl.parser import *; parse(Source('seed 1')); print('lark' in sys.modules)"
    environment = os.environ | {"CHOICELANG_CACHE": str(tmp_path)}
    runs = [subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) for _ in range(2)]
    assert [run.strip() for run in runs] == ["True", "False"]


def test_threads_do_not_disturb_each_other():
    def terms(count):
        return len(parse(Source("keep " + " + ".join("x" * count)))[0].value.operands)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(terms, range(500, 516))) == list(range(500, 516))
