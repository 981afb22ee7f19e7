"""A family that is written in one place works everywhere. The negative binomial below stands for such a file."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import optimize, stats

import choicelang
from choicelang.compiler.graph.algebra import exp, less, log
from choicelang.compiler.graph.node import Node
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.families import AnswerDistribution, BadAnswer, Family, all_families
from choicelang.compiler.models.gamma import log_gamma
from choicelang.compiler.models.parameters import Role


@dataclass(frozen=True)
class Count(AnswerDistribution):
    index: Node
    size: Node

    def log_probability(self, answer):
        ways = log_gamma(answer + self.size) - log_gamma(self.size) - log_gamma(answer + 1)
        return (
            ways
            + self.size * log(self.size)
            + answer * self.index
            - (answer + self.size) * log(self.size + self.mean())
        )

    def mean(self):
        return exp(self.index)

    def sample(self, evaluate, random):
        size = evaluate(self.size)
        return random.negative_binomial(size, size / (size + evaluate(self.mean())))


class Counts(Family):
    def distribution(self, arguments, cuts):
        return Count(arguments["index"], arguments["size"])

    def bad_answers(self, name, answer):
        return [BadAnswer(less(answer, 0), "is negative")]

    def equations(self, interval):
        return ["mean = exp(index)"]


TEXT = "levels x = -2..2\nparam a = 0.5\nparam b = 0.3\nparam y.size = 2\noutcome y ~ trial_counts(a + b * x)"


@pytest.fixture(autouse=True)
def family(monkeypatch):
    slots = (Slot("index"), Slot("size", Role.SCALE))
    monkeypatch.setitem(all_families(), "trial_counts", Counts("trial_counts", "a count model", slots))


def test_it_simulates_fits_predicts_and_explains():
    model = choicelang.Model(TEXT)
    frame = model.simulate(people=2000, seed=1)
    fit, x, y = model.fit(frame), frame["x"].to_numpy(), frame["y"].to_numpy()

    def deviance(theta):
        return -stats.nbinom.logpmf(y, theta[2], theta[2] / (theta[2] + np.exp(theta[0] + theta[1] * x))).sum()

    best = optimize.minimize(deviance, [0.5, 0.3, 2], method="Nelder-Mead", options={"xatol": 1e-6})
    assert fit.converged and fit.loglik == pytest.approx(-best.fun, abs=1e-4)
    for found, truth in zip(fit.parameters.values(), [0.5, 0.3, 2], strict=True):
        assert abs(found.estimate - truth) < 4 * found.se
    assert fit.shares()["y"]["predicted"] == pytest.approx(np.exp(best.x[0] + best.x[1] * x).mean(), rel=1e-4)
    assert "exp(index)" in str(model.explain())
    with pytest.raises(choicelang.ChoiceError, match="is negative"):
        model.fit(frame.with_columns(y=-frame["y"]))
