from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from choicelang.runtime.estimation.objective import Position
from choicelang.runtime.estimation.replicates import ReplicatedPlace


@dataclass
class Hill:
    """A parabola with unit information and its top at zero, on points that are of no use beyond their `reach`."""

    reach: float
    mean_importance, importance, has_enough_people = 1.0, np.ones(1), False
    coordinates = SimpleNamespace(is_interior=lambda x: np.ones(len(x), bool))

    def at(self, x):
        value = -x @ x / 2 if np.abs(x).max() < self.reach else -np.inf
        return Position(x, x, value, -x, np.array([value]), -x[None], None)

    def moved(self, position, step):
        return self.at(position.x + step)


@pytest.mark.parametrize("reach", [np.inf, 1.0])
def test_a_hessian_that_is_far_too_flat_is_corrected_by_the_step_that_it_misleads(reach):
    hill = Hill(reach)
    here = ReplicatedPlace([(hill, hill.at(np.array([0.5, 0.0])))] * 4, np.diag([0.05, 1.0]))
    there = here.stepped()
    assert there.position.value > here.position.value
    np.testing.assert_allclose(there.hessian, np.eye(2), atol=1e-9)
