"""Does the course's exercises, and looks for each figure in the lesson's answers. test_docs.py runs the lessons."""

import re
from pathlib import Path

import pytest

import choicelang

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")


class Lesson:
    def __init__(self, key):
        (page,) = ROOT.glob(f"docs/course/{key}-*.md")
        text = page.read_text(encoding="utf-8")
        self.answers = " ".join(text.partition("## Answer")[2].replace("−", "-").split())
        if key.isdigit():
            mended = (ROOT / "specs" / "course" / f"{key}_mended.choice").read_text(encoding="utf-8")
            self.model = mended.replace("../data", (ROOT / "specs" / "data").as_posix())
        else:
            self.model = re.search(r"```choice\n(.*?)```", text, re.DOTALL)[1]

    def fit(self, changes=None, added=""):
        """The lesson's model after these changes, and with these lines, which the answer must quote, at its end."""
        text = self.model
        for old, new in (changes or {}).items():
            assert old in text
            text = text.replace(old, new)
        assert all(line in self.answers for line in added.splitlines()[-1:])
        fit = choicelang.Model(text + added).fit()
        assert fit.converged
        return fit

    def quotes(self, digits, *figures):
        numbers = re.findall(r"-?\d+(?:\.\d+)?", self.answers)
        return all(f"{figure:.{digits}f}" in numbers for figure in figures)


def estimates(fit, *names):
    return [fit.parameters[name].estimate for name in names]


def test_a_first_model():
    lesson = Lesson("a")
    fit = lesson.fit(added="derive value_of_change = b_change / b_price")
    assert lesson.quotes(2, fit.derived["value_of_change"].estimate)
    fit = lesson.fit({"comfort{alt}\n": "comfort{alt}\n  utility 1 += asc_first\n"}, "param asc_first")
    assert lesson.quotes(2, fit.parameters["asc_first"].estimate, fit.parameters["asc_first"].se)
    fit = lesson.fit({", b_comfort": "", " * comfort{alt}": ""}, "param b_comfort per comfort{alt} base 0")
    assert lesson.quotes(2, *estimates(fit, "b_comfort[1]", "b_comfort[2]")) and lesson.quotes(1, fit.loglik)


def test_reading_the_output():
    lesson = Lesson("b")
    fit = lesson.fit()
    price, time = estimates(fit, "b_price", "b_time")
    assert lesson.quotes(3, 5 * price - time / 2)
    strangers = lesson.fit({"person id": ""})
    assert strangers.loglik == pytest.approx(fit.loglik) and lesson.quotes(4, strangers.parameters["b_price"].se)
    cents = lesson.fit({" / 100": ""})
    assert cents.loglik == pytest.approx(fit.loglik)
    assert lesson.quotes(6, *estimates(cents, "b_price")) and lesson.quotes(0, cents.derived["value_of_hour"].estimate)


def test_long_layout():
    lesson = Lesson("c")
    fit = lesson.fit(added='scenario less_waiting { wait = if mode == "train" then wait / 2 else wait }')
    assert lesson.quotes(2, fit.predict().filter(person=1, alternative="car")["probability"].item())
    assert lesson.quotes(2, fit.scenarios["less_waiting"]["shares"]["train"])
    with pytest.raises(choicelang.ChoiceError, match="not-one-choice"):
        choicelang.Model(lesson.model + 'keep mode != "bus"').fit()
    assert lesson.quotes(0, lesson.fit(added='keep mode != "bus"\nkeep sum(choice, over = task) > 0').n_tasks)


def test_binary_logit():
    lesson = Lesson("1")
    fit = lesson.fit({"base work": "base leisure"})
    assert lesson.quotes(3, fit.loglik) and lesson.quotes(2, *estimates(fit, "constant", "b_purpose[work]"))


def test_multinomial_logit():
    lesson = Lesson("2")
    fit = lesson.fit({", b_income": "\nparam b_income per alternative base car", "\n  utility car +=": " +"})
    assert lesson.quotes(3, *estimates(fit, "b_income[bike]", "b_income[bus]", "b_income[rail]"))
    assert lesson.quotes(2, fit.loglik)


def test_values_and_forecasts():
    lesson = Lesson("3")
    fit = lesson.fit(added="scenario faster_rail { time_rail = time_rail - 10 }")
    faster = fit.scenarios["faster_rail"]
    ten_minutes = fit.derived["value_of_hour"].estimate / 6
    assert lesson.quotes(2, faster["shares"]["rail"], faster["surplus"]["estimate"], ten_minutes)


def test_nested_logit():
    lesson = Lesson("4")
    found = lesson.fit({"  nest transit": "  nest private = car, bike\n  nest transit"}).parameters["private.lambda"]
    assert lesson.quotes(2, found.estimate, found.se)


def test_mixed_logit():
    lesson = Lesson("5")
    fit = lesson.fit({"b_time ~ normal": "b_time ~ -lognormal"})
    assert lesson.quotes(1, fit.loglik) and lesson.quotes(3, fit.tastes["b_time"]["mean"])


def test_latent_classes():
    lesson = Lesson("6")
    fit = lesson.fit({"param asc_plan": "param asc_plan per class"})
    assert lesson.quotes(2, fit.loglik, *estimates(fit, "asc_plan[1]", "asc_plan[2]"))


def test_ordered_logit():
    lesson = Lesson("7")
    for fit in (lesson.fit(), lesson.fit({"ordered_logit": "ordered_probit"})):
        delay, seated = estimates(fit, "b_delay", "b_seated")
        assert lesson.quotes(3, delay) and lesson.quotes(1, -seated / delay)


def test_hybrid_choice():
    lesson = Lesson("8")
    fit = lesson.fit({", sd = 1": "", "l_climate = 1": "l_climate = 1 fixed"})
    assert lesson.quotes(3, fit.loglik) and lesson.quotes(2, *estimates(fit, "green.sd", "b_green"))
