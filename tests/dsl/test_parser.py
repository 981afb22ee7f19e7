import ast
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import ChoiceError, Source
from choicelang.dsl.grammar import literal_terminals
from choicelang.dsl.lines import RESERVED
from choicelang.dsl.parser import parse, parse_expression, parse_partial, read_source


def shown(node):
    """A tree as compact text, with `_` for a part that is absent."""
    match node:
        case None:
            return "_"
        case tuple():
            return f"[{' '.join(map(shown, node))}]"
        case syntax.Word():
            return node.text
        case syntax.Name():
            return node.text + (shown(node.labels) if node.labels else "")
        case syntax.Number():
            return f"{node.value:g}"
        case syntax.Text():
            return f'"{node.value}"'
        case syntax.Items():
            return shown(node.items)
        case syntax.Operation():
            return f"({node.operator} {shown(node.operands)[1:-1]})"
        case syntax.Call():
            return f"{node.function.text}({shown(node.arguments)[1:-1]})"
        case syntax.Argument():
            return (f"{node.name.text}=" if node.name else "") + shown(node.value)
        case syntax.Coded():
            return node.label.text + (f"={node.code.text}" if node.code else "")
        case syntax.Syntax():
            return f"{type(node).__name__}({' '.join(shown(getattr(node, part.name)) for part in fields(node)[1:])})"
    return str(node)


def parsed(text):
    return shown(parse(Source(text)))[1:-1]


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a - b + c", "(+ a (neg b) c)"),
        ("a / b * c", "(* a (inverse b) c)"),
        ("-x^2", "(neg (^ x 2))"),
        ("2^-1", "(^ 2 (neg 1))"),
        ("a ** b ^ c", "(^ a (^ b c))"),
        ("+a * -b", "(* a (neg b))"),
        ("not a == b or c and d or e", "(or (not (== a b)) (and c d) e)"),
        ("if a then b else if c then d else e + 1", "(if a b (if c d (+ e 1)))"),
        ("x not in 1..3", "(not (in x [1 2 3]))"),
        ("x in [-1..1, 9,]", "(in x [-1 0 1 9])"),
        ("x<-1", "(< x (neg 1))"),
        ("[1e-3, .5, 2., 1E+2, -inf]", "[0.001 0.5 2 100 (neg inf)]"),
        ('{alt} in ["bus", "a#b"]', '(in {alt} ["bus" "a#b"])'),
        ("{alt}_a + a{class}b + ic.{alt} + `t {alt} (min)`", "(+ {alt}_a a{class}b ic.{alt} t {alt} (min))"),
        ('b[bus,2] + corr[a,b] + c[-1, "x y", 2wd]', "(+ b[bus 2] corr[a b] c[-1 x y 2wd])"),
        ("f() + spline(x, smoothing = 1) + missing(x == 1)", "(+ f() spline(x smoothing=1) missing((== x 1)))"),
        ("coût + 価格 + कीमत + cost..EUR. + `if` + input", "(+ coût 価格 कीमत cost..EUR. if input)"),
    ],
)
def test_expressions(text, tree):
    assert shown(parse_expression(Source(text))) == tree


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("", ""),
        ("# nothing\n\n", ""),
        (r'data "C:\new\table.csv"', r"Data(C:\new\table.csv [])"),
        ('data "a.xlsx" (sheet = "b")', 'Data(a.xlsx [sheet="b"])'),
        ('join "a" (x = 1) by by, id', "Join(a [x=1] [by id] [by id])"),
        ("stack to = 3, z into into by by", "Stack([to=3 z] into [by])"),
        ("stack Q1 to Q2 into y by k", "Stack([ColumnRun(Q1 Q2 [1 2] [Q1 Q2])] y [k])"),
        ("stack Q09_a to Q10_a into y by k", "Stack([ColumnRun(Q09_a Q10_a [] [Q09_a Q10_a])] y [k])"),
        ("stack a to b = 0..2, c into y by k", "Stack([ColumnRun(a b [0 1 2] []) c] y [k])"),
        ("errors robust", "Errors(robust)"),
        ('missing -2..-1, "n/a", 6 in a, b_{alt}', "Missing([-2 -1 n/a 6] [a b_{alt}])"),
        ("weight weight\nprice cost_{alt}", "Formula(weight weight) RoleStatement(price cost_{alt})"),
        ("levels a, each = 1..2 each person", "Levels([a each] [1 2] True)"),
        ("derive r = a / b", "Definition(derive r (* a (inverse b)))"),
        ("param base, fixed", "Param([base fixed] _ _ _ [] False)"),
        ("param asc[bus,2] = 0 fixed", "Param([asc[bus 2]] 0 _ _ [] True)"),
        (
            "param a fixed per class base 2 between -inf and 1 = 0.5 per x",
            "Param([a] 0.5 (neg inf) 1 [Per(class 2 False) Per(x _ False)] True)",
        ),
        (
            "random a, b ~ -lognormal each task per class",
            "Random(random [a b] True lognormal() [Per(class _ False)] task)",
        ),
        ("latent z ~ normal(0, sd = 1)", "Random(latent [z] False normal(0 sd=1) [] _)"),
        ("correlate a, b", "Correlate([a b] _)"),
        ("classes 3", "Classes([1 2 3])"),
        ("classes thrifty, hurried", "Classes([thrifty hurried])"),
        ("choice y{}", "Choice([y] _ _ [] _)"),
        ("choice ch.{alt} ~ ranked when a {\n}", "Choice([ch.{alt}] ranked() a [] _)"),
        ("choice a, b\n{ scale = s }", "Choice([a b] _ _ [Line(scale [] False s)] _)"),
        ("outcome w between a and inf ~ weibull(m) when c", "AnswerStatement(outcome w a inf weibull(m) c)"),
        ("measure q ~ ordered_logit(z)", "AnswerStatement(measure q _ _ ordered_logit(z) _)"),
        ("draws 500 halton\ndraws random", "Setting(draws 500 halton) Setting(draws _ random)"),
        ("seed 9007199254740993\nstarts 1e2", "Setting(seed 9007199254740993 _) Setting(starts 100 _)"),
        ("scenario s { a = a + 5 }", "Scenario(scenario s _ [Definition( a (+ a 5))])"),
        ("state s against t {\nprice = 1\nb = 2 }", "Scenario(state s t [Definition( price 1) Definition( b 2)])"),
    ],
)
def test_statements(text, tree):
    assert parsed(text) == tree


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ('alternatives 1..2, 4wd = -1, "by air" = x', "AlternativesLine([1 2 4wd=-1 by air=x])"),
        ("utility a, 2 += x", "Line(utility [a 2] True x)"),
        ("available = x == 1", "Line(available [] False (== x 1))"),
        ("nest n(lambda = l) = share share share, b", "NestLine(n(lambda=l) [Member(share share) Member(b _)] _)"),
        ("screen a, -1 : x / 2 <= t", "Screen([a -1] (* x (inverse 2)) False t)"),
        ("screen -1 * x >= t", "Screen([] (* (neg 1) x) True t)"),
    ],
)
def test_lines_of_a_choice(text, tree):
    assert parsed(f"choice y {{\n{text}\n}}") == f"Choice([y] _ _ [{tree}] _)"


KEYWORDS = sorted(word for word in literal_terminals() if word.isidentifier() and word not in RESERVED)


@pytest.mark.parametrize("word", [*KEYWORDS, "class", "mode", "lambda"])
def test_keywords_are_ordinary_names(word):
    template = """
        param @, b = @ between @ and @ per @ base @ fixed
        let @ = @ * @
        weight @
        stack @ = @ into @ by @
        outcome @ ~ logit(@) when @
        choice @ when @ {
          alternatives @ = @
          utility @ = @
          nest @ = @ share @
          screen @ : @ >= @
        }
        scenario @ { @ = @ }
    """
    assert parsed(template.replace("@", word)) == parsed(template.replace("@", "zz")).replace("zz", word)


@pytest.mark.parametrize(
    "text",
    [
        "let a =\n if b then c + d else f(e, g)",
        "let a = if b\n then c +  # why\n\n d\n else f(\ne\n,g\n)\n",
        "let a = if b then\n c\n # why\n + d else\n f(e,\n g,)",
        "\t let\u00a0a\t= if b then c\r\n+ d else f(e, g)\r\n",
    ],
)
def test_layout_does_not_matter(text):
    assert parsed(text) == "Definition(let a (if b (+ c d) f(e g)))"


def test_spans_cover_their_text():
    (statement,) = parse(Source("\n  let `a b` = (x + 1) * f(k = 2)  # why"))
    assert [node.span.text for node in syntax.walk(statement)] == [
        *("let `a b` = (x + 1) * f(k = 2)", "`a b`", "(x + 1) * f(k = 2)", "x + 1", "x", "1"),
        *("f(k = 2)", "f", "k = 2", "k", "2"),
    ]


def test_long_models_are_accepted():
    assert len(parse_expression(Source(" + ".join(f"b{i} * x{i}" for i in range(5000)))).operands) == 5000
    chain = parse_expression(Source("".join(f"if x == {i} then b * log(x + 1) else " for i in range(50)) + "0"))
    assert shown(chain).count("(if") == 50


def bracketed(node):
    """Arithmetic as fully bracketed text, from this parser's tree or from Python's."""
    match node:
        case syntax.Name(text=text) | ast.Name(id=text):
            return text
        case syntax.Operation(operator="neg", operands=(operand,)) | ast.UnaryOp(operand=operand):
            return f"-({bracketed(operand)})"
        case syntax.Operation(operator="inverse", operands=(operand,)):
            return f"1/({bracketed(operand)})"
        case syntax.Operation(operator=sign, operands=(first, *rest)):
            text = bracketed(first)
            for operand in rest:
                text = f"({text} {sign} {bracketed(operand)})"
            return text
    sign, form = {
        ast.Add: ("+", "{}"),
        ast.Sub: ("+", "-({})"),
        ast.Mult: ("*", "{}"),
        ast.Div: ("*", "1/({})"),
        ast.Pow: ("^", "{}"),
    }[type(node.op)]
    return f"({bracketed(node.left)} {sign} {form.format(bracketed(node.right))})"


ARITHMETIC = st.recursive(
    st.sampled_from("abc"),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner).map(" ".join)
        | inner.map("({})".format)
        | inner.map("-{}".format)
    ),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(ARITHMETIC)
def test_precedence_agrees_with_python(text):
    assert bracketed(parse_expression(Source(text))) == bracketed(ast.parse(text, mode="eval").body)


def test_infinity_is_a_number():
    assert parse_expression(Source("inf")).value == math.inf


def test_reads_a_file_as_editors_save_it(tmp_path):
    path = tmp_path / "model.choice"
    path.write_bytes("\ufeffparam é\r\nseed 1\r\n".encode())
    assert read_source(path) == Source("param é\nseed 1\n", str(path))


@pytest.mark.parametrize(("name", "words"), [("absent", "cannot read"), (".", "cannot read"), ("wide", "not UTF-8")])
def test_unreadable_files(tmp_path, name, words):
    (tmp_path / "wide").write_text("param a", encoding="utf-16")
    with pytest.raises(ChoiceError, match=words):
        read_source(tmp_path / name)


def test_threads_do_not_disturb_each_other():
    def terms(count):
        return len(parse(Source("keep " + " + ".join("x" * count)))[0].value.operands)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(terms, range(500, 516))) == list(range(500, 516))


def test_the_deepest_expressions_need_little_of_the_stack():
    code = """if True:
        import sys
        from choicelang.dsl.checker import Source, check
        from choicelang.dsl.limits import MAX_BRACKETS, MAX_DEPTH
        check(Source("outcome y ~ logit(0)"))
        sys.setrecursionlimit(400)
        calls = "f(" * MAX_DEPTH + "x" + ")" * MAX_DEPTH
        brackets = "(" * MAX_BRACKETS + "x" + ")" * MAX_BRACKETS
        print(sorted(check(Source(f"let a = {calls}\\nlet b = {brackets}\\noutcome y ~ logit(a)")).mentioned()))
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "['a', 'x', 'y']"


def test_comments_keep_their_places():
    text = '# top\nlet a = b +  # why\n  c\nkeep x == "#1"\nchoice y { # head\n}  # end'
    tree = parse_partial(Source(text))
    assert [(span.text, span.line, span.column) for span in tree.comments] == [
        ("# top", 1, 1),
        ("# why", 2, 14),
        ("# head", 5, 12),
        ("# end", 6, 4),
    ]
    assert (len(tree.statements), tree.errors, tree.skipped) == (3, (), ())


SCALED = "Choice([y] _ _ [Line(scale [] False s)] _)"
SEED = "Setting(seed 1 _)"


@pytest.mark.parametrize(
    ("text", "tree", "skipped", "error_lines"),
    [
        ("let a = (b\nseed 1", SEED, ["let a = (b"], [1]),
        ("keep x in 5..1\nseed 1", SEED, ["keep x in 5..1"], [1]),
        ("choice y {\n utility bus\n scale = s\n}\nseed 1", f"{SCALED} {SEED}", ["utility bus"], [2]),
        ("choice y {\n scale = s\n util", SCALED, ["util"], [1, 3]),
        ("choice y {\n scale = s\nseed 1", f"{SCALED} {SEED}", [], [1]),
        ("choice y\n scale = s\n}", SCALED, [], [1]),
        ("choice y { scale = s } oops", SCALED, ["} oops"], [1]),
        ("choice ~ {\n scale = s\n oops\n}\nseed 1", SEED, ["choice ~ {\n scale = s\n oops\n}"], [1, 3]),
    ],
)
def test_a_half_typed_file_keeps_its_sound_parts(text, tree, skipped, error_lines):
    partial = parse_partial(Source(text))
    assert shown(partial.statements)[1:-1] == tree
    assert [span.text for span in partial.skipped] == skipped
    assert [problem.span.line for problem in partial.errors] == error_lines


def test_the_rest_is_skipped_after_too_many_errors():
    assert parse_partial(Source("oops\n" * 20 + "seed 1\nseed 2\n")).skipped[-1].text == "seed 1\nseed 2"
