"""Error terms are smooth, although their formulas have branches."""

import numpy as np
import polars as pl
import pytest

import choicelang
from choicelang.runtime.problem import prepare


@pytest.mark.parametrize("family", ["ordered_logit", "ordered_probit"])
@pytest.mark.parametrize("thresholds", [(-1.0, 0.0), (0.0, 1.0), (-1.0, 1.0)])
def test_scores_are_right_where_a_threshold_meets_the_index(family, thresholds):
    model = choicelang.Model(f"outcome y ~ {family}(0)").checked
    evaluate = prepare(model, pl.DataFrame({"y": [1, 2, 3]})).likelihood.evaluate
    theta = np.array(thresholds)
    differences = [(evaluate(theta + step)[0] - evaluate(theta - step)[0]) / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(evaluate(theta)[1], np.transpose(differences), atol=1e-6)
