"""Several starts around one."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.runtime.estimation.objective import Objective
from choicelang.runtime.estimation.spectra import spectrum
from choicelang.runtime.estimation.starts import given_starts
from choicelang.runtime.integration.sequences import Floats

# How far from the simpler model, in what changes a task's utility by about one.
SCATTERS = (0.5, 1.0, 0.25, 1.5)


def scattered_starts(objective: Objective, x: Floats, information: Floats, count: int, seed: int) -> Iterator[Floats]:
    """Starts around `x`. They set classes apart, since classes that start alike stay alike."""
    coordinates, likelihood = objective.coordinates, objective.likelihood
    classes = np.array([-1 if item.in_class is None else item.in_class for item in coordinates.parameters.items])
    scattered = coordinates.free & (coordinates.roles != Role.MEMBERSHIP)
    if (by_class := (scattered & (classes >= 0)).any()) or count == 1:
        scattered &= classes >= 0
    given = given_starts(objective)
    own = np.where(given & (classes >= 0), coordinates.of(coordinates.initial), x)
    size = np.sqrt(objective.importance @ likelihood.tasks_per_person) / likelihood.n_classes
    random = np.random.default_rng(seed % 2**64)
    for number in range(count):
        step = np.zeros_like(x)
        for group in np.unique(classes[scattered]):
            members = np.flatnonzero(scattered & (classes == group) & (information.diagonal() > 0))
            scale, values, vectors = spectrum(information[np.ix_(members, members)])
            step[members] = size * vectors @ (random.normal(size=len(members)) / np.sqrt(values.clip(0.01))) / scale
        step *= SCATTERS[number % len(SCATTERS)]
        step = np.clip(step, (coordinates.low - x) / 2, (coordinates.high - x) / 2) * scattered
        yield x + step if number else own + step * (by_class & ~given)
