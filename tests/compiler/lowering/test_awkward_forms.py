"""Valid models whose starts, indexes or curvature need care."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from simulated import likelihood_of, points_of, wide_panel

import choicelang

CHOICE = "choice picked {{\n  alternatives 1, 2\n  utility = {}\n}}\n"


def pairs(utility, people=600, tasks=4, seed=0):
    """Simulated choices between two options. `utility` takes the attributes x, y and w, and each person's normals."""
    rng = np.random.default_rng(seed)
    owner = np.repeat(np.arange(people), tasks)
    x, y, w = rng.integers(1, 31, (3, len(owner), 2)).astype(float)
    z = rng.normal(size=(3, people))[:, owner, None]
    columns = {"id": owner, "picked": 1 + (utility(x, y, w, z) + rng.gumbel(size=x.shape)).argmax(axis=1)}
    for name, values in {"x": x, "y": y, "w": w, "size": np.where(x > 15, "large", "small")}.items():
        columns |= {f"{name}{at + 1}": values[:, at] for at in range(2)}
    return pl.DataFrame(columns)


def fitted(declarations, utility, frame):
    fit = choicelang.Model(f"person id\n{declarations}\n" + CHOICE.format(utility)).fit(frame)
    assert fit.converged
    return fit


CURVES = {
    "a * x{alt} ^ k": (lambda x, a, k: a * x**k, (-1.5, 0.5)),
    "a * exp(k * x{alt})": (lambda x, a, k: a * np.exp(k * x), (-4, -0.1)),
    "a * max(0, x{alt} - k)": (lambda x, a, k: a * np.maximum(0, x - k), (-0.2, 12)),
    "a * abs(x{alt} - k)": (lambda x, a, k: a * np.abs(x - k), (-0.2, 20)),
}


@pytest.mark.parametrize("utility", CURVES)
@pytest.mark.parametrize("seed", range(3))
def test_a_curve_reaches_the_top_with_no_starts(utility, seed):
    curve, truth = CURVES[utility]
    frame = pairs(lambda x, *_: curve(x, *truth), seed=seed)
    x, sign = frame.select("x1", "x2").to_numpy(), 3 - 2 * frame["picked"].to_numpy()
    best = minimize(lambda p: -np.log(expit(sign * (curve(x, *p) @ [1, -1]))).sum(), truth, method="Nelder-Mead")
    assert fitted("param a, k", utility, frame).loglik == pytest.approx(-best.fun, abs=0.02)


def test_a_power_of_a_random_coefficient_is_recovered():
    frame = pairs(lambda x, y, w, z: (-1.5 + 0.5 * z[0]) * x**0.5)
    power = fitted("random a ~ normal\nparam k", "a * x{alt} ^ k", frame).parameters["k"]
    assert abs(power.estimate - 0.5) < 3 * power.se < 0.4


@pytest.mark.parametrize("bounds", ["", "between 0 and 1"])
def test_a_probability_starts_inside_its_range(bounds):
    model = choicelang.Model(f"param p {bounds}\noutcome y ~ likelihood(if y then p else 1 - p)")
    assert model.fit(pl.DataFrame({"y": [1] * 30 + [0] * 70})).parameters["p"].estimate == pytest.approx(0.3, abs=1e-4)


@pytest.mark.parametrize(
    "declarations",
    [
        "param b per size{alt} base small",
        "let kind = size{alt}\nparam b per kind base small",
        'let kind = if x{alt} > 15 then "large" else "small"\nparam b per kind base small',
    ],
)
def test_an_attribute_of_wide_data_is_dummy_coded(declarations):
    frame = pairs(lambda x, *_: 0.8 * (x > 15))
    by_hand = fitted("param b", "b * (x{alt} > 15)", frame).parameters["b"].estimate
    assert fitted(declarations, "b", frame).parameters["b[large]"].estimate == pytest.approx(by_hand, abs=1e-5)


def test_a_class_share_may_be_a_parameter_of_its_own():
    frame = pairs(lambda x, y, w, z: np.where(z[0] > 0.5, 0.2, -0.2) * x)
    classes = "classes 2\nparam b per class\n"
    share = "param p between 0 and 1\nmembership log(if {class} == 1 then p else 1 - p)"
    usual, own = (fitted(text, "b * x{alt}", frame).loglik for text in (classes, classes + share))
    assert own == pytest.approx(usual, abs=1e-4)


def test_ripples_from_simulation_do_not_shrink_the_errors():
    def utility(x, y, w, z):
        return -np.exp(0.5 + 1.8 * z[0]) * (x + np.exp(z[1]) * y + np.exp(z[2]) * w) / 5

    people = 120
    declarations = "random price ~ -lognormal\nrandom a, b ~ lognormal\ndraws 400"
    fit = fitted(declarations, "price * (x{alt} + a * y{alt} + b * w{alt}) / 5", pairs(utility, people, 9))
    for name in "ab":  # nine choices tell clearly less than seeing each person's own value would
        assert fit.parameters[f"{name}.mu"].se > 1.15 * fit.parameters[f"{name}.sigma"].estimate / np.sqrt(people)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
@pytest.mark.parametrize(
    ("declarations", "taste"),
    [("random b ~ normal each task", "b"), ("param m, s\nrandom z ~ normal(0, 1) each task", "(m + s * z)")],
)
def test_a_spread_within_tasks_leaves_zero(declarations, taste, unit):
    frame = pairs(lambda x, y, w, z: (-0.1 + 0.15 * z[0]) * x - 0.1 * y, people=2400, tasks=1)
    frame = frame.with_columns(pl.col("x1", "x2") * unit)
    by_person = fitted("param c\nrandom b ~ normal", "b * x{alt} + c * y{alt}", frame)
    in_panel = frame.with_columns(pl.col("id") // 8)
    by_task = fitted(f"param c\n{declarations}", f"{taste} * x{{alt}} + c * y{{alt}}", in_panel)
    assert by_task.loglik == pytest.approx(by_person.loglik, abs=0.05)


def test_far_draws_of_a_lambda_give_no_probability_above_one():
    text = """
    person id
    draws 64 sobol
    param b
    random s ~ lognormal
    choice picked {
      alternatives a, b, c
      utility = b * x_{alt}
      nest pair(s) = a, b
    }
    """
    likelihood = likelihood_of(text, wide_panel())
    assert (likelihood.evaluate(np.array([0.7, 0.0, 30.0]), points_of(likelihood, 64))[0] < 0).all()


def test_yes_in_any_case_is_one_level():
    frame = pairs(lambda x, *_: -0.1 * x)
    tidy, mixed = (
        fitted("param b per member", "b * x{alt}", frame.with_columns(member=np.resize(answers, len(frame))))
        for answers in (["yes", "no", "yes", "no"], ["yes", "no", "YES", "No"])
    )
    assert list(mixed.parameters) == ["b[no]", "b[yes]"]
    assert mixed.loglik == pytest.approx(tidy.loglik)


def test_a_spread_that_runs_off_is_a_limit_without_an_error():
    text = """
        param b_install, b_operate, cooling, b_income
        random gas, room ~ normal(mean = 0)
        choice depvar {
          alternatives gcc, ecc, erc, hpc, gc, ec, er
          utility = b_install * ich.{alt} + b_operate * och.{alt}
          utility gcc, ecc, erc, hpc += cooling + b_income * income
          utility gc, gcc += gas
          utility er, erc += room
        }"""
    with pytest.warns(choicelang.ChoiceWarning):
        fit = choicelang.Model(text).fit(choicelang.dataset("Ecdat/HC"))
    assert fit.converged and fit.parameters["gas.sd"].limit == "+inf" and fit.parameters["gas.sd"].error is None


def test_task_draws_are_refined_until_they_agree_with_adaptive_ones():
    frame = pairs(lambda x, y, w, z: -np.exp(-1 + 1.5 * z[0]) * x + 0.3 * y, people=3000, tasks=1)
    usual, inner = (
        fitted(f"param c\nrandom b ~ -lognormal {each}", "b * x{alt} + c * y{alt}", frame) for each in ("", "each task")
    )
    assert inner.simulation["task_draws"] >= 49
    assert inner.loglik == pytest.approx(usual.loglik, abs=0.02 + 2 * inner.simulation["loglik_error"])
    assert inner.simulation["loglik_error"] < 0.3
