import numpy as np
import polars as pl
import pytest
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

from choicelang.compiler.graph import interpreter as evaluation

CHOICE = "choice picked {\nalternatives a, b, c\nutility = b * x_{alt} + c * y_{alt}\navailable = av_{alt}\n}"
FIXED = f"person id\nparam b, c\n{CHOICE}"
MIXED = f"person id\nrandom b ~ normal\nparam c\n{CHOICE}"


def mixed_utility(wide, points, mean, sd, c):
    taste = mean + sd * normals_of(points)[wide["id"].to_numpy() - 1, 0].T
    return taste[..., None] * matrix(wide, "x") + c * matrix(wide, "y")


@pytest.mark.parametrize(
    ("people", "tasks", "theta"),
    [(2, 5000, [1.0, 0.5, -0.5]), (30, 4, [1000.0, 300.0, -400.0]), (30, 4, [-1e6, 1.0, 0.0])],
    ids=["thousands of tasks", "utilities of a thousand", "utilities of a million"],
)
def test_extremes_neither_underflow_nor_overflow(people, tasks, theta):
    wide, theta = wide_panel(people, tasks), np.array(theta)
    mixed = likelihood_of(MIXED, wide)
    points = points_of(mixed)
    loglik, scores = mixed.evaluate(theta, points)
    np.testing.assert_allclose(loglik, naive_logliks(wide, mixed_utility(wide, points, *theta)), rtol=1e-11, atol=1e-11)
    expected = central_differences(lambda at: mixed.evaluate(at, points)[0], theta, step=1e-4)
    np.testing.assert_allclose(scores, expected, rtol=1e-4, atol=1e-4)

    utility = theta[0] * matrix(wide, "x") + theta[2] * matrix(wide, "y")
    fixed = likelihood_of(FIXED, wide).evaluate(theta[::2])[0]
    np.testing.assert_allclose(fixed, naive_logliks(wide, utility[None]), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("text", [FIXED, MIXED])
def test_any_number_of_threads_gives_the_same_bits(text):
    wide, found = wide_panel(3000, 8, ragged=True), []
    for threads in (1, 2, 7):
        likelihood = likelihood_of(text, wide, threads)
        theta = np.linspace(0.5, 1, len(likelihood.parameters.items))
        found.append(np.column_stack(likelihood.evaluate(theta, points_of(likelihood))).tobytes())
    assert found[0] == found[1] == found[2]


def test_what_is_not_evaluated_cannot_poison():
    wide = wide_panel()
    blanked = wide.with_columns(pl.when(pl.col("av_c") == 1).then("y_c").alias("y_c"))
    zeroed = wide.with_columns(pl.col("y_c") * pl.col("av_c"))
    text = FIXED.replace("c * y_{alt}", "log(c * y_{alt}) + sqrt(y_{alt} * c) + b / y_{alt}")
    clean, *others = (likelihood_of(text, frame).evaluate(np.array([0.5, 2.0])) for frame in (wide, blanked, zeroed))
    for other in others:
        np.testing.assert_allclose(np.column_stack(other), np.column_stack(clean), rtol=1e-13)


def test_layouts_and_row_orders_agree():
    wide, theta = wide_panel(ragged=True), np.array([1.0, 0.5, -0.5])
    text = (
        "person id\ntask task\nalternative alt\nrandom b ~ normal\nparam c\nchoice picked { utility = b * x + c * y }"
    )
    long = likelihood_of(text, long_panel(wide).sample(fraction=1, shuffle=True, seed=1))
    usual = likelihood_of(MIXED, wide)
    np.testing.assert_allclose(long.evaluate(theta, points_of(long))[0], usual.evaluate(theta, points_of(usual))[0])


@pytest.mark.parametrize("random", [False, True])
def test_a_parameter_with_many_levels_is_looked_up(random):
    wide = wide_panel(60, 4).with_columns(group=pl.col("task") % 40)
    text = (MIXED if random else FIXED.replace("b, c\nchoice", "b\nparam c\nchoice")).replace(
        "param c", "param c per group"
    )
    likelihood = likelihood_of(text, wide)
    points, theta = points_of(likelihood), np.random.default_rng(0).normal(size=len(likelihood.parameters.items))
    c = theta[-40:][wide["group"].to_numpy(), None]
    if random:
        utility = mixed_utility(wide, points, *theta[:2], c)
    else:
        utility = (theta[0] * matrix(wide, "x") + c * matrix(wide, "y"))[None]
    loglik, scores = likelihood.evaluate(theta, points)
    np.testing.assert_allclose(loglik, naive_logliks(wide, utility))
    np.testing.assert_allclose(
        scores, central_differences(lambda at: likelihood.evaluate(at, points)[0], theta), atol=1e-7
    )


def test_correlated_scores_are_those_of_the_reported_correlations():
    text = f"person id\nrandom b, c, d ~ normal\ncorrelate d, b, c\n{CHOICE}".replace(
        "utility =", "utility = d * age * x_{alt} +"
    )
    likelihood = likelihood_of(text, wide_panel())
    points, theta = points_of(likelihood), np.array([1, 0.5, -0.5, 0.8, 0.2, 0.6, 0.3, -0.4, 0.5])
    expected = central_differences(lambda at: likelihood.evaluate(at, points)[0], theta)
    np.testing.assert_allclose(likelihood.evaluate(theta, points)[1], expected, atol=1e-7)


@pytest.mark.parametrize("long", [False, True])
def test_data_prepared_in_pieces_give_the_same_bits(long, monkeypatch):
    wide, found = wide_panel(300, 6, ragged=True), []
    text = MIXED.replace("normal", "normal(mean = m * age)\nparam m\nparam asc per alternative")
    text = text.replace("utility = ", "utility = asc + ")
    if long:
        text = "task task\nalternative alt\n" + text.replace("available = av_{alt}", "").replace("_{alt}", "")
    for piece in (evaluation.PIECE, 37):
        monkeypatch.setattr(evaluation, "PIECE", piece)
        likelihood = likelihood_of(text, long_panel(wide) if long else wide)
        theta = np.linspace(0.5, 1, len(likelihood.parameters.items))
        found.append(np.column_stack(likelihood.evaluate(theta, points_of(likelihood))).tobytes())
    assert found[0] == found[1]
