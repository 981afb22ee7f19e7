import pytest
from simulated import wide_panel

import choicelang
from choicelang.fitting.start_values import matched, started_at
from choicelang.runtime.problem import prepare

DATA = wide_panel(100, 5, spreads=(1.0, 0.0))
BLOCK = "\nchoice picked {\n alternatives a, b, c\n available = av_{alt}\n utility = b * x_{alt} + c * y_{alt}\n}"
LOGIT = choicelang.Model("person id\nparam b, c" + BLOCK)
MIXED = choicelang.Model("person id\nparam c\nrandom b ~ normal" + BLOCK)


def test_a_coefficient_starts_its_mean_and_the_spread_is_searched_for():
    logit, problem = LOGIT.fit(DATA), prepare(MIXED.checked, DATA)
    values = matched(logit.result, problem.program.parameters)
    assert values == {"b.mean": logit.parameters["b"].estimate, "c": logit.parameters["c"].estimate}
    assert started_at(problem, values)[1] is None
    assert MIXED.fit(DATA, start=logit).loglik == pytest.approx(MIXED.fit(DATA).loglik, abs=0.02)


def test_a_whole_start_skips_the_search():
    first = MIXED.fit(DATA)
    again = MIXED.fit(DATA, start=first)
    assert again.values == pytest.approx(first.values, abs=5e-3)
    assert again.search.evaluations < first.search.evaluations and len(again.search.start_logliks) == 1


def test_fixed_and_bounded_parameters_keep_to_their_declarations():
    fit = choicelang.Model("person id\nparam b = 2 fixed\nparam c between -0.1 and 0" + BLOCK).fit(
        DATA, start=LOGIT.fit(DATA)
    )
    assert fit.values == pytest.approx([2, -0.1])


def test_a_start_that_matches_nothing_is_refused():
    other = choicelang.Model("param m\noutcome age ~ normal(m)").fit(DATA)
    for start in (other, 3):
        with pytest.raises(choicelang.ChoiceError, match="bad-start"):
            LOGIT.fit(DATA, start=start)


VARIED = wide_panel(200, 8, spreads=(1.0, 0.7))


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
@pytest.mark.parametrize(
    "tastes",
    [
        "random b, c ~ normal",
        "random b, c ~ normal\ncorrelate all",
        "classes 3\nparam b, c per class",
        "param m, s, c\nrandom z ~ normal(0, 1)\nlet b = m + s * z",
    ],
)
def test_a_fit_that_was_interrupted_in_the_simpler_model_goes_on_to_the_maximum(tastes):
    def stop(message):
        if message.startswith("iteration 2,"):
            raise KeyboardInterrupt

    model = choicelang.Model(f"person id\n{tastes}{BLOCK}")
    with pytest.raises(choicelang.FitInterrupted) as interrupt:
        model.fit(VARIED, progress=stop)
    resumed = model.fit(VARIED, start=interrupt.value.result)
    assert resumed.converged and resumed.loglik == pytest.approx(model.fit(VARIED).loglik, abs=0.1)


@pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
def test_a_spread_that_was_zero_on_other_data_does_not_stay_there():
    pilot = choicelang.Model("person id\nparam c\nrandom b ~ normal\nparam b.sd = 0 fixed" + BLOCK).fit(DATA)
    assert MIXED.fit(VARIED, start=pilot).loglik == pytest.approx(MIXED.fit(VARIED).loglik, abs=0.02)
