"""Computing known nodes with numpy: the terms that depend on data alone, once, before fitting."""

import math
from collections import Counter
from functools import cached_property, partial, reduce
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from choicelang.compiler.graph.lookups import by_people, flat_cell, is_crossed, is_table, with_picks_first
from choicelang.compiler.graph.node import ONE, PERSON, TASK, Array, Axis, Node, array, in_order, nodes, rewrite
from choicelang.compiler.graph.operators import REDUCTIONS
from choicelang.compiler.graph.routines import on_arrays
from choicelang.frozen import frozen

Integers = NDArray[np.int64]
PIECE = 2**16  # numbers of one column
MOST_LAYERS = 16  # of a stack, by which a piece may be larger
SHORT_AXIS = 8  # below which NumPy too adds one term after another


@frozen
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

    def of_people(self, people: Integers) -> tuple["Panel", Integers]:
        """The panel of some people, and which of this one's tasks it has."""
        part = Panel(np.append(0, np.cumsum(self.lengths[people])))
        return part, (self.starts[people] - part.starts[:-1])[part.owners] + np.arange(part.n_tasks)

    def shape(self, axes: tuple[Axis, ...]) -> tuple[int, ...]:
        return tuple(self.n_persons if axis is PERSON else self.n_tasks if axis is TASK else axis.size for axis in axes)

    def align(self, values: np.ndarray, axes: tuple[Axis, ...], wider: tuple[Axis, ...]) -> np.ndarray:
        """`values`, shaped to broadcast over the `wider` axes."""
        if PERSON in axes and TASK in wider:
            values = values if self.n_persons == self.n_tasks else values[self.owners]
            axes = (TASK, *axes[1:])
        return values[tuple(slice(None) if axis in axes else None for axis in wider)]

    def spread(self, values: Array, axes: tuple[Axis, ...], wider: tuple[Axis, ...]) -> Array:
        return np.broadcast_to(self.align(values, axes, wider), self.shape(wider))


def evaluate(root: Node, panel: Panel, over: tuple[Axis, ...] | None = None) -> Array:
    """The values of a known node, with a dimension for each of its axes, or for each of `over`."""
    graph = list(nodes(root))
    if any(axis.large for node in graph for axis in node.axes):
        values = _with_large_axes(root, panel)
    else:
        values = _in_pieces(graph, panel)
    return values if over is None else panel.spread(values, root.axes, over)


def unrepeated(values: np.ndarray) -> np.ndarray:
    """Only the first row of an array that was broadcast from it. Any other array is returned whole."""
    return values[:1] if values.ndim and not values.strides[0] else values


def _with_large_axes(root: Node, panel: Panel) -> Array:
    """What sums up a task's many alternatives is worked out once for each kind of task."""
    from choicelang.compiler.graph.distinct import DistinctTasks, one_task_each

    if root.args and is_table(root):  # its rows take the place of people, to be computed some at a time
        rows = {node: array(node.detail.numbers, (PERSON, *node.axes[1:])) for node in nodes(root) if _is_stored(node)}
        return _in_pieces(list(nodes(rewrite(root, rows.get))), one_task_each(root.axes[0].size))

    def summed_up(node: Node) -> Node | None:
        if is_crossed(node) or node.detail is TASK or not any(map(is_crossed, _operands(node))):
            return None
        tasks = DistinctTasks([node], panel)
        values = _in_pieces(list(nodes(tasks.roots[0])), tasks.panel)
        return array(values[tasks.kinds if TASK in node.axes else tasks.kinds[panel.starts[:-1]]], node.axes)

    root = with_picks_first(root, flat_cell)
    if not any(node.detail is TASK and any(map(is_crossed, node.args)) for node in nodes(root)):
        root = rewrite(root, summed_up)
    return _in_pieces(list(nodes(root)), panel)


def _is_stored(node: Node) -> bool:
    return node.op == "array" and is_table(node)


def _in_pieces(graph: list[Node], panel: Panel) -> Array:
    """The values of a graph's last node."""
    pieces = Pieces(graph, panel)
    if len(pieces.ranges) == 1:
        return pieces.values(0, panel.n_persons)
    values = np.empty(panel.shape(graph[-1].axes))
    for first, last in pieces.ranges:
        values[pieces.rows(first, last)] = pieces.values(first, last)
    return values


class Pieces:
    """A graph's last node for some people at a time, so that intermediate values stay in the processor's cache.

    `ranges` has the first person of each piece, and the one after its last. Threads may compute several at once.
    """

    def __init__(self, graph: list[Node], panel: Panel) -> None:
        self._graph = graph
        self._panel = panel
        self.root = root = graph[-1]
        held = (node for node in graph if by_people(node) and (node is root or not node.args) or is_crossed(node))
        largest = max((math.prod(panel.shape(node.axes)) for node in held), default=0)
        self.ranges = [(0, panel.n_persons)]
        if largest >= 2 * PIECE and root.args and by_people(root):
            if root.op == "stack":  # Its layers are computed one at a time, and short steps would wait on the GIL.
                largest = max(2 * PIECE, largest // min(len(root.args), MOST_LAYERS))
            cuts = np.searchsorted(panel.starts, np.linspace(0, panel.n_tasks, largest // PIECE + 1))
            self.ranges = list(pairwise(dict.fromkeys(cuts.tolist())))

    @classmethod
    def of(cls, root: Node, panel: Panel) -> "Pieces | None":
        """None if there would be only one, or if the node reads tables of many alternatives: `evaluate` it then."""
        graph = list(nodes(root))
        if any(axis.large for node in graph for axis in node.axes):
            return None
        pieces = cls(graph, panel)
        return pieces if len(pieces.ranges) > 1 else None

    def rows(self, first: int, last: int) -> slice:
        """Where a piece lies along the node's first axis."""
        starts = self._panel.starts
        return slice(first, last) if self.root.axes[0] is PERSON else slice(int(starts[first]), int(starts[last]))

    def values(self, first: int, last: int) -> Array:
        with np.errstate(all="ignore"):
            return _Evaluation(self._graph, self._panel, first, last).take(self.root)


class _Evaluation:
    """Keeps each node's values only until their last use, since they are as large as the data."""

    def __init__(self, graph: list[Node], panel: Panel, first: int, last: int) -> None:
        starts = panel.starts[first : last + 1]
        self.panel = panel if last - first == panel.n_persons else Panel(starts - starts[0])
        self.rows = {PERSON: slice(first, last), TASK: slice(starts[0], starts[-1])}
        self.uses = Counter(arg for node in graph for arg in _operands(node))
        self.kept: dict[Node, Array] = {}
        self.offsets: dict[tuple[Node, Axis, tuple[Axis, ...]], tuple[Integers, np.ndarray | None]] = {}

    def take(self, node: Node, over: tuple[Axis, ...] | None = None) -> Array:
        values = self.kept.pop(node) if node in self.kept else np.asarray(self._compute(node))
        self.uses[node] -= 1
        if self.uses[node] > 0:
            self.kept[node] = values
        return values if over is None else self.panel.align(values, node.axes, over)

    def _compute(self, node: Node) -> Array:
        match node.op:
            case "constant":
                return np.array(node.detail)
            case "array":
                numbers = node.detail.numbers
                return (numbers[self.rows[node.axes[0]]] if by_people(node) else numbers).astype(float, copy=False)
            case "stack":
                rest = tuple(axis for axis in node.axes if axis is not node.detail)
                layers = np.empty(self.panel.shape((node.detail, *rest)))
                for at, arg in enumerate(node.args):
                    layers[at] = self.take(arg, rest)
                return np.moveaxis(layers, 0, node.axes.index(node.detail))
            case "add":
                return reduce(partial(on_arrays, "add"), (self.take(arg, node.axes) for arg in node.args))
            case "element":
                return self._element(node)
            case "cholesky":
                theta = np.moveaxis(self.take(node.args[0]), node.args[0].axes.index(node.detail.source), -1)
                return np.moveaxis(node.detail(theta), -1, node.axes.index(node.detail.target))
            case "recode":
                (keys, positions), values = np.array(node.detail).T, self.take(node.args[0])
                found = np.searchsorted(keys, values).clip(max=len(keys) - 1)
                return np.where(keys[found] == values, positions[found], np.nan)
            case "previous":
                earlier = np.roll(
                    np.broadcast_to(self.take(node.args[0], node.axes), self.panel.shape(node.axes)), 1, 0
                )
                earlier[self.panel.starts[:-1]] = np.nan
                return earlier
            case "shift":
                return self._reduce(node.args[0], shift=True)
            case "dot" if _is_matrix_product(node):
                return self._matrix_product(node)
            case op if op in REDUCTIONS:
                return self._reduce(node)
        return on_arrays(node.op, *(self.take(arg, node.axes) for arg in node.args))

    def _element(self, node: Node) -> Array:
        source, index = node.args
        values, positions = self.take(source), self.take(index, node.axes)
        if is_table(source) and len(index.axes) == 1 and index.axes[0] is node.axes[0]:
            return values[positions.ravel().astype(np.int64)]
        # Many columns are read at the same positions, so their flat offsets are worked out once.
        if (key := (index, node.detail, source.axes)) not in self.offsets:
            gaps = np.isnan(positions)
            offsets, stride = np.zeros((), np.int64), 1
            for axis, length in zip(source.axes[::-1], values.shape[::-1], strict=True):
                if axis is node.detail:
                    along = (np.where(gaps, 0, positions) if gaps.any() else positions).astype(np.int64)
                else:
                    along = self.panel.align(np.arange(length), (axis,), node.axes)
                offsets, stride = offsets + along * stride, stride * length
            self.offsets[key] = offsets, gaps if gaps.any() else None
        flat, missing = self.offsets[key]
        found = values.ravel().take(flat)
        return found if missing is None else np.where(missing, np.nan, found)

    def _matrix_product(self, node: Node) -> Array:
        left, right = node.args[0].args
        along = left.axes.index(node.detail), right.axes.index(node.detail)
        product = np.tensordot(self.take(left), self.take(right), along)
        axes = [axis for axis in (*left.axes, *right.axes) if axis is not node.detail]
        return product.transpose([axes.index(axis) for axis in node.axes])

    def _reduce(self, node: Node, shift: bool = False) -> Array:
        axes = in_order((*node.axes, node.detail))
        body, mask = (np.broadcast_to(self.take(arg, axes), self.panel.shape(axes)) for arg in node.args[:2])
        along = axes.index(node.detail)
        adds = node.op in ("sum", "dot")
        masked = body if node.args[1] is ONE else np.where(mask != 0, body, 0 if adds else -np.inf)
        if adds:
            terms = on_arrays(node.op, masked)
            return np.add.reduceat(terms, self.panel.starts[:-1]) if node.detail is TASK else _sum(terms, along)
        if node.op == "largest":
            terms = on_arrays(node.op, masked)
            return np.maximum.reduceat(terms, self.panel.starts[:-1]) if node.detail is TASK else terms.max(along)
        extra = np.log(node.args[2].detail)  # the exponent of the one that may be added
        top = np.nan_to_num(masked.max(along, initial=extra), neginf=0)
        if shift:
            return top
        return on_arrays(node.op, masked, np.expand_dims(top, along)).sum(along) + on_arrays(node.op, extra, top)


def _sum(terms: Array, along: int) -> Array:
    """NumPy's own sum is several times slower along a short axis."""
    return reduce(np.add, np.moveaxis(terms, along, 0)) if 1 < terms.shape[along] < SHORT_AXIS else terms.sum(along)


def _is_matrix_product(node: Node) -> bool:
    """Whether a `dot` has two factors with no other axis in common. Their whole product need then never be held."""
    product, mask = node.args
    if product.op != "multiply" or mask is not ONE or all(map(by_people, product.args)):
        return False
    left, right = (set(factor.axes) for factor in product.args)
    return left & right == {node.detail} and len(left | right) > 1


def _operands(node: Node) -> tuple[Node, ...]:
    return node.args[0].args[:2] if node.op == "shift" else node.args
