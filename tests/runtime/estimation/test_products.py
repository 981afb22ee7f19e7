"""A G-MNL whose gamma runs off on the wrong side, as the spread of its scale shrinks. The data are simulated."""

import numpy as np
import polars as pl
import pytest

import choicelang
from choicelang.runtime.estimation import products

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")
PEOPLE, TASKS = 300, 10


def fitted(first_gamma):
    random = np.random.default_rng(1)
    scale, own = np.exp(0.6 * random.normal(size=PEOPLE) - 0.18), random.normal(size=(2, PEOPLE))
    tastes = 1.5 * scale + (2 * scale - 1) * own
    people = np.arange(PEOPLE).repeat(TASKS)
    x, y = random.normal(size=(2, len(people)))
    gap = tastes[0, people] * x + tastes[1, people] * y + random.logistic(size=len(people))
    data = pl.DataFrame({"id": people, "picked": np.where(gap > 0, "a", "b"), "x": x, "y": y})
    model = f"""person id
param gamma = {first_gamma}
param p, q
random scale ~ lognormal(mu = -scale.sigma ^ 2 / 2)
random u, v ~ normal(mean = 0)
let mixed = gamma + (1 - gamma) * scale
choice picked {{
  alternatives a, b
  utility = ((scale * p + mixed * u) * x + (scale * q + mixed * v) * y) * ({{alt}} == "a")
}}
draws 200 sobol
starts 1
"""
    return choicelang.Model(model).fit(data)


def test_a_product_changes_its_sign_through_infinity():
    near, beyond = fitted(0), fitted(10)
    assert beyond.converged and beyond.loglik == pytest.approx(near.loglik, abs=1e-3)
    assert beyond.parameters["gamma"].estimate < 0


def test_a_well_known_spread_beside_its_loading_is_no_such_product(monkeypatch):
    random = np.random.default_rng(8)
    latent, people = random.normal(size=PEOPLE), np.arange(PEOPLE).repeat(TASKS)
    x, answer = random.normal(size=len(people)), latent / 3 + random.normal(size=PEOPLE)
    gap = (1.5 + latent[people]) * x + random.logistic(size=len(people))
    data = pl.DataFrame({"id": people, "picked": np.where(gap > 0, "a", "b"), "x": x, "m": answer[people]})
    model = choicelang.Model("""person id
param p, loading
latent attitude ~ normal(mean = 0)
choice picked {
  alternatives a, b
  utility a = (p + loading * attitude) * x
}
measure m ~ normal(attitude)
""")
    evaluations = model.fit(data).result.search.evaluations
    monkeypatch.setattr(products, "NEAR_ZERO", np.inf)
    assert model.fit(data).result.search.evaluations > 2 * evaluations
