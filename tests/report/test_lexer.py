import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pygments import token as style

from choicelang.report.lexer import ChoiceLexer


def pieces(text, wanted):
    return " ".join(piece for kind, piece in ChoiceLexer().get_tokens(text) if kind is wanted)


@pytest.mark.parametrize(
    ("text", "wanted", "expected"),
    [
        ("choice choice when price > 0 {\n  utility = weight\n}", style.Keyword, "choice when utility"),
        ("param base, fixed per per base base fixed", style.Keyword, "param per base fixed"),
        ("let a = b +\n  price\nprice price", style.Keyword, "let price"),
        ("scenario s {\n  price = price + 1\n}\nseed 1", style.Keyword, "scenario seed"),
        ("random b ~ normal\nlet a = log(x)", style.Name.Function, "normal log"),
        ('data "a#b" # why', style.Comment.Single, "# why"),
        ('data "a#b" # why', style.String.Double, '"a#b"'),
        ("keep x1 in 1..5 or y > 1e-3", style.Number, "1 5 1e-3"),
        ("keep x1 not in z", style.Operator.Word, "not in"),
        ("keep {alt} == cost_{alt}", style.Name.Builtin.Pseudo, "{alt}"),
        ("keep a && b", style.Error, "&&"),
    ],
)
def test_styles(text, wanted, expected):
    assert pieces(text, wanted) == expected


@settings(derandomize=True, deadline=None)
@given(st.text(alphabet='ab1.#"`{}()\n =+é'))
def test_no_text_is_lost(text):
    assert "".join(piece for _, _, piece in ChoiceLexer().get_tokens_unprocessed(text)) == text


def test_entry_point_names_the_lexer():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert resolve_name(project["entry-points"]["pygments.lexers"]["choice"]) is ChoiceLexer
