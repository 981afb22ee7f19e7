"""Draws of the population's tastes, before anyone's answers are known."""

from dataclasses import dataclass

import numpy as np

from choicelang.compiler.graph.interpreter import Integers
from choicelang.compiler.lowering.program import Program
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration import prior_points


@dataclass
class _People:
    n_persons: int
    n_classes: int
    dimensions: int
    person_keys: np.ndarray
    appearance: Integers
    centred: bool = False


def population_points(program: Program, person_keys: np.ndarray) -> Points | None:
    """Each person's draws, which follow their key. There are none without random variables."""
    if not (dimensions := program.variables.person.dimensions.size):
        return None
    count = len(person_keys)
    people = _People(count, len(program.model.classes) or 1, dimensions, person_keys, np.arange(count))
    return prior_points(people, "sobol", None, program.model.settings.seed)
