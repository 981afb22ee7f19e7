import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from choicelang.dsl.diagnostics import ChoiceError, Source
from choicelang.dsl.limits import MAX_CHARACTERS, MAX_DEPTH, MAX_ERRORS
from choicelang.dsl.parser import parse, parse_expression, parse_partial
from choicelang.dsl.syntax import walk


def problems(text, parser=parse):
    with pytest.raises(ChoiceError) as caught:
        parser(Source(text))
    return caught.value.diagnostics


# `§` marks where the error must point.
MISTAKES = [
    ("let a = b * §(c + d\nparam b", "`(` is never closed"),
    ("latent z ~ normal§(\n mean = 0,\n sd = 1\nparam b", "add the matching `)`"),
    ("choice y {\n utility = §(a\n}", "`(` is never closed"),
    ("keep x in [1, 2§)", "write `]`"),
    ("keep x§)", "closes nothing"),
    ("param a\n§}", "closes nothing"),
    ("keep x in (1§, 2)", "square brackets"),
    ("choice y §{\n utility = a\nparam a", "`{` is never closed"),
    ("choice y §{\n utility = a\nchoice z {\n utility = a\n}", "`{` is never closed"),
    ("scenario s §{ a = 1", "`{` is never closed"),
    ("choice y§\n utility = a\n}\nparam a", "needs a block in braces"),
    ("choice y§\n utility = a\nparam a", "needs a block in braces"),
    ("let a = b * §{c + d}", "group with `( )`"),
    ("choice y {\n nest n §{\n }\n}", "braces go only"),
    ("data §“a.csv”", "straight double quotes"),
    ("data §'a.csv'", 'write `"a.csv"`'),
    ("data §a.csv", "goes in double quotes"),
    ('keep f(x == §"a)', "double quote is never closed"),
    ("keep §`a b > 1", "backtick is never closed"),
    ("keep §`` > 1", "no name between"),
    ("let a = §\u22121", "write `-`"),
    ("let a = §\x00", "U+0000"),
    ("keep a §= 1", "write `==`"),
    ("let a = if b §= 1 then 2 else 3", "write `==`"),
    ("let a §== 1", "write `=`"),
    ("keep a §&& b", "write `and`"),
    ("keep a §|| b", "write `or`"),
    ("keep §!a", "write `not`"),
    ("keep a §=> 1", "write `>=`"),
    ("let a §<- 1", "write `=`"),
    ("§a <- 1", "let a = "),
    ("§asc = 1", "let asc = "),
    ("param a§; param b", "its own line"),
    ("keep 1 < x §< 5", "cannot be chained"),
    ("keep x in 1§:5", "`1..5`"),
    ("let a = b §x", "operator is missing between `b` and `x`"),
    ("let a = b §ord", "operator is missing"),
    ("let a = 2 §(x)", "write `*`"),
    ("let a = §2x", "write `*`"),
    ("let a = if b then c§", "has no `else`"),
    ("let a = if b §c else d", "has no `then`"),
    ("let a = if x in 1..3 -b §else c", "has no `then`"),
    ("let a = 1 + §if b then c else d", "needs brackets"),
    ("keep a §AND b", "did you mean `and`"),
    ("let a = b §+", "value is missing after `+`"),
    ("let a = b §+\nparam c", "runs on"),
    ("param a§,\nchoice y {\n utility = a\n}", "runs on"),
    ("let a = b\n§c * d", "start this one with an operator"),
    ("§parm a", "did you mean `param`"),
    ("§Choice y {\n utility = a\n}", "did you mean `choice`"),
    ("§scenaro s {\n a = 1\n}", "did you mean `scenario`"),
    ("choice y {\n §utilty = a\n}", "did you mean `utility`"),
    ("choice y {\n §alternative a, b\n}", "did you mean `alternatives`"),
    ("choice y {\n §let a = 1\n}", "cannot be inside"),
    ("§utility = a", "belongs inside"),
    ("param a §fixd", "did you mean `fixed`"),
    ("param a = 1 §fixd", "did you mean `fixed`"),
    ("param a §b", "comma"),
    ("param a = 1§, b = 2", "another `param` line"),
    ("param a fixed §fixed", "twice"),
    ("param §in", "reserved word"),
    ("choice y { alternatives §in, out }", '`"in"`'),
    ("param a between 0 §to 1", "`between LOW and HIGH`"),
    ("keep x in [1 §2]", "with commas"),
    ("let §= 3", "`let NAME = EXPRESSION`"),
    ("scenario s { price §+= 1 }", "`COLUMN = EXPRESSION`"),
    ('person §"my id"', "`my id`"),
    ("person§", "`person COLUMN`"),
    ("random b §= normal", "~ DISTRIBUTION"),
    ("random b ~ normal(mean = 0 §sd = 1)", "comma is missing"),
    ("random b ~ normal each §tsk", "did you mean `task`"),
    ("latent b ~ normal per §person", "`per class`"),
    ("let a = cost_§{atl}", "did you mean `{alt}`"),
    ("state s {\n price§\n}", "`COLUMN = EXPRESSION`"),
    ("scenario s { a = 1 §b = 2 }", "its own line"),
    ("choice y { screen x §> t }", "`>=` or `<=`"),
    ("choice y { screen x >= §5 }", "name of a threshold"),
    ("keep x in §5..1", "backwards"),
    ("keep x in §1.5..3", "whole numbers"),
    ("keep x in §1..999999999", "the limit is 10,000"),
    ("§classes 101", "from 1 to 100"),
    ("§classes 0", "from 1 to 100"),
    ("draws §2.5", "whole number"),
    ("seed §1e999", "whole number"),
    ("let a = §1e999", "too large"),
]


@pytest.mark.parametrize(("marked", "words"), MISTAKES)
def test_a_mistake_gets_one_error_in_the_right_place(marked, words):
    (problem,) = problems(marked.replace("§", ""))
    assert words in f"{problem.message} {problem.fix}"
    assert problem.span.start == marked.index("§")
    assert problem.fix


def test_several_errors_at_a_time():
    text = "parm a\nlet b = (1\nchoice y z {\n utility = a b\n scale = 1\n nest\n}\nkeep a = 1\nseed 1"
    assert [problem.span.line for problem in problems(text)] == [1, 2, 3, 4, 6, 8]
    assert len(problems("oops\n" * 1000)) == MAX_ERRORS
    assert len(problems("choice y {\n" + "oops\n" * 1000 + "}")) == MAX_ERRORS


@pytest.mark.parametrize("text", ["", "# why", "a +", "a\nb", "a }", "choice {", "(a", "* a"])
def test_faulty_expressions(text):
    assert len(problems(text, parse_expression)) == 1


@pytest.mark.parametrize(
    ("text", "code"),
    [
        pytest.param("#" * (MAX_CHARACTERS + 1), "model-too-long", id="size"),
        pytest.param("keep " + "(" * 5000 + "a" + ")" * 5000, "too-deep", id="brackets"),
        pytest.param("keep " + "-" * (MAX_DEPTH + 1) + "a", "too-deep", id="signs"),
        pytest.param("keep " + "a^" * 5000 + "a", "too-deep", id="powers"),
        pytest.param("keep " + "f(" * 65 + "a" + ")" * 65, "too-deep", id="calls"),
        pytest.param("keep " + "if a then b else " * 65 + "c", "too-deep", id="conditions"),
        pytest.param("keep x in 1..10000\n" * 11, "range-too-long", id="ranges"),
        pytest.param("choice y {\n" + "scale = x in 1..10000\n" * 11 + "}", "range-too-long", id="ranges in a block"),
        pytest.param(
            "choice y {\n" + "scale = x in 1..10000\n" * 9 + "oops\n}", "unknown-statement", id="counted once"
        ),
    ],
)
def test_limits(text, code):
    assert [problem.code for problem in problems(text)] == [code]


MODEL = """data "a.csv" (sheet = 1)
stack Q1 to Q3 into v by k
missing -1, 6 in a
param asc[bus], b = 1 between 0 and inf per class base 1 fixed
random r ~ -lognormal(mu = 0) each task
classes 2
let z = if x not in 1..3 then -x ^ 2 else f(x, [1, 2])
choice y ~ ranked when x > 1 {
  alternatives a = 1, 2..3
  utility a += b * cost_{alt}
  nest n(lambda = 1) = a share s, 2
  screen a : x >= t
}
outcome w between a and b ~ normal(0)
draws 10 halton
state s against t { a = a + 5 }
"""
PIECES = re.findall(r"\w+|\.\.|\s+|.", MODEL)
EDITS = st.tuples(st.integers(0, len(PIECES) - 1), st.sampled_from(["", *PIECES]) | st.text(max_size=2), st.booleans())


def mutated(edits):
    pieces = list(PIECES)
    for index, piece, inserts in edits:
        pieces[index] = piece + pieces[index] * inserts
    return "".join(pieces)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(st.lists(EDITS, min_size=1, max_size=4))
def test_mutated_models_get_a_tree_or_diagnostics(edits):
    text = mutated(edits)
    try:
        spans = [node.span for statement in parse(Source(text)) for node in walk(statement)]
    except ChoiceError as problem:
        assert not re.search(r"_END|\$END|COMPARISON", str(problem))
        assert all(diagnostic.fix for diagnostic in problem.diagnostics)
        spans = [diagnostic.span for diagnostic in problem.diagnostics]
    assert all(0 <= span.start <= span.end <= len(text) for span in spans)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(EDITS, max_size=3), st.integers(0, len(MODEL)))
def test_a_partial_tree_accounts_for_all_the_text(edits, length):
    text = mutated(edits)[:length]
    tree = parse_partial(Source(text))
    spans = [*(statement.span for statement in tree.statements), *tree.comments, *tree.skipped]
    covered = {index for span in spans for index in range(span.start, span.end)}
    assert not "".join(mark for index, mark in enumerate(text) if index not in covered).strip().strip("\ufeff\u200b")
    assert tree.errors or not tree.skipped
