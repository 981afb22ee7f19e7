import logging
import os
import subprocess
import sys

import lark
import pytest

from choicelang.dsl.builders import TreeBuilder
from choicelang.dsl.forms import BLOCK_FORMS, BLOCK_KEYWORDS, MODEL_FORMS
from choicelang.dsl.grammar import GRAMMAR, OPTIONS, lark_parser, literal_terminals, load_parser
from choicelang.dsl.lines import LineJoiner


def test_the_grammar_has_no_conflicts(caplog):
    with caplog.at_level(logging.DEBUG, logger="lark"):
        lark.Lark(GRAMMAR.read_text(encoding="utf-8"), postlex=LineJoiner(), debug=True, **OPTIONS)
    assert "conflict" not in caplog.text.lower()


def test_every_rule_has_one_builder():
    rules = lark_parser().rules
    built = {rule.alias or rule.origin.name for rule in rules if rule.alias or not rule.options.expand1}
    inlined = {rule.origin.name for rule in rules if rule.options.expand1}
    methods = [name for kind in TreeBuilder.__mro__ for name in vars(kind) if not name.startswith("_")]
    assert len(methods) == len(set(methods))
    assert {name for name in built if not name.startswith("_")} == set(methods) - inlined


def keywords_after(text):
    parser = lark_parser().parse_interactive("", "model")
    for token in lark_parser().lex(text):
        parser.feed_token(token.update(literal_terminals().get(token.value)))
    accepted = parser.accepts()
    return {word for word, terminal in literal_terminals().items() if terminal in accepted}


def test_every_statement_has_its_form():
    assert keywords_after("") == set(MODEL_FORMS)
    assert keywords_after("choice y {") == {*BLOCK_FORMS, "}"}


@pytest.mark.parametrize("keyword", BLOCK_KEYWORDS)
def test_every_block_takes_the_head_that_stands_in_for_a_faulty_one(keyword):
    assert "}" in keywords_after(f"{keyword} x {{")


@pytest.mark.parametrize(
    "damage", [lambda saved: saved[:100], lambda saved: b"", lambda saved: saved.replace(b"param", b"marap")]
)
def test_a_damaged_cache_is_rebuilt(tmp_path, damage):
    load_parser(tmp_path)
    (path,) = tmp_path.iterdir()
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    assert "param" in {terminal.pattern.value for terminal in load_parser(tmp_path).terminals}
    assert path.read_bytes() != damaged


def test_a_warm_cache_builds_nothing(tmp_path, monkeypatch):
    rules = load_parser(tmp_path).rules
    monkeypatch.delattr(lark.Lark, "__init__")
    assert load_parser(tmp_path).rules == rules


def test_an_unwritable_cache_is_no_obstacle(tmp_path):
    (tmp_path / "file").touch()
    assert set(load_parser(tmp_path / "file" / "cache").rules) == set(lark_parser().rules)


def test_processes_share_a_cold_cache(tmp_path):
    code = "from choicelang.dsl.parser import Source, parse; print(parse(Source('seed 7'))[0].count)"
    options = {"env": os.environ | {"CHOICELANG_CACHE": str(tmp_path)}, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(4)]
    assert [process.communicate()[0] for process in processes] == ["7\n"] * 4
    assert len(list(tmp_path.iterdir())) == 1
