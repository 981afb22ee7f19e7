"""A column of ranks, as the picks that it stands for. Tied alternatives may have been picked in any order."""

import math
from collections.abc import Sequence
from itertools import chain, pairwise, permutations, product
from typing import NamedTuple

import numpy as np

from choicelang.compiler.graph.algebra import both, less, position, where
from choicelang.compiler.graph.interpreter import Integers, evaluate
from choicelang.compiler.graph.node import ONE, TASK, Array, Axis, Node, array
from choicelang.compiler.lowering.expressions import Context, Expressions
from choicelang.compiler.models.situation import Alternatives
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error

MOST_ORDERINGS = 720  # of one task's ties
MOST_CELLS = 100_000_000  # tasks times orderings times alternatives


class Orderings(NamedTuple):
    """The slots picked at each step. With ties, a task has this `number` of orderings, along `axis`."""

    picks: Sequence[Node]
    axis: Axis | None = None
    number: Node = ONE

    @property
    def exists(self) -> Node:
        """1 for each ordering that a task has."""
        return less(position(self.axis), self.number) if self.axis else ONE


def read_ranks(
    expressions: Expressions, name: syntax.Name, alternatives: Alternatives, asked: Node, available: Node
) -> Orderings:
    """Every order of picks that agrees with each task's ranks."""
    data, axes = expressions.data, (TASK, alternatives.axis)
    node = expressions.known(name, "a rank", Context().over(alternatives))
    ranks = evaluate(where(both(asked, alternatives.present), node, np.nan), data.panel, axes)
    order = np.argsort(ranks, axis=1)
    ordered = np.take_along_axis(ranks, order, axis=1)
    ranked = ~np.isnan(ordered)
    leads = ranked & (ordered != np.column_stack([np.full(len(ranks), np.nan), ordered[:, :-1]]))  # its group of ties
    wrong = (evaluate(asked, data.panel, (TASK,)) == 1) & ~(ranked[:, 0] & _are_ranks(ordered, leads))
    if wrong.any():
        task = int(wrong.argmax())
        found = ", ".join(f"{rank:g}" for rank in ordered[task, ranked[task]][:20]) or "all blank"
        message = (
            f"the ranks in `{name.text}` must run 1, 2, 3, ..., but at {data.place({TASK: task})} they are {found}"
        )
        fix = "leave unranked alternatives blank, or name their code with `missing`; write ties as 1, 1, 3 or 1, 1, 2"
        raise error("bad-ranking", name.span, message, fix)
    if (leads == ranked).all():
        slots = np.where(ranked, order, np.nan)
        return Orderings(_by_step(slots, (TASK,)))

    complete = (~np.isnan(ranks) == (evaluate(available, data.panel, axes) == 1)).all(axis=1)
    patterns, firsts, kinds = np.unique(
        np.column_stack([leads, ranked, complete]), axis=0, return_index=True, return_inverse=True
    )
    groups = [_groups(leads[task], int(ranked[task].sum()), bool(complete[task])) for task in firsts]
    counts = np.array([float(min(_count(own), MOST_CELLS)) for own in groups])
    limit = min(MOST_ORDERINGS, MOST_CELLS // ranks.size)
    if counts.max() > max(limit, 1):
        place = data.place({TASK: int(firsts[counts.argmax()])})
        message = f"the ties in `{name.text}` at {place} allow more orders than the limit for these data, {limit:,}"
        raise error("bad-ranking", name.span, message, "blank the ranks from the large tie on, or drop such tasks")
    axis = Axis("ordering", int(counts.max()))
    slots = np.full((len(ranks), axis.size, ranks.shape[1]), np.nan)
    for kind in range(len(patterns)):
        tasks, places = kinds.ravel() == kind, _orders(groups[kind])
        padded = places[np.arange(axis.size) % len(places)]
        slots[tasks, :, : places.shape[1]] = order[tasks][:, padded]
    return Orderings(_by_step(slots, (TASK, axis)), axis, array(counts[kinds.ravel()], (TASK,)))


class _Tie(NamedTuple):
    """Places in the sorted ranks that are tied, and how many of them must be picked."""

    places: range
    picked: int


def _are_ranks(ordered: Array, leads: np.ndarray) -> np.ndarray:
    """Whether each row counts from 1, with its ties written as 1, 1, 3, as 1, 1, 2 or as 1.5, 1.5, 3."""
    places, blank = np.arange(1, ordered.shape[1] + 1), np.isnan(ordered)
    first = np.maximum.accumulate(leads * places, axis=1)
    ends = np.column_stack([(leads | blank)[:, 1:], np.ones(len(leads), bool)])
    last = np.minimum.accumulate(np.where(ends, places, places[-1])[:, ::-1], axis=1)[:, ::-1]
    conventions = (first, leads.cumsum(axis=1), (first + last) / 2)
    return np.any([((ordered == expected) | blank).all(axis=1) for expected in conventions], axis=0)


def _groups(leads: np.ndarray, ranked: int, complete: bool) -> list[_Tie]:
    """A task's groups of ties. Those who come last of all need no picks, unless they are also the first."""
    ties = [_Tie(range(*ends), ends[1] - ends[0]) for ends in pairwise([*np.flatnonzero(leads).tolist(), ranked])]
    if complete and ties and ties[-1].picked > 1:
        ties[-1] = _Tie(ties[-1].places, int(len(ties) == 1))
    return ties


def _count(ties: list[_Tie]) -> int:
    return math.prod(math.perm(len(tie.places), tie.picked) for tie in ties)


def _orders(ties: list[_Tie]) -> Integers:
    """As [ordering, step]."""
    each = product(*(permutations(tie.places, tie.picked) for tie in ties))
    return np.array([list(chain(*parts)) for parts in each], np.int64)


def _by_step(slots: Array, axes: tuple[Axis, ...]) -> list[Node]:
    """A node for each step that some task reaches. A task that is not asked takes slot 0, which is never read."""
    slots[..., 0] = np.nan_to_num(slots[..., 0])
    steps = int((~np.isnan(slots)).reshape(-1, slots.shape[-1]).any(axis=0).sum())
    return [array(slots[..., step], axes) for step in range(steps)]
