import numpy as np
import pytest
from stand_in import StandIn

from choicelang.dsl.settings import Settings
from choicelang.runtime.estimation.coordinates import Coordinates
from choicelang.runtime.estimation.objective import Objective, silent
from choicelang.runtime.estimation.optimiser import LocalModel
from choicelang.runtime.estimation.steadying import refine
from choicelang.runtime.integration import Integration

ANSWERS = np.random.default_rng(0).normal(size=100)


class Mean(StandIn):
    """The mean of the answers. Its points are one number, which is the bias that they give it."""

    def __init__(self):
        super().__init__(None, ["mean"], len(ANSWERS))

    def evaluate(self, theta, bias):
        misses = ANSWERS + bias - theta[0]
        return -(misses**2) / 2, misses[:, None]

    def hessian(self, theta, bias, held):
        return self.evaluate(theta, bias)[1].sum(axis=0), np.array([[-len(ANSWERS)]], float)


class MissingAPart(Integration):
    """All sets of the search agree on a maximum that is five errors from that of the final points."""

    moves, disagreement, bias = True, 0.3, 0.5

    def fine(self, theta):
        return self.bias

    def accurate(self, theta):
        return 0.0

    def search_as_finely(self):
        self.bias = 0.0


def test_the_search_goes_on_where_the_final_points_disagree_with_all_of_its_own():
    likelihood = Mean()
    objective = Objective(likelihood, Coordinates(likelihood.parameters))
    with np.errstate(all="ignore"):
        ascent = refine(objective, MissingAPart(likelihood, Settings()), np.zeros(1), LocalModel(), silent)
    assert ascent.position.x[0] == pytest.approx(ANSWERS.mean(), abs=1e-3) and not ascent.reason


class ShortSighted(Integration):
    """Each set of points puts the maximum no more than 1.6 errors from the place where it was chosen."""

    moves, disagreement = True, 0.3

    def accurate(self, theta):
        return min(theta[0] + 0.16 - ANSWERS.mean(), 0.0)


def test_climbs_go_on_while_fresh_points_lead_further():
    likelihood = Mean()
    likelihood.curved = True
    objective = Objective(likelihood, Coordinates(likelihood.parameters))
    with np.errstate(all="ignore"):
        ascent = refine(objective, ShortSighted(likelihood, Settings()), np.array([-2.0]), LocalModel(), silent)
    assert ascent.position.x[0] == pytest.approx(ANSWERS.mean(), abs=1e-3) and not ascent.reason
