"""Random models: the kernel's value against numpy, and its gradient against finite differences."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from random_terms import TERMS
from simulated import (
    central_differences,
    likelihood_of,
    long_panel,
    matrix,
    naive_logliks,
    normals_of,
    points_of,
    wide_panel,
)

WIDE = wide_panel(people=19, tasks=4, ragged=True)


@settings(max_examples=30)
@given(TERMS, TERMS, st.booleans(), st.booleans(), st.integers(0, 99))
def test_random_model(shared, extra, mixed, long, seed):
    layout = "task task\nalternative alt" if long else "let x = x_{alt}\nlet y = y_{alt}"
    text = f"""
        person id
        {layout}
        param p, q, r
        param asc per alternative
        {"random taste ~ normal(mean = p + q * age)" if mixed else "let taste = p + q * age"}
        choice picked {{
          alternatives a, b, c
          utility = taste * y + ({shared[0]}) * x
          utility b, c += {extra[0]}
          {"" if long else "available = av_{alt}"}
        }}"""
    likelihood = likelihood_of(text, long_panel(WIDE) if long else WIDE)
    points = points_of(likelihood)
    theta = np.random.default_rng(seed).uniform(-1, 1, len(likelihood.parameters.items))

    values = dict(zip(likelihood.parameters.names, theta, strict=True))
    values |= {"x": matrix(WIDE, "x"), "y": matrix(WIDE, "y"), "age": WIDE["age"].to_numpy()[:, None]}
    values.setdefault("asc[a]", 0.0)  # it is no parameter unless the shared term reads it
    values["asc"] = np.array([values[f"asc[{label}]"] for label in "abc"])
    noise = values["taste.sd"] * normals_of(points)[WIDE["id"].to_numpy() - 1, 0].T if mixed else np.zeros((1, 1))
    values["taste"] = values["p"] + values["q"] * values["age"] + noise[..., None]
    utility = values["taste"] * values["y"] + shared[1](values) * values["x"] + np.array([0, 1, 1]) * extra[1](values)

    loglik, scores = likelihood.evaluate(theta, points)
    np.testing.assert_allclose(loglik, naive_logliks(WIDE, utility), rtol=1e-10, atol=1e-12)
    expected = central_differences(lambda at: likelihood.evaluate(at, points)[0], theta)
    np.testing.assert_allclose(scores, expected, rtol=1e-5, atol=1e-6)
