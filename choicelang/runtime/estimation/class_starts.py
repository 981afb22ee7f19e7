"""Starts for latent classes: scattered ones, and changes to the classes of a maximum that is already known."""

from __future__ import annotations

from itertools import cycle

import numpy as np

from choicelang.compiler.models.parameters import Role
from choicelang.runtime.estimation.classes import class_terms
from choicelang.runtime.estimation.explorer import End, Start, climbs_in_step
from choicelang.runtime.estimation.maxima import Maxima
from choicelang.runtime.estimation.objective import Objective, Position
from choicelang.runtime.estimation.scatter import SIZES, natural_steps, within_bounds
from choicelang.runtime.estimation.starts import counterparts
from choicelang.runtime.integration.sequences import Floats

CANDIDATES = 24  # for a new class
CANDIDATE_SHARES = (0.02, 0.1, 0.3)
# Distances from the pooled model, in natural steps. A distant class chooses almost without error.
FARTHEST_CANDIDATE = 10.0
DISTANT = 2.0
RUGGED = 5.0
FIXED_RULE = 50.0
SOFTENED_DISTANCES = (5.0, 12.0, 30.0, 80.0)
EMPHASIS_SHAPES = (0.1, 0.25)  # of a gamma distribution with mean 1
REWEIGHTED_SHARE = 0.6
JITTER = 0.5
TURN = 0.4  # in radians, roughly
SHARPENING = 4.0
IDLE_MOVES = (4.0, -4.0, 2.0, -2.0)  # from the pooled model, in the parameter's natural steps
TINY = 1e-12


def class_table(objective: Objective) -> np.ndarray:
    """The index of each free parameter that says how a class chooses, as [class, stem], or else -1."""
    coordinates = objective.coordinates
    usable = coordinates.free & (coordinates.roles != Role.MEMBERSHIP)
    stems = counterparts(coordinates.parameters)
    table = np.full((objective.likelihood.n_classes, len(stems)), -1)
    for column, members in enumerate(stems):
        for label, index in members.items():
            table[label, column] = index if usable[index] else -1
    return table[:, (table >= 0).any(axis=0)]


class ClassStarts:
    """A class's `tastes` are its distance from the pooled model at `origin`, in natural steps along each axis."""

    def __init__(self, objective: Objective, origin: Position, random: np.random.Generator, maxima: Maxima) -> None:
        self.objective = objective
        self.origin = origin
        self._random = random
        self._maxima = maxima
        self._sizes = cycle(SIZES)
        self._idle_moves = cycle(IDLE_MOVES)
        self._table = class_table(objective)
        self._present = self._table >= 0
        self._pooled = (origin.x[self._table] * self._present).sum(axis=0) / self._present.sum(axis=0)
        scores = self._by_class(origin.scores).sum(axis=1)
        self._steps = natural_steps(objective, scores)
        self._in_steps = np.linalg.inv(self._steps)
        self._leanings = _of_unit_size(scores @ self._steps.T)  # where each person would take the pooled model
        items = enumerate(objective.coordinates.parameters.items)
        self._breakpoints = {at: one.breakpoint for at, one in items if one.breakpoint and one.places and not one.fixed}
        changes = [self._replace_least_missed, self._split, self._sharpen, self._replace_any, self._borrow]
        self._changes = cycle(changes + [self._move_idlest] * objective.likelihood.curved)

    def fresh(self) -> Floats:
        return self._start(self.origin.x, next(self._sizes) * self._noise(len(self._table)))

    def varied(self, end: End) -> Start:
        """A start made from `end`, by the change whose turn it is.

        A distant class has a maximum for each set of people that its rule can serve, so there most starts reweight.
        """
        if self._lies_beyond(end, RUGGED) and self._random.random() < REWEIGHTED_SHARE:
            return self._reweighted(end.x)
        return Start(next(self._changes)(end.x))

    def follows_a_rule(self, end: End) -> bool:
        """Whether a class is so far out that it chooses without error."""
        return self._lies_beyond(end, FIXED_RULE)

    def _lies_beyond(self, end: End, distance: float) -> bool:
        return climbs_in_step(self.objective) and bool((_size(self._tastes(end.x)) > distance).any())

    def _reweighted(self, x: Floats) -> Start:
        """Bring distant classes in, so that the people whom they rule out can pull on them, some harder than others."""
        tastes, distance = self._tastes(x), self._random.choice(SOFTENED_DISTANCES)
        shape = self._random.choice(EMPHASIS_SHAPES)
        emphasis = self._random.gamma(shape, 1 / shape, self.objective.likelihood.n_persons)
        return Start(self._start(x, tastes / np.maximum(_size(tastes) / distance, 1)), emphasis=emphasis)

    def _replace_least_missed(self, x: Floats) -> Floats:
        """Put in the class that would add most to the present ones."""
        terms = self._terms(x)
        return self._replaced(x, self._least_missed(terms), self._best_addition(x, terms, self._candidates()))

    def _replace_any(self, x: Floats) -> Floats:
        """Take out one class, and put in the one that would add most to the rest."""
        label = self._any_class()
        rest = np.delete(self._terms(x), label, axis=1)
        return self._replaced(x, label, self._best_addition(x, rest, self._candidates()))

    def _borrow(self, x: Floats) -> Floats:
        """Put in the class of another maximum that would add most."""
        known = np.concatenate(self._tastes(np.array([hill.end.x for hill in self._maxima.hills])))
        candidates = self._random.choice(known, CANDIDATES)
        return self._replaced(x, self._any_class(), self._best_addition(x, self._terms(x), candidates))

    def _split(self, x: Floats) -> Floats:
        """Merge the class least missed into the others, and halve one along the line on which its people disagree."""
        spare, tastes = self._least_missed(self._terms(x)), self._tastes(x)
        scores = (self._by_class(self.objective.at(x).scores) @ self._steps.T).swapaxes(0, 1)
        scores = np.nan_to_num(scores) if scores.shape[1] else np.zeros_like(tastes)[:, None]
        values, vectors = np.linalg.eigh(scores.mT @ scores)
        halved = self._any_class(values[:, -1] * (np.arange(len(tastes)) != spare))
        tastes[[spare, halved]] = tastes[halved] + JITTER * np.outer([1, -1], _of_unit_size(vectors[halved, :, -1]))
        return self._start(self._with_first_shares(x), tastes)

    def _sharpen(self, x: Floats) -> Floats:
        """Take distant classes further out, where a higher maximum often lies beyond a shallow dip."""
        tastes = self._tastes(x)
        factors = np.where(_size(tastes) > DISTANT, SHARPENING, 1)
        if (factors == 1).all():
            factors[self._any_class()] = SHARPENING
        return self._start(x, factors * tastes + JITTER * self._noise(len(tastes)))

    def _move_idlest(self, x: Floats) -> Floats:
        """Take the parameter that has kept least of its effect far to one side.

        A power is idle in a class whose coefficient on it is near zero. No slope then leads to where it would matter.
        """
        kept = self.objective.at(x).effects / self.origin.effects
        kept = np.where(self._present & np.isfinite(kept[self._table]), kept[self._table], np.inf)
        label, stem = np.unravel_index(kept.argmin(), kept.shape)
        x = x.copy()
        x[self._table[label, stem]] = self._pooled[stem] + next(self._idle_moves) * np.linalg.norm(self._steps[:, stem])
        return self._start(x, self._tastes(x))

    def _candidates(self) -> Floats:
        """Tastes at many distances: the first half in the direction of some person, and the rest in any."""
        importance = self.objective.importance
        people = self._random.choice(len(importance), CANDIDATES // 2, p=importance / importance.sum())
        directions = self._noise(CANDIDATES)
        directions[: len(people)] = self._leanings[people] + TURN * directions[: len(people)]
        return directions * FARTHEST_CANDIDATE ** self._random.random((CANDIDATES, 1))

    def _best_addition(self, x: Floats, terms: Floats, candidates: Floats) -> Floats:
        """The candidate that would raise the likelihood most if it joined the classes with these `terms`."""
        count, x = len(self._table), self._with_first_shares(x)
        groups = np.resize(candidates, (-(-len(candidates) // count), count, candidates.shape[1]))
        own = np.hstack([self._terms(self._start(x, group)) for group in groups]) + np.log(count)
        present = np.logaddexp.reduce(terms, axis=1)[:, None]
        ratios = np.exp((own - present).clip(max=-2 * np.log(TINY)))
        gains = np.max([self.objective.importance @ np.log1p(share * (ratios - 1)) for share in CANDIDATE_SHARES], 0)
        return groups.reshape(len(gains), -1)[np.nan_to_num(gains, nan=-np.inf).argmax()]

    def _least_missed(self, terms: Floats) -> int:
        """The class whose loss would cost least, if the others took over its share."""
        importance = self.objective.importance
        others = (1 - np.exp(terms - np.logaddexp.reduce(terms, axis=1)[:, None])).clip(TINY)
        return int((importance @ np.log(others / np.average(others, axis=0, weights=importance))).argmax())

    def _any_class(self, odds: Floats | None = None) -> int:
        odds = np.ones(len(self._table)) if odds is None else odds + TINY
        return int(self._random.choice(len(odds), p=odds / odds.sum()))

    def _replaced(self, x: Floats, label: int, newcomer: Floats) -> Floats:
        tastes = self._tastes(x)
        tastes[label] = newcomer
        return self._start(self._with_first_shares(x), tastes)

    def _with_first_shares(self, x: Floats) -> Floats:
        return np.where(self.objective.coordinates.roles == Role.MEMBERSHIP, self.origin.x, x)

    def _terms(self, x: Floats) -> Floats:
        objective = self.objective
        return class_terms(objective.likelihood, objective.coordinates.inputs(x), self.origin.points)

    def _tastes(self, x: Floats) -> Floats:
        """Works along the last axis."""
        return (x[..., self._table] - self._pooled) * self._present @ self._in_steps

    def _start(self, x: Floats, tastes: Floats) -> Floats:
        """`x` with these tastes."""
        x = x.copy()
        x[self._table[self._present]] = (self._pooled + tastes @ self._steps)[self._present]
        x = within_bounds(self.objective, self.origin.x, x)
        for at, data in self._breakpoints.items():
            if not data.least < x[at] < data.greatest:  # outside its data, a breakpoint has no slope
                x[at] = self._random.choice(data.places)
        return x

    def _by_class(self, scores: Floats) -> Floats:
        """As [person, class, stem]."""
        return scores[:, self._table] * self._present

    def _noise(self, count: int) -> Floats:
        return self._random.normal(size=(count, len(self._steps)))


def _size(tastes: Floats) -> Floats:
    return np.sqrt(np.mean(tastes**2, axis=-1, keepdims=True))


def _of_unit_size(tastes: Floats) -> Floats:
    return tastes / (_size(tastes) + TINY)
