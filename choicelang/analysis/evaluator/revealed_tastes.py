"""Equally likely draws from each person's posterior, for quantities that no graph can hold."""

from typing import NamedTuple

import numpy as np

from choicelang.analysis.evaluator.cases import CHUNK
from choicelang.analysis.evaluator.core import Evaluator
from choicelang.compiler.graph.node import PERSON, Array
from choicelang.compiler.passes.signature import Output
from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.integration.sequences import pseudo_random


class RevealedTastes(NamedTuple):
    """Probabilities of the `classes` [person, class], and standard normals `z` [person, class, draw, dimension]."""

    classes: Array
    z: Array


def revealed_tastes(posterior: Evaluator, theta: Array, count: int) -> RevealedTastes:
    """Take `count` of each person's points in each class, at even steps through their posterior weight."""
    assert posterior.posterior
    n_people, n_classes = posterior.panel.n_persons, len(posterior.model.classes) or 1
    if not (points := posterior.points()):
        (classes,) = posterior.by_class([posterior.posterior], theta, PERSON)
        return RevealedTastes(classes, np.zeros((n_people, n_classes, count, 0)))
    kernel = Kernel([Output(posterior.posterior)], posterior.panel, threads=posterior.threads)
    steps = (np.arange(count) + pseudo_random(posterior.sample.person_keys, 1, 1)) / count
    classes = np.empty((n_people, n_classes))
    picked = np.empty((n_people, n_classes, count), np.int64)
    at_once = max(1, CHUNK // (n_classes * capacity(int(points.blocks.max()))))
    for first in range(0, n_people, at_once):
        people = range(first, min(first + at_once, n_people))
        (weights,) = kernel.run_units({"theta": theta, **posterior.inputs}, points, people.start, people.stop)
        for person, own in zip(people, weights, strict=True):
            by_class = own[: points.blocks[person]].reshape(-1, n_classes, capacity(1)).swapaxes(0, 1)
            below = by_class.reshape(n_classes, -1).cumsum(axis=1)
            classes[person] = below[:, -1]
            picked[person] = [np.searchsorted(row, steps[person, 0] * row[-1]) for row in below]
    blocks, lanes = np.divmod(picked, capacity(1))
    z = points.pool[points.first[:, None, None] + blocks, :-1, lanes]
    if points.centre is not None and points.factor is not None:
        z = points.centre[:, :, None] + z @ points.factor.mT
    return RevealedTastes(classes, z)
