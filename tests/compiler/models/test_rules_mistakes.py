"""Mistakes in a `choice` block, or in its answers, are refused with their cause."""

import polars as pl
import pytest
from rule_cases import Tasks

from choicelang.dsl.diagnostics import ChoiceError
from choicelang.runtime.problem import prepare

TASKS = Tasks()


def refusal(model, frame):
    with pytest.raises(ChoiceError) as caught:
        prepare(model, frame)
    (found,) = caught.value.diagnostics
    assert found.span
    return found.code, f"{found.message} {found.fix}"


@pytest.mark.parametrize(
    ("head", "body", "code", "words"),
    [
        ("first", "scale a = 2", "labelled-scale", "hev"),
        ("first", "scale = 0", "out-of-range", "positive"),
        ("first", "scale = 1\nscale = 2", "set-twice", "`scale`"),
        ("first", "available a += 1", "misplaced-addition", "`available`"),
        ("first", "consider += 0.5", "misplaced-addition", "`consider`"),
        ("first", "scale = y_{alt}", "varies-within", "`scale`"),
        ("first", "nest m(y_{alt}) = a, b", "varies-within", "lambda of `m`"),
        ("first", "nest m = a, b\nutility m = bx * y_{alt}", "varies-within", "utility of `m`"),
        ("first ~ ogev(y_{alt})", "", "varies-within", "`lambda`"),
        ("first", "nest m(z - 2) = a, b", "out-of-range", "positive"),
        ("first", "nest m = a, n\nnest n = b, m", "cycle", "contains itself"),
        ("first", "nest m = a, m", "cycle", "`m` holds `m`"),
        ("first", "nest m = a, f", "unknown-label", "`f` is not an alternative or a nest"),
        ("first", "nest a = b, c", "repeated", "both a nest and an alternative"),
        ("first", "nest m = a, a", "repeated", "`a` appears twice"),
        ("first", "nest m = a, b\nnest m = c, d", "repeated", "`m` appears twice"),
        ("first", "nest m(mu = 2) = a, b", "wrong-arguments", "`mu`"),
        ("first", "nest m = a, b\navailable m = 1", "unknown-label", "is a nest"),
        ("first", "nest m = a share 0.5, b", "shares-sum", "`a`"),
        ("first", "nest m = a share bx, b\nnest n = a share by, c", "shares-sum", "do not always sum"),
        ("first", "nest m = a share 0.7, b\nnest n = a share 0.7, c\nnest o = a, d", "shares-sum", "more than 1"),
        ("first", "nest m = a share -1, b\nnest n = a, c", "out-of-range", "between 0 and 1"),
        ("first", "\n".join(f"nest n{at} = n{at + 1}" for at in range(30)) + "\nnest n30 = a", "too-many-nests", "20"),
        ("first ~ hev", "nest m = a, b", "rule-without-nests", "`hev`"),
        ("first ~ ogev", "nest m = a, b", "rule-without-nests", "`ogev`"),
        ("first ~ ogev(width = 1.5)", "", "out-of-range", "from 1 to 4"),
        ("first ~ hev(0)", "", "out-of-range", "`sigma` must be positive"),
        ("first ~ ranked", "consider = 0.5", "screened-ranking", "`ranked`"),
        ("first", "screen y_{alt} <= by", "bad-screen", "`by` is not a threshold"),
        ("first", "consider = y_{alt}", "out-of-range", "between 0 and 1"),
        ("first", "consider = 0", "chosen-unavailable", "never considered"),
        ("first, second", "", "wrong-columns", "~ ranked"),
        ("first ~ best_worst", "", "wrong-columns", "two columns"),
        ("first, first ~ best_worst", "", "bad-ranking", "the same alternative"),
        ("y_{alt} ~ ranked", "", "bad-ranking", "must run 1, 2, 3"),
        ("first when z > 0.5", "", "unexplained-task", "`keep z > 0.5`"),
        ("first", "}\nchoice first when z > 0.5 {\nalternatives a, b, c, d, e", "explained-twice", "`first`"),
    ],
)
@pytest.mark.parametrize("long", [False, True])
def test_in_the_model(head, body, code, words, long):
    found, text = refusal(TASKS.model(head, body, long=long), TASKS.long() if long else TASKS.wide())
    assert found == code
    assert words in text


@pytest.mark.parametrize(
    ("head", "changes", "code", "words"),
    [
        ("first, then1, then2 ~ ranked", {"then1": None}, "bad-ranking", "`then1` is blank"),
        ("first, then1 ~ ranked", {"then1": "f"}, "unknown-choice", "`f`"),
        ("first, second ~ best_worst", {"second": None}, "missing-value", "`second`"),
        ("rank_{alt} ~ ranked", {"rank_a": 7, "rank_b": 7}, "bad-ranking", "7, 7"),
        ("rank_{alt} ~ ranked", {"av_a": 0, "av_b": 0}, "chosen-unavailable", "not available"),
    ],
)
def test_in_the_answers(head, changes, code, words):
    frame = TASKS.wide().with_columns(pl.lit(value).alias(name) for name, value in changes.items())
    found, text = refusal(TASKS.model(head), frame)
    assert found == code
    assert words in text


def test_too_many_sets_are_refused_before_any_is_formed():
    tasks = Tasks(count=40)
    assert refusal(tasks.model("first ~ hev", "consider = 0.5"), tasks.wide())[0] == "too-many-sets"


def test_regret_has_no_surplus():
    (block,) = TASKS.problem("first ~ regret").program.blocks
    with pytest.raises(ChoiceError, match="surplus has no meaning"):
        block.inclusive_value(block.situation())
