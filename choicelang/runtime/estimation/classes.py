"""What the answers say about each person's class."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from choicelang.runtime.execution.blocks import capacity
from choicelang.runtime.execution.points import Points
from choicelang.runtime.integration.modes import TRACE_NUMBERS
from choicelang.runtime.integration.sequences import Floats

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood


def class_terms(likelihood: Likelihood, theta: Floats, points: Points | None) -> Floats:
    """The log of each class's part in each person's likelihood, [person, class]."""
    if points is None:
        return likelihood.trace(theta, None, 0, likelihood.n_persons)[..., 0]
    step = max(1, TRACE_NUMBERS // (likelihood.n_classes * capacity(int(points.blocks.max()))))
    parts = []
    for first in range(0, likelihood.n_persons, step):
        trace = likelihood.trace(theta, points, first, min(first + step, likelihood.n_persons))
        highest = trace.max(axis=2, keepdims=True).clip(np.finfo(float).min)
        with np.errstate(divide="ignore"):
            parts.append(highest[..., 0] + np.log(np.exp(trace - highest).sum(axis=2)))
    return np.concatenate(parts)


def class_probabilities(likelihood: Likelihood, theta: Floats, points: Points | None) -> Floats:
    """Posterior probabilities, [person, class]."""
    if likelihood.n_classes == 1:
        return np.ones((likelihood.n_persons, 1))
    terms = class_terms(likelihood, theta, points)
    odds = np.exp(terms - terms.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def relative_entropy(probabilities: Floats, importance: Floats) -> float | None:
    if probabilities.shape[1] == 1:
        return None
    doubt = -(probabilities * np.log(probabilities.clip(np.finfo(float).tiny))).sum(axis=1)
    return float(1 - np.average(doubt, weights=importance) / np.log(probabilities.shape[1]))


def empty_classes(probabilities: Floats) -> tuple[int, ...]:
    """Those that hold less than half a person."""
    return tuple(np.flatnonzero(probabilities.sum(axis=0) < 0.5).tolist())
