"""Computing known nodes with numpy: the terms that depend on data alone, once, before fitting."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from choicelang.compiler.graph import PERSON, REDUCTIONS, TASK, Array, Axis, Node, in_order, nodes
from choicelang.compiler.operators import OPERATORS

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Panel:
    """Person n has the tasks from `starts[n]` up to `starts[n + 1]`."""

    starts: Integers

    @property
    def n_persons(self) -> int:
        return len(self.starts) - 1

    @property
    def n_tasks(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def lengths(self) -> Integers:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Integers:
        return np.repeat(np.arange(self.n_persons), self.lengths)

    def shape(self, axes: tuple[Axis, ...]) -> tuple[int, ...]:
        return tuple(self.n_persons if axis is PERSON else self.n_tasks if axis is TASK else axis.size for axis in axes)

    def align(self, values: Array, axes: tuple[Axis, ...], wider: tuple[Axis, ...]) -> Array:
        """`values`, shaped to broadcast over the `wider` axes."""
        if PERSON in axes and TASK in wider:
            values = values if self.n_persons == self.n_tasks else values[self.owners]
            axes = (TASK, *axes[1:])
        return values[tuple(slice(None) if axis in axes else None for axis in wider)]

    def spread(self, values: Array, axes: tuple[Axis, ...], wider: tuple[Axis, ...]) -> Array:
        return np.broadcast_to(self.align(values, axes, wider), self.shape(wider))


def evaluate(root: Node, panel: Panel, over: tuple[Axis, ...] | None = None) -> Array:
    """The values of a known node, with a dimension for each of its axes, or for each of `over`."""
    order = list(nodes(root))
    uses = Counter(arg for node in order for arg in _operands(node))
    values: dict[Node, Array] = {}
    with np.errstate(all="ignore"):
        for node in order:
            values[node] = np.asarray(_compute(node, values, panel))
            for arg in _operands(node):
                uses[arg] -= 1
                if not uses[arg]:
                    del values[arg]
    return values[root] if over is None else panel.spread(values[root], root.axes, over)


def _operands(node: Node) -> tuple[Node, ...]:
    return (*node.args, *node.args[0].args) if node.op == "shift" else node.args


def _compute(node: Node, values: dict[Node, Array], panel: Panel) -> Array:
    def aligned(arg: Node, axes: tuple[Axis, ...] = node.axes) -> Array:
        return panel.align(values[arg], arg.axes, axes)

    match node.op:
        case "constant":
            return np.array(node.detail)
        case "array":
            return node.detail.numbers
        case "stack":
            rest = tuple(axis for axis in node.axes if axis is not node.detail)
            layers = np.stack([panel.spread(values[arg], arg.axes, rest) for arg in node.args])
            return np.moveaxis(layers, 0, node.axes.index(node.detail))
        case "element":
            return _element(node, values[node.args[0]], aligned(node.args[1]), panel)
        case "recode":
            keys, positions = np.array(node.detail).T
            found = np.searchsorted(keys, values[node.args[0]]).clip(max=len(keys) - 1)
            return np.where(keys[found] == values[node.args[0]], positions[found], np.nan)
        case "shift":
            return _reduce(node.args[0], values, panel, shift=True)
        case op if op in REDUCTIONS:
            return _reduce(node, values, panel)
    return OPERATORS[node.op].on_arrays(*map(aligned, node.args))


def _element(node: Node, source: Array, index: Array, panel: Panel) -> Array:
    axes = node.args[0].axes
    rest = tuple(axis for axis in axes if axis is not node.detail)
    layers = np.moveaxis(source, axes.index(node.detail), -1)
    layers = panel.align(layers, (*rest, _LAST), (*node.axes, _LAST))
    gaps = np.isnan(index)
    whole = (np.where(gaps, 0, index) if gaps.any() else index).astype(np.int64)
    found = np.take_along_axis(layers, whole[..., None], -1)[..., 0]
    return np.where(gaps, np.nan, found) if gaps.any() else found


_LAST = Axis("last")


def _reduce(node: Node, values: dict[Node, Array], panel: Panel, shift: bool = False) -> Array:
    axes = in_order((*node.axes, node.detail))
    body, mask = (panel.spread(values[arg], arg.axes, axes) for arg in node.args[:2])
    along = axes.index(node.detail)
    if node.op in ("sum", "dot"):
        terms = np.where(mask != 0, body, 0)
        return np.add.reduceat(terms, panel.starts[:-1]) if node.detail is TASK else terms.sum(along)
    terms = np.where(mask != 0, body, -np.inf)
    if node.op == "largest":
        return terms.max(along)
    floor = np.log(node.args[2].detail)
    top = np.nan_to_num(terms.max(along, initial=floor), neginf=0)
    return top if shift else np.exp(terms - np.expand_dims(top, along)).sum(along) + np.exp(floor - top)
