"""A small simulated region, and a naive logit on it."""

from dataclasses import dataclass

import h5py
import numpy as np
import polars as pl
from scipy.special import logsumexp

import choicelang
from choicelang.runtime.hessian import Hessian
from choicelang.runtime.problem import prepare

HEAD = """data "tours.csv"
join "zones.csv" by {alt} = zone
join "skims.omx" by home = origin, {alt} = destination
"""


def write_omx(path, matrices, lookups):
    with h5py.File(path, "w") as file:
        for group, arrays in (("data", matrices), ("lookup", lookups)):
            for name, values in arrays.items():
                file[f"{group}/{name}"] = values


@dataclass
class Region:
    """Zones are labelled 10, 20, ..., and `home` and `went` are their positions. Each person makes two tours."""

    folder: object
    count: int = 40
    tours: int = 120

    def __post_init__(self):
        random = np.random.default_rng(3)
        self.labels = 10 * np.arange(1, self.count + 1)
        self.x, y = random.uniform(0, 10, (2, self.count))
        self.matrix = np.hypot(self.x - self.x[:, None], y - y[:, None]) + random.uniform(0.2, 1, (self.count,) * 2)
        self.shops, self.offices = random.lognormal(0, 0.7, (2, self.count))
        self.district = random.integers(1, 5, self.count)
        self.home = random.integers(0, self.count, self.tours)
        self.income = random.uniform(1, 3, self.tours // 2).repeat(2)
        self.dist = self.matrix[self.home]
        utility = -0.5 * self.dist + np.log(self.shops + self.offices)
        self.went = (utility + random.gumbel(size=utility.shape)).argmax(axis=1)
        self.write()

    def write(self):
        zones = {"zone": self.labels, "shops": self.shops, "offices": self.offices, "district": self.district}
        pl.DataFrame(zones | {"x": self.x}).write_csv(self.folder / "zones.csv")
        write_omx(self.folder / "skims.omx", {"dist": self.matrix}, {"zone": self.labels})
        tours = {"id": np.arange(self.tours) // 2, "home": self.labels[self.home], "income": self.income}
        pl.DataFrame(tours | {"went": self.labels[self.went]}).write_csv(self.folder / "tours.csv")

    def model(self, text):
        (path := self.folder / "model.choice").write_text(HEAD + text)
        return path

    def problem(self, text):
        return prepare(choicelang.load(self.model(text)).checked, threads=1)

    def chosen(self, values):
        return values[np.arange(self.tours), self.went]


def log_logit(utility, available=True):
    utility = np.where(available, utility, -np.inf)
    return utility - logsumexp(utility, axis=1, keepdims=True)


def log_nested(utility, memberships, dissimilarity, available=True):
    """Each membership says which alternatives are in one nest. An alternative is in equally many."""
    numerator, denominator = 0.0, 0.0
    for member in memberships:
        terms = np.exp(utility / dissimilarity) * (member & available)
        size = terms.sum(axis=1, keepdims=True)
        numerator = numerator + terms * np.where(size > 0, size, 1) ** (dissimilarity - 1)
        denominator = denominator + size**dissimilarity
    with np.errstate(divide="ignore"):
        return np.log(numerator / denominator)


def assert_is_naive(problem, naive, theta):
    """The log-likelihoods are those of `naive`, and the scores and the Hessian their derivatives."""
    likelihood, theta = problem.likelihood, np.array(theta, float)
    loglik, scores = likelihood.evaluate(theta)
    np.testing.assert_allclose(loglik, naive(*theta), rtol=1e-11)
    hessian = Hessian(problem.program, 1).evaluate(theta, None, np.ones(len(loglik))).hessian
    for at, step in enumerate(1e-5 * np.eye(len(theta))):
        np.testing.assert_allclose(scores[:, at], (naive(*theta + step) - naive(*theta - step)) / 2e-5, atol=1e-6)
        above, below = (likelihood.evaluate(theta + sign * step)[1].sum(axis=0) for sign in (1, -1))
        np.testing.assert_allclose(hessian[at], (above - below) / 2e-5, atol=1e-4)
