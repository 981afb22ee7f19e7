"""The standard layout: what it looks like, and that it never changes what a model says."""

import re
from dataclasses import fields, is_dataclass
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import choicelang
from choicelang.dsl import formatter
from choicelang.dsl.diagnostics import ChoiceError, Source
from choicelang.dsl.parser import parse, parse_partial, read_source
from choicelang.dsl.wrapping import WIDTH

ROOT = Path(__file__).parents[2]


def formatted(text):
    return formatter.formatted(Source(text))


def tree(node):
    if is_dataclass(node):
        return type(node).__name__, [tree(getattr(node, one.name)) for one in fields(node) if one.name != "span"]
    return list(map(tree, node)) if isinstance(node, tuple) else node


def assert_kept(text):
    once = formatted(text)
    before, after = parse_partial(Source(text)), parse_partial(Source(once))
    assert tree(after.statements) == tree(before.statements)
    assert [span.text for span in after.comments] == [span.text.rstrip() for span in before.comments]
    assert formatted(once) == once
    return once


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("let  a=-b*( c- -1 )^ - 2/f ( x ,k=2, )", "let a = -b * (c - -1)^-2 / f(x, k = 2)"),
        ("keep(x)in[ 1 .. 3,-2 , ]and not(y<-1)", "keep (x) in [1..3, -2] and not (y < -1)"),
        ("let a = keep (x) + when -1", "let a = keep(x) + when - 1"),
        ("param a [ bus , 2 ]=- 1 between - inf and(2)", "param a[bus,2] = -1 between -inf and (2)"),
        ("derive r=corr[ b [ x ] , c ]+max(a,b)", "derive r = corr[b[x],c] + max(a, b)"),
        ('data"a b.csv"(sheet=2)', 'data "a b.csv" (sheet = 2)'),
        ("missing - 99,- 2 .. - 1 in `a  b`", "missing -99, -2..-1 in `a  b`"),
        ("random b~- lognormal ( mu=0 )per x base - 1", "random b ~ -lognormal(mu = 0) per x base -1"),
        ("let a = 1. .. 3", "let a = 1. .. 3"),
        ("let a = b\n  + c *\n d", "let a = b + c * d"),
        ("scenario s\n{\n a=1\n\n b=2,c=3}", "scenario s { a = 1, b = 2, c = 3 }"),
        ("state s {\n}", "state s { }"),
        ("choice y when(x){outside no(total=n)}", "choice y when (x) {\n  outside no (total = n)\n}"),
        (
            "choice y {\n\n\tscreen a,b : -x>=t\n\n\n scale=2\n\n}",
            "choice y {\n  screen a, b: -x >= t\n\n  scale = 2\n}",
        ),
        ("\n\n  # one \n\n\n\nseed 1#two\nstarts 20 # three\n\n", "# one\n\nseed 1     #two\nstarts 20  # three"),
        ("let a = b # why\n# and\n\n+ c", "let a = b  # why\n        # and\n        + c"),
        ("test t { a = 1, # why\n -b = 2, c = 3 } # end", "test t {\n  a = 1,  # why\n  -b = 2\n  c = 3\n}  # end"),
        ("choice y {\n\n# only\n}", "choice y {\n  # only\n}"),
    ],
)
def test_the_layout(text, expected):
    assert assert_kept(text) == expected + "\n"


def test_an_empty_file_stays_empty():
    assert formatted("") == formatted(" \n\n") == ""


def test_a_long_line_breaks_at_its_loosest_operator_and_lines_up():
    terms = [f"b_{at} * (x_{at} + 1)" for at in range(10, 20)]
    assert formatted(f"choice y {{ utility a = {'+'.join(terms)} }}").split("\n")[1:3] == [
        f"  utility a = {' + '.join(terms[:5])}",
        f"              + {' + '.join(terms[5:])}",
    ]
    names = [f"coefficient_{at}" for at in range(10, 20)]
    assert formatted(f"param {','.join(names)}") == f"param {', '.join(names[:7])},\n      {', '.join(names[7:])}\n"


def test_a_syntax_error_is_raised():
    with pytest.raises(ChoiceError, match="never closed"):
        formatted("let a = (b")


def test_a_layout_that_changed_the_model_would_be_refused(monkeypatch):
    for wrong in ("let a = 2  # why\n", "let a = 1\n", "let a = 1  # why\n)"):
        monkeypatch.setattr(formatter, "_text_of", lambda rows, wrong=wrong: wrong)
        with pytest.raises(ChoiceError, match="format-failed"):
            formatted("let a = 1 # why")


def test_every_example_keeps_its_tree_and_comments():
    texts = [read_source(path).text for path in ROOT.glob("specs/**/*.choice")]
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        texts += re.findall(r"^```choice\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    sound = [text for text in texts if not parse_partial(Source(text)).errors]
    assert len(sound) > 60
    for text in sound:
        assert_kept(text)


# Random models, as lists of tokens. A `|` separates the items of a block, and a line break its lines.

NAMES = st.sampled_from(["x", "b_cost", "price", "when", "größe.", "`a # b`", "c_{alt}", "a_rather_long_name" * 2])
ATOMS = NAMES | st.sampled_from(["1", "2.", ".5e-3", "inf", '"a, (b"', "{alt}", "b [ x , - 1 ]", "c [ b [ x ] , y ]"])


def compound(inner):
    forms = ["( @ )", "( @ + @ - @ * @ )", "( - @ ^ - @ / + @ )", "f ( @ , k = @ , )", "[ @ , 1. .. 3 , ]"]
    forms += ["( if @ <= @ then @ else @ )", "( not @ and @ or @ not in @ )", "( @ ** @ )"]
    return filled(forms, inner)


@st.composite
def filled(draw, forms, parts):
    return re.sub("@", lambda _: draw(parts), draw(st.sampled_from(forms)))


STATEMENTS = filled(
    [
        "let a = @ + @ - @",
        "keep @",
        "param a , b [ 1 ] = - @ between - @ and @ per x base - 1 fixed",
        "random a , b ~ - normal ( @ , sd = @ ) each task",
        'join "a.csv" ( sheet = @ ) by a = b , {alt} = c',
        "outcome y between @ and @ ~ normal ( @ ) when @",
        "choice y ~ ranked when @ { alternatives 1 .. 3 , 4wd = - 1 \n outside no ( total = @ ) \n utility 1 += @ }",
        "choice y { nest n ( lambda = @ ) = a share @ , b \n screen a , b : - @ >= t }",
        "scenario s { state = @ | b = @ | c = @ }",
        "test t { @ = @ , - @ = @ , not @ = @ | x = 1 }",
    ],
    st.recursive(ATOMS, compound, max_leaves=6),
)


def typed(statements, random, breaks):
    """The statements as someone might type them, with any of `breaks` wherever a line may end."""
    text = ""
    for statement in statements:
        tokens = re.findall(r'`[^`]*`|"[^"]*"|[^ ]+', statement)
        depth = 0
        for token, after in zip(tokens, [*tokens[1:], "\n"], strict=True):
            depth += (token in ("(", "[")) - (token in (")", "]"))
            text += {"|": random.choice([",", *breaks]), "\n": random.choice(breaks)}.get(token, token)
            may_break = depth or token in (",", "=", "+", "~", "{", "and") or after in ("+", "=", "~", "{", "}")
            spaces = [" ", "  ", "\t", *[""] * (token in ("(", "[", ",") or after in (")", "]", ","))]
            text += random.choice(breaks if may_break and random.random() < 0.15 else spaces)
        text += random.choice(breaks)
    return text


BREAKS = ["\n", "\n\n\n ", " # beside ( \n", "\n # below\n", "#a\n\n#b\n\n"]


@settings(max_examples=120)
@given(st.lists(STATEMENTS, min_size=1, max_size=3), st.integers())
def test_random_models_keep_their_tree_and_comments(statements, seed):
    assert_kept(typed(statements, Random(seed), BREAKS))


@settings(max_examples=60)
@given(STATEMENTS, st.integers())
def test_there_is_one_layout_however_a_statement_was_typed(statement, seed):
    random = Random(seed)
    first, second = (re.sub(r"\n\s*\n", "\n", typed([statement], random, ["\n"])) for _ in range(2))
    assert formatted(first) == formatted(second)


@settings(max_examples=3)
@given(st.integers())
def test_the_fit_is_the_same(seed):
    statements = [
        f'data "{(ROOT / "specs/data/trips.csv").as_posix()}"',
        "param asc per alternative base car",
        "param b_cost , b_time",
        "let minutes = ( if time_{alt} > 30 then time_{alt} - - 2 ^ 2 else time_{alt} )",
        "choice mode { alternatives car , bike , bus , rail \n available car = has_car \n"
        " utility = asc + b_cost * cost_{alt} + b_time * minutes }",
    ]
    text = typed(statements, Random(seed), BREAKS)
    before, after = (choicelang.Model(one).fit() for one in (text, formatted(text)))
    assert after.loglik == before.loglik and after.parameters == before.parameters


def test_a_long_sum_is_laid_out_within_the_width():
    text = formatted("let a = " + "+".join(f"b{at}*x{at}" for at in range(2000)))
    assert max(map(len, text.split("\n"))) <= WIDTH
    assert len(parse(Source(text))[0].value.operands) == 2000
