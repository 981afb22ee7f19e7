"""A compiled graph with its data, ready to run."""

import math
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from choicelang.compiler.graph.algebra import FAR
from choicelang.compiler.graph.interpreter import Integers, Panel, Pieces, evaluate
from choicelang.compiler.graph.lookups import by_people
from choicelang.compiler.graph.node import DRAW, PERSON, TASK, Array, Axis, Node, rewrite
from choicelang.compiler.passes.shared_logsums import SharedLogsum, without_shared_logsums
from choicelang.compiler.passes.signature import FLAGS, Output, Port, score_port
from choicelang.compiler.pipeline import compile_kernel
from choicelang.compiler.targets.width import LANES
from choicelang.runtime.execution.addresses import address, aligned
from choicelang.runtime.execution.lane_layout import LaneLayout
from choicelang.runtime.execution.points import Points
from choicelang.runtime.execution.threads import Pace, available_cores, share_out

RANGE_SECONDS = 0.05  # short enough for Ctrl-C to be prompt
SHORTEST_RANGE = 5e-4  # seconds; a thread needs the GIL between ranges
RANGES_PER_THREAD = 8  # so that a thread which starts late or runs slowly holds up no other
TASK_SECONDS = 1e-6  # a first guess, for one block in one task

# Data along a large axis, as some kernel holds them. The Hessian's and the checks' kernels then need no copy.
_in_use = WeakValueDictionary[tuple[Node, str, int], np.ndarray]()


class Scratch:
    """One thread's room to work in."""

    def __init__(self, buffers: list[Array]) -> None:
        self.buffers = buffers
        self.addresses = [*map(address, buffers)]


class UnitCall(NamedTuple):
    """What compiled code needs to call a kernel for one unit at a time.

    An output in lanes has room for one unit only. `reused` lists these, each as its place among the `words`, its
    address and its bytes. Before the call for unit u, that word must be set to the address less u times the bytes.
    """

    code: int
    words: Integers
    reused: Integers
    outputs: list[Array]
    kept_alive: object


class Kernel:
    """Each person's results are computed apart from all others', so they are the same for any number of threads.

    `units` are what its outermost loop runs over: people if there are draws, and otherwise blocks of people.
    With `share`, a kernel that finds a gradient works out the log-sums and size terms that many tasks share just once,
    before each run.
    """

    def __init__(
        self,
        outputs: Sequence[Output],
        panel: Panel,
        gradient: bool = False,
        threads: int | None = None,
        regroup: bool = True,
        reuse: bool = False,
        share: bool = False,
    ) -> None:
        self.shared: list[tuple[SharedLogsum, Kernel]] = []
        if share:
            root, logsums = without_shared_logsums(outputs[0].node, panel)
            outputs = [Output(root)]
            self.shared = [(one, Kernel([Output(one.root)], one.panel, True, threads, share=True)) for one in logsums]
        found = compile_kernel(outputs, gradient, regroup, reuse, panel if share else None)
        self.signature, self.compiled, self._size_terms = found
        self.threads = threads or available_cores()
        self._pace = Pace(TASK_SECONDS)
        self._bind(panel, self.signature.data, {})

    def rebound(self, replacement: Callable[[Node], Node | None], panel: Panel | None = None) -> "Kernel":
        """The same code on other data. No pass runs, nothing is compiled, and this kernel is left as it is.

        `replacement` gives the new node for an array of the graph, along the same axes, or None to keep it.
        Without a new `panel`, only the terms that read a replaced array are computed again.
        What tasks `share` keeps the data that it was made with, so such a kernel can only be given fewer tasks.
        """
        replacement = cache(replacement)
        data = {name: rewrite(node, replacement) for name, node in self._data.items()}
        unchanged = {} if panel else {name: self._arrays[name] for name in data if data[name] is self._data[name]}
        other = copy(self)
        other._bind(panel or self._panel, data, unchanged)
        return other

    def _bind(self, panel: Panel, data: Mapping[str, Node], ready: Mapping[str, np.ndarray]) -> None:
        """Compute the terms of data that are not `ready`, and lay them out for the kernel."""
        signature = self.signature
        self._panel = panel
        self._data = data
        self._layout = None if signature.draws else LaneLayout(panel)
        self.units = self._layout.blocks if self._layout else panel
        self._arrays: dict[str, np.ndarray] = {"first_task": self.units.starts, **ready}
        if self._layout:
            self._arrays["is_task"] = self._layout.is_task
        for name, node in data.items():
            if name not in ready:
                self._arrays[name] = self._term(signature.ports[name], node)
        self._addresses = {name: address(values) for name, values in self._arrays.items()}
        self._lengths = {axis: axis.size for axis in signature.axes} | {TASK: int(self.units.lengths.max())}
        self._scratch: list[list[Scratch]] = []  # spare sets, since several Python threads may run one kernel

    def _term(self, port: Port, node: Node) -> np.ndarray:
        """A term of data, laid out for its port."""
        if port.kind != "integers" and (pieces := Pieces.of(node, self._panel)):
            return self._term_in_pieces(pieces)
        key = node, port.kind, id(self._panel) * by_people(node)
        if (found := _in_use.get(key)) is None:
            # A view lasts no longer than the kernels that hold it, even if its numbers are the node's own.
            found = self._laid_out(port, _finite(evaluate(node, self._panel))).view()
            if any(axis.large for axis in node.axes):
                _in_use[key] = found
        return found

    def _term_in_pieces(self, pieces: Pieces) -> Array:
        """A large term goes straight to its place, on all threads, and so is never held twice."""
        layout, axes = self._layout, pieces.root.axes
        found = layout.empty(axes) if layout else np.empty(self._panel.shape(axes))

        def fill(thread: int, first: int, last: int) -> None:
            rows, values = pieces.rows(first, last), _finite(pieces.values(first, last))
            if layout:
                layout.put(found, axes[0], rows, values)
            else:
                found[rows] = values

        share_out(fill, pieces.ranges, self.threads)
        if layout:
            layout.fill_spare(found, axes[0])
        return found

    def run(
        self, inputs: Mapping[str, np.ndarray], points: Points | None = None, by_lane: slice | None = None
    ) -> list[Array]:
        """The outputs, and then the scores by each of the signature's `active` inputs.

        `by_lane` runs only those people, and makes the lanes their scores' last axis in place of adding them up. If
        each person has one block of points, these are each draw's score times its share of the likelihood.
        """
        signature = self.signature
        first, last, _ = (by_lane or slice(None)).indices(self.units.n_persons)
        arrays = self._call(inputs, points, first, last, by_lane=bool(by_lane))
        results = self._outputs(arrays)
        for node in signature.active:
            name = score_port(node.detail, bool(by_lane))
            scores = (
                np.divide(arrays[name], LANES, out=arrays[name])
                if by_lane
                else self._read(signature.ports[name], arrays[name])
            )
            if signature.factoring and node.detail == "factored" and "factored" not in inputs:
                rows = np.moveaxis(scores, 1, -1)
                pulled = signature.factoring.pulled_back(inputs["theta"], rows.reshape(-1, rows.shape[-1]))
                scores = np.moveaxis(pulled.reshape(*rows.shape[:-1], -1), -1, 1)
            results.append(scores)
        return results

    def values(self, inputs: Mapping[str, np.ndarray], points: Points | None = None) -> list[Array]:
        """The outputs alone. A kernel with draws or classes then skips its gradient."""
        return self._outputs(self._call(inputs, points, 0, self.units.n_persons, values_only=True))

    def _outputs(self, arrays: Mapping[str, np.ndarray]) -> list[Array]:
        names = (f"result{at}" for at in range(len(self.signature.outputs)))
        return [self._read(self.signature.ports[name], arrays[name]) for name in names]

    def trace(self, inputs: Mapping[str, np.ndarray], points: Points | None, first: int, last: int) -> Array:
        """The traced node as [person, class, draw], for those in a range of people who have any points."""
        port = self.signature.ports["trace"]
        if self._layout:
            whole = self._call(inputs, points, 0, self.units.n_persons, tracing=True)["trace"]
            return self._layout.unpacked(whole, port.axes)[first:last].reshape(last - first, -1, 1)
        assert points
        traced = self._call(inputs, points, first, last, tracing=True)["trace"]
        by_class = traced.reshape(last - first, traced.shape[1], -1, LANES).swapaxes(1, 2)
        if not (has_points := points.blocks[first:last] > 0).all():
            by_class = by_class[has_points]
        return by_class.reshape(*by_class.shape[:2], -1)

    def run_units(self, inputs: Mapping[str, np.ndarray], points: Points | None, first: int, last: int) -> list[Array]:
        """The outputs and then the scores of some `units`, still in lanes. Blocks that a person lacks are undefined."""
        arrays = self._call(inputs, points, first, last, padded=False)
        outputs = [arrays[name] for name in self.signature.ports if name.startswith("result")]
        return outputs + [arrays[score_port(node.detail)] for node in self.signature.active]

    def unit_call(self, inputs: Mapping[str, np.ndarray], points: Points | None) -> UnitCall:
        """One thread's arguments for a kernel that has no gradient or trace."""
        signature, units = self.signature, self.units.n_persons
        arrays, lengths = self._given(inputs, points, 0, units)
        outputs, places = [], []
        for place, (name, port) in enumerate(signature.ports.items(), FLAGS + len(signature.axes)):
            if name not in arrays:
                shape = [lengths[axis] for axis in port.axes[1:]]
                arrays[name] = aligned(1, *shape, LANES) if port.kind == "packed" else aligned(units, *shape)
                outputs.append(arrays[name])
                places += [(place, arrays[name].nbytes)] * (port.kind == "packed")
        words = self.arguments(arrays, scratch := self.buffers(), lengths)
        reused = np.array([(place, words[place], size) for place, size in places], np.int64).reshape(-1, 3)
        return UnitCall(self.compiled.run.address, words, reused, outputs, (arrays, scratch))

    def in_lanes(self, values: Array) -> Array:
        """A number for each person as [unit, lane], with zero in spare lanes."""
        if not self._layout:
            return np.repeat(values[:, None], LANES, axis=1).astype(float)
        packed = self._layout.packed(values, (PERSON,))
        packed.flat[len(values) :] = 0
        return packed

    def by_person(self, values: Array, in_place: bool = False) -> Array:
        """Values for each unit as values for each person. With `in_place`, those given are lost."""
        return self._layout.unpacked(values, (PERSON,), in_place) if self._layout else values

    def _call(
        self,
        inputs: Mapping[str, np.ndarray],
        points: Points | None,
        first: int,
        last: int,
        values_only: bool = False,
        tracing: bool = False,
        by_lane: bool = False,
        padded: bool = True,
    ) -> dict[str, np.ndarray]:
        signature = self.signature
        arrays, lengths = self._given(inputs, points, first, last)
        work = self.units.lengths[first:last] + 1
        if signature.draws and points:
            work = work * points.blocks[first:last]
        unwanted = set() if by_lane else {score_port(node.detail, by_lane=True) for node in signature.active}
        unwanted |= set() if tracing else {"trace"}
        addresses = []
        for name, port in signature.ports.items():
            if name not in arrays:
                rows = last - first if port.axes[0] is PERSON else self.units.n_tasks
                shape = (0 if name in unwanted else rows, *(lengths[axis] for axis in port.axes[1:]))
                shape += (LANES,) * (port.kind == "packed")
                arrays[name] = aligned(*shape)
                if name == "trace" and tracing:
                    arrays[name][work > 0] = -np.inf  # a few people far apart may have all the points
                elif padded and DRAW in port.axes:
                    arrays[name].fill(-np.inf)
                addresses.append(address(arrays[name]) - first * 8 * math.prod(shape[1:]))
            else:
                addresses.append(self._addresses.get(name) or address(arrays[name]))
        head = [values_only or tracing, tracing, by_lane, *(lengths[axis] for axis in signature.axes), *addresses]
        self._run_ranges(head, first, work)
        return arrays

    def _given(
        self, inputs: Mapping[str, np.ndarray], points: Points | None, first: int, last: int
    ) -> tuple[dict[str, np.ndarray], dict[Axis, int]]:
        """The arrays that a run over some units reads, and the lengths of its axes."""
        signature, lengths = self.signature, self._lengths
        if signature.factoring and "factored" not in inputs:
            inputs = {**inputs, "factored": signature.factoring(inputs["theta"])}
        for term in self._size_terms:
            inputs = {**inputs, **dict(term.inputs(inputs["theta"]))}
        for logsum, kernel in self.shared:
            values, slopes = kernel.run({"theta": inputs["theta"]})
            undefined = ~np.isfinite(slopes).all(axis=1)  # a task that is not asked hides a value, but not a slope
            values[undefined & np.isfinite(values)], slopes[undefined] = np.nan, 0
            inputs = {**inputs, **dict(zip(logsum.inputs, (values, slopes), strict=True))}
        if signature.draws:
            assert points and len(points.first) == self.units.n_persons
            inputs = {**inputs, **vars(points), "first_block": points.first}
            lengths = lengths | {DRAW: int(points.blocks[first:last].max())}
        ports = signature.ports
        return self._arrays | {
            name: self._laid_out(ports[name], inputs[name]) for name in inputs if name in ports
        }, lengths

    def _run_ranges(self, head: list[int], first: int, work: np.ndarray) -> None:
        total = int(work.sum())
        seconds = self._pace.seconds(total)
        threads = self._pace.threads(total, min(self.threads, len(work)))
        each = 1 if threads == 1 else max(1, min(RANGES_PER_THREAD, int(seconds / threads / SHORTEST_RANGE)))
        count = min(len(work), max(int(seconds / RANGE_SECONDS), each * threads))
        cuts = np.searchsorted(np.cumsum(work), np.arange(1, count) * (total / count)).tolist() if count > 1 else []
        scratch = self._scratch.pop() if self._scratch else []
        scratch += [Scratch(self.buffers()) for _ in range(threads - len(scratch))]
        arguments = [np.array(head + own.addresses, np.int64) for own in scratch[:threads]]

        def run(thread: int, start: int, stop: int) -> None:
            self.compiled.run(address(arguments[thread]), first + start, first + stop)

        ranges = [(start, stop) for start, stop in pairwise([0, *cuts, len(work)]) if start < stop]
        self._pace.share_out(run, ranges, threads, total)
        self._scratch.append(scratch)

    @property
    def n_persons(self) -> int:
        return self._panel.n_persons

    @property
    def reads_one_input(self) -> bool:
        """Whether a run needs only the input that the scores are by."""
        return len(self.signature.active) == 1 and not self.shared and not self._size_terms

    @property
    def data_arrays(self) -> Mapping[str, np.ndarray]:
        """The arrays of the ports that hold data, as the code reads them."""
        return self._arrays

    def arguments(
        self, arrays: Mapping[str, np.ndarray], scratch: Sequence[Array], lengths: Mapping[Axis, int] | None = None
    ) -> Integers:
        """What the code is called with, given laid-out arrays for all but its data. Draws need their `lengths`."""
        ports = (self._arrays[name] if name in self._arrays else arrays[name] for name in self.signature.ports)
        sizes = ((lengths or self._lengths)[axis] for axis in self.signature.axes)
        return np.array([*[False] * FLAGS, *sizes, *map(address, (*ports, *scratch))], np.int64)

    def buffers(self) -> list[Array]:
        """Scratch space for one thread."""
        lengths = [*(self._lengths[axis] for axis in self.signature.axes), LANES]
        return [aligned(*(lengths[at] for at in shape)) for shape in self.compiled.scratch]

    def _laid_out(self, port: Port, values: Array) -> np.ndarray:
        if self._layout and port.kind == "packed":
            return self._layout.packed(values, port.axes)
        return np.ascontiguousarray(values, np.int64 if port.kind == "integers" else np.float64)

    def _read(self, port: Port, values: Array) -> Array:
        return self._layout.unpacked(values, port.axes, in_place=True) if self._layout else values


def _finite(values: Array) -> Array:
    """What is left missing or infinite lies in branches not taken, and must only survive being multiplied by zero."""
    return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=FAR, neginf=-FAR)
