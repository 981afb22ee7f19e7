"""Simulation-based calibration of `method bayes` (Talts and others, 2018), on simulated data.

Parameters are drawn from the prior, answers from the parameters, and then draws from the posterior. If the sampler is
right, the true value's rank among those draws is uniform. The answers are simulated with NumPy alone.

    python benchmarks/calibration.py [REPLICATES] [CASE ...]
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import polars as pl
from harness import print_table
from scipy.special import logsumexp, ndtri, softmax
from scipy.stats import chi2

import choicelang
from choicelang.dsl.checker import with_settings
from choicelang.fitting.bayes import draw_posterior
from choicelang.runtime.bayes.centring import Centring
from choicelang.runtime.estimation import estimate
from choicelang.runtime.problem import prepare

PEOPLE, TASKS = 48, 5
ITERATIONS, THINNING = 60, 4  # in each of four chains
LEVEL = 0.01  # for all of a case's tests together

Random = np.random.Generator
Truth = dict[str, float]
OWNERS = np.repeat(np.arange(PEOPLE), TASKS)


@dataclass(frozen=True)
class Case:
    model: str
    simulate: Callable[[Random], tuple[Truth, pl.DataFrame]]


def _frame(random: Random, probabilities: np.ndarray, **columns: np.ndarray) -> pl.DataFrame:
    picked = (probabilities.cumsum(axis=1) < random.random((len(OWNERS), 1))).sum(axis=1)
    wide = {f"{name}_{label}": x[:, at] for name, x in columns.items() for at, label in enumerate("abc")}
    return pl.DataFrame({"id": OWNERS, "picked": np.array([*"abc"])[picked], **wide})


MIXED = """
person id
random b ~ normal
random c ~ -lognormal
correlate b, c ~ lkj(2)
prior b.mean ~ normal(0.5, 0.7)
prior c.mu ~ normal(0, 0.4)
prior b.sd ~ normal(0, 1.2)
prior c.sigma ~ gamma(3, 5)
choice picked {
  alternatives a, b, c
  utility = b * x_{alt} + c * y_{alt}
}
"""


def _mixed(random: Random) -> tuple[Truth, pl.DataFrame]:
    mean, mu = random.normal(0.5, 0.7), random.normal(0, 0.4)
    sd, sigma = abs(random.normal(0, 1.2)), random.gamma(3, 1 / 5)
    correlation = 2 * random.beta(2, 2) - 1
    z = random.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], PEOPLE)[OWNERS]
    x, y = random.normal(size=(2, len(OWNERS), 3))
    utility = (mean + sd * z[:, :1]) * x - np.exp(mu + sigma * z[:, 1:]) * y
    truth = {"b.mean": mean, "b.sd": sd, "c.mu": mu, "c.sigma": sigma, "corr[b,c]": correlation}
    return truth, _frame(random, softmax(utility, axis=1), x=x, y=y)


NESTED = """
param b_x, asc
prior b_x ~ student_t(8, 1, 0.5)
prior asc ~ normal(0, 0.7)
prior pair.lambda ~ beta(4, 2)
choice picked {
  alternatives a, b, c
  utility = b_x * x_{alt}
  utility c += asc
  nest pair = a, b
}
"""


def _nested(random: Random) -> tuple[Truth, pl.DataFrame]:
    slope, constant, closeness = 1 + 0.5 * random.standard_t(8), random.normal(0, 0.7), random.beta(4, 2)
    x = random.normal(size=(len(OWNERS), 3))
    within = slope * x[:, :2] / closeness
    upper = softmax(np.column_stack([closeness * logsumexp(within, axis=1), constant + slope * x[:, 2]]), axis=1)
    probabilities = np.column_stack([upper[:, :1] * softmax(within, axis=1), upper[:, 1]])
    return {"b_x": slope, "asc": constant, "pair.lambda": closeness}, _frame(random, probabilities, x=x)


HYBRID = """
person id
param g, l_score, l_agrees, b_x, b_attitude
latent attitude ~ normal(mean = g * age, sd = 1)
measure score ~ normal(l_score * attitude)
measure agrees ~ logit(l_agrees * attitude)
prior g, b_x, b_attitude, l_agrees ~ normal(0.5, 0.6)
prior l_score ~ lognormal(0.2, 0.2)
prior score.sd ~ uniform(0.4, 1.2)
choice picked {
  alternatives a, b, c
  utility = b_x * x_{alt}
  utility c += b_attitude * attitude
}
"""


def _hybrid(random: Random) -> tuple[Truth, pl.DataFrame]:
    truth = dict(zip(("g", "b_x", "b_attitude", "l_agrees"), random.normal(0.5, 0.6, 4), strict=True))
    truth |= {"l_score": random.lognormal(0.2, 0.2), "score.sd": random.uniform(0.4, 1.2)}
    age, x = random.normal(size=PEOPLE), random.normal(size=(len(OWNERS), 3))
    attitude = truth["g"] * age + random.normal(size=PEOPLE)
    score = truth["l_score"] * attitude + truth["score.sd"] * random.normal(size=PEOPLE)
    agrees = (truth["l_agrees"] * attitude + random.logistic(size=PEOPLE) > 0).astype(int)
    utility = truth["b_x"] * x + truth["b_attitude"] * np.outer(attitude[OWNERS], [0, 0, 1])
    frame = _frame(random, softmax(utility, axis=1), x=x)
    return truth, frame.with_columns(age=age[OWNERS], score=score[OWNERS], agrees=agrees[OWNERS])


CASES = {"mixed": Case(MIXED, _mixed), "nested": Case(NESTED, _nested), "hybrid": Case(HYBRID, _hybrid)}


@contextmanager
def broken_sampler() -> Iterator[None]:
    """A sampler that forgets how stretching people's normals changes their volume. Its chains still agree."""
    along = Centring.along

    def forgetful(self, density, totals, motion):
        log_volume, scores = along(self, density, totals, motion)
        lost = density.n_persons * np.einsum(
            "cji,qij->cq", motion.magnification, self.shared[..., : density.dimensions]
        )
        return 0 * log_volume, scores - lost

    with patch.object(Centring, "along", forgetful):
        yield


def ranks(case: Case, replicates: int, seed: int = 1) -> np.ndarray:
    """The rank of each true value among its draws, spread evenly between 0 and 1, as [replicate, parameter]."""
    model, found = choicelang.Model(case.model).checked, []
    for replicate in range(replicates):
        random = np.random.default_rng([seed, replicate])
        truth, frame = case.simulate(random)
        problem = prepare(with_settings(model, method="bayes", iterations=ITERATIONS, seed=replicate), frame, 1)
        sampled = draw_posterior(problem, _maximise, lambda message: None)[2]
        columns = [problem.program.parameters.names.index(name) for name in truth]
        draws = sampled.draws[:, ::THINNING, columns].reshape(-1, len(truth))
        below = (draws < list(truth.values())).sum(axis=0)
        found.append((below + random.random(len(truth))) / (len(draws) + 1))
    return np.array(found)


def _maximise(problem):
    return problem, estimate(problem.likelihood, problem.program.model.settings)


def p_value(uniform: np.ndarray) -> float:
    """Tests of each parameter for a posterior that is off centre, and one that is too wide or narrow, by Bonferroni."""
    scores = ndtri(uniform)
    off_centre = chi2.sf(scores.sum(axis=0) ** 2 / len(scores), 1)
    narrow = chi2.sf((scores**2).sum(axis=0), len(scores))
    tests = np.concatenate([off_centre, 2 * np.minimum(narrow, 1 - narrow)])
    return min(1.0, float(tests.min()) * len(tests))


def rows(replicates: int, names: list[str]) -> Iterator[list[object]]:
    for name in names:
        with broken_sampler() if name == "broken" else nullcontext():
            found = ranks(CASES["mixed" if name == "broken" else name], replicates)
        p, covered = p_value(found), float((np.abs(found - 0.5) < 0.45).mean())
        yield [name, replicates, found.shape[1], covered, p, "passes" if p > LEVEL else "fails"]


if __name__ == "__main__":
    count, *chosen = sys.argv[1:] or ["500"]
    headers = ["Case", "Replicates", "Parameters", "In the 90% interval", "p", "Calibration"]
    print_table(headers, rows(int(count), chosen or [*CASES, "broken"]))
