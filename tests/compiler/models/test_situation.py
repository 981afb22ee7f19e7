"""The gaps between utilities that a logit is computed from."""

import numpy as np
import polars as pl
import pytest

import choicelang
from choicelang.runtime.problem import prepare


@pytest.mark.parametrize("curve", ["boxcox(cost_{alt}, power)", "cost_{alt} ^ power"])
def test_a_huge_power_that_two_alternatives_share_leaves_their_other_terms(curve):
    frame = pl.DataFrame({"picked": ["a", "b"], "cost_a": 0.05, "cost_b": 0.05, "time_a": 1.0, "time_b": 3.0})
    model = choicelang.Model(
        f"param b_cost, power, b_time\nchoice picked {{\nalternatives a, b\n"
        f"utility = b_cost * {curve} + b_time * time_{{alt}}\n}}"
    )
    loglik, _ = prepare(model.checked, frame, 1).likelihood.evaluate(np.array([-0.3, -20.0, -0.5]))
    assert np.exp(loglik) == pytest.approx(1 / (1 + np.exp([-1.0, 1.0])), rel=1e-12)
