"""Models written directly in numpy, from which data are simulated and a likelihood is computed the obvious way.

A model is a function of parameters `p`, design `d` and standard normals `z`. It gives each class's probability and the
probabilities of every answer, in arrays that broadcast to [draw, person, task, level].
"""

from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, softmax

import choicelang

ATTRIBUTES, LABELS = "xyuvws", "abc"
A, B, C = np.eye(3)


def choice(utility):
    return softmax(utility, axis=-1)


def ordered(index, cuts, cdf=expit):
    below = np.concatenate(np.broadcast_arrays(*(cdf(cut - index) for cut in cuts)), axis=-1)
    return np.diff(below, prepend=0, append=1)


def hermite(nodes):
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    return list(zip(points, weights / weights.sum(), strict=True))


@dataclass
class Case:
    """`picked` and `rating` are answered in each task, and all else once. One item in ten is skipped."""

    text: str
    truth: dict[str, float]
    model: Any
    dimensions: int
    people: int = 800
    tasks: int = 8
    seed: int = 0

    @cached_property
    def design(self):
        rng = np.random.default_rng(self.seed)
        attributes = {name: rng.normal(size=(self.people, self.tasks, 3)) for name in ATTRIBUTES}
        age, female = rng.normal(size=(self.people, 1, 1)), rng.integers(2, size=(self.people, 1, 1))
        return SimpleNamespace(**attributes, age=age, female=female)

    def classes(self, values, z):
        """`z` is [dimension, draw, person]."""
        found = self.model(values, self.design, z[..., None, None])
        return [(1.0, found)] if isinstance(found, dict) else found

    @cached_property
    def hidden(self):
        """Each person's true normals and class."""
        rng = np.random.default_rng(self.seed + 1000)
        z = rng.normal(size=(self.dimensions, 1, self.people))
        shares = [np.broadcast_to(share, (1, self.people, 1, 1)).ravel() for share, _ in self.classes(self.truth, z)]
        return z, (rng.random(self.people) > np.cumsum(shares, axis=0)[:-1]).sum(axis=0)

    @cached_property
    def answers(self):
        """[person, task], or -1 if skipped."""
        rng, (z, member), answers = np.random.default_rng(self.seed + 2000), self.hidden, {}
        classes = self.classes(self.truth, z)
        for name, first in classes[0][1].items():
            shape = (1, self.people, self.tasks if name.startswith(("picked", "rating")) else 1, first.shape[-1])
            chances = np.array([np.broadcast_to(parts[name], shape)[0] for _, parts in classes])
            below = chances[member, np.arange(self.people)].cumsum(axis=-1)[..., :-1]
            drawn = (rng.random((*shape[1:3], 1)) > below).sum(axis=-1)
            answers[name] = drawn if "picked" in name else np.where(rng.random(drawn.shape) < 0.1, -1, drawn)
        return answers

    @cached_property
    def frame(self):
        def flat(values):
            return np.broadcast_to(values, (self.people, self.tasks)).ravel()

        d = self.design
        columns = {"id": flat(np.arange(self.people)[:, None]), "age": flat(d.age[..., 0])}
        columns["female"] = flat(d.female[..., 0])
        columns |= {f"{x}_{label}": flat(vars(d)[x][..., at]) for x in ATTRIBUTES for at, label in enumerate(LABELS)}
        answers = dict(self.answers)
        if "picked,rating" in answers:
            answers["picked"], answers["rating"] = divmod(answers.pop("picked,rating"), 3)
        for name, drawn in answers.items():
            coded = np.array([*LABELS])[drawn] if name == "picked" else np.where(drawn < 0, np.nan, drawn + 1)
            columns[name] = flat(coded)
        return pl.DataFrame(columns).fill_nan(None)

    @cached_property
    def fit(self):
        return choicelang.Model(self.text).fit(self.frame)

    @property
    def estimates(self):
        return {name: parameter.estimate for name, parameter in self.fit.parameters.items()}

    def on_grid(self, values, only=None):
        """`joint` times the weights of a fine trapezoid rule, and its points, for a model with one normal."""
        line = np.linspace(-6, 6, 61)
        weights = np.exp(-line * line / 2)
        z = np.broadcast_to(line[None, :, None], (1, len(line), self.people))
        return self.joint(values, z, only) * (weights / weights.sum())[:, None], z[0]

    def joint(self, values, z, only=None):
        """The probability of each class and of the answers, as [class, draw, person]."""
        found = []
        for share, parts in self.classes(values, z):
            product = np.broadcast_to(share, (z.shape[1], self.people, 1, 1))[..., 0, 0]
            for name in parts if only is None else only:
                drawn = self.answers[name][..., None]
                chance = (parts[name] * (drawn == np.arange(parts[name].shape[-1]))).sum(axis=-1)
                product = product * np.where(drawn[..., 0] < 0, 1, chance).prod(axis=-1)
            found.append(product)
        return np.array(found)
