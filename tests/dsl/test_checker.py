import pytest

from choicelang.dsl.checker import check, check_statements, with_settings
from choicelang.dsl.diagnostics import ChoiceError, Source
from choicelang.dsl.limits import MAX_ERRORS
from choicelang.dsl.parser import parse
from choicelang.dsl.settings import Settings

ANSWER = "\noutcome y ~ logit(0)"


def problems(text):
    with pytest.raises(ChoiceError) as caught:
        check(Source(text + ANSWER))
    return caught.value.diagnostics


@pytest.mark.parametrize(
    ("text", "code", "marked", "words"),
    [
        ("param a\nlet a = 1", "repeated", "a", "the first is on line 1"),
        ("errors bhhh\nerrors robust", "repeated", "errors robust", "appears twice"),
        ("errors robst", "unknown-errors", "robst", "did you mean `robust`"),
        ("draws haltn", "unknown-scheme", "haltn", "did you mean `halton`"),
        ("starts 0", "setting-range", "starts 0", "from 1 to 1,000"),
        ("stack Q2 to Q9 into y by k", "stack-keys", "Q2 to Q9", "`Q2 to Q9 = 1..8`"),
        ("stack first to last into y by k", "stack-keys", "first to last", "give the keys"),
        ("alternative a", "half-long-layout", "a", "needs `task`"),
        ("membership x", "no-classes", "x", "needs classes"),
        (
            "random a ~ normal\nrandom b ~ normal each task\ncorrelate a, b",
            "correlate-levels",
            "correlate a, b",
            "same",
        ),
        ("derive a = a + 1", "cycle", "a", "`a` needs `a`"),
        ("let v_bus = w\nlet w = v_{alt}", "cycle", "v_bus", "needs `w`"),
        ("".join(f"let a{n + 1} = a{n} + 1\n" for n in range(3000)), "definitions-too-deep", "a101", "200 levels"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes(text, code, marked, words):
    (problem,) = problems(text)
    assert (problem.code, problem.span.text) == (code, marked)
    assert words in f"{problem.message} {problem.fix}"


def test_a_let_may_redefine_its_column():
    assert "cost" in check(Source("let cost = cost / 100" + ANSWER)).mentioned()


def test_errors_are_few_and_in_order():
    assert [problem.span.line for problem in problems("param a\n" * 100)] == list(range(2, MAX_ERRORS + 2))


def test_settings_come_from_the_text_unless_overridden():
    model = check(Source("draws 50 halton\nerrors bhhh" + ANSWER))
    assert with_settings(model, seed=3).settings == Settings(50, "halton", 3, None, "bhhh")
    assert with_settings(model, errors="robust").settings.errors == "robust"
    with pytest.raises(ChoiceError, match="not a kind of standard error"):
        with_settings(model, errors="")


def test_statements_from_two_files_are_told_apart():
    main = Source("param a" + ANSWER, "main.choice")
    common = Source("\n\nparam a", "common.choice")
    with pytest.raises(ChoiceError, match=r"^main.choice:1:7: .* the first is on line 3 of common.choice"):
        check_statements(main, parse(common) + parse(main))
