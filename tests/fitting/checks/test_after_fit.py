"""Warnings of estimates that are a maximum of the wrong model."""

import polars as pl
import pytest
from simulated import wide_panel
from survey import choice, lines, survey

import choicelang

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")


def warnings_of(text, frame=None):
    return "\n".join(choicelang.Model(text).fit(survey() if frame is None else frame).warnings)


def test_a_fit_worse_than_chance_is_told():
    assert "[worse-than-chance]" in warnings_of(choice(head="param by = 3 fixed"))


def test_a_fit_that_is_no_better_than_chance_is_not():
    assert not warnings_of(choice(), wide_panel(90, 4, means=(0, 0)))


@pytest.mark.parametrize(
    "text",
    [
        choice(head="price y_{alt}"),
        choice(head="let fee_a = y_a\nlet fee_b = y_b\nlet fee_c = y_c\nprice fee_{alt}", utility="by * fee_{alt}"),
        choice(head="price y_{alt}", utility="bx * x_{alt} - by * log(y_{alt})"),
        choice(head="price y_{alt}\nrandom bx, by ~ normal"),
        lines("param k, g", "price y_b", 'let bought = picked == "b"', "outcome bought ~ logit(k + g * y_b)"),
    ],
)
@pytest.mark.parametrize("taste", [-1.0, 1.0])
def test_a_price_is_liked_just_when_the_data_say_so(text, taste):
    assert ("[price-liked]" in warnings_of(text, wide_panel(90, 4, means=(1.0, taste)))) == (taste > 0)


def test_the_class_that_likes_the_price_is_named():
    many, few = wide_panel(120, 8, means=(1.0, -1.5)), wide_panel(40, 8, seed=1, means=(1.0, 1.5))
    frame = pl.concat([many, few.with_columns(pl.col("id") + 120)])
    assert "class `2` prefer" in warnings_of(choice(head="price y_{alt}\nclasses 2\nparam by per class"), frame)
