"""A graph with its data taken out: what a kernel is generated from, and cached by."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from choicelang.compiler.graph.cholesky import Factoring
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import (
    CLASS_RANK,
    DRAW,
    PERSON,
    TASK,
    Axis,
    Node,
    axes_in,
    in_order,
    leaf,
    make,
    nodes,
)
from choicelang.compiler.passes.lookups import is_left_to_kernel
from choicelang.frozen import frozen

FLAGS = 3  # a kernel's first arguments: whether it gives only values, a trace, and scores by lane
UNROLLED = 32  # loops up to this long inside the draws or classes get a fixed length, and so use registers
MOST_LISTED = 24  # positions in a list that is part of the code

PortKind = Literal["shared", "packed", "integers", "output"]


@frozen
class Output:
    """A node to write out, added up over the axes in `summed`."""

    node: Node
    summed: tuple[Axis, ...] = ()

    @property
    def axes(self) -> tuple[Axis, ...]:
        return in_order({PERSON, *self.node.axes} - set(self.summed))


@frozen
class Port:
    """An array that the kernel reads or writes.

    `kind` is `shared` if all lanes see the same number, `packed` if each has its own, `integers` for an index that
    they share, and `output` if it is written with one number for all lanes.
    """

    name: str
    axes: tuple[Axis, ...]
    kind: PortKind


def score_port(name: str, by_lane: bool = False) -> str:
    """The name of the port for the derivatives by an input."""
    return f"{name}_lane_score" if by_lane else f"{name}_score"


class Signature:
    """With draws, the lanes hold one person's draws. Without, they hold different people.

    With `gradient`, the single output is differentiated by each `active` input: the parameters, and then any others
    in the order of their names. With `factoring`, the parameters are the input `factored`, computed from `theta`.
    With `reuse`, costly values are kept in buffers for all the loops that read them; there is then no gradient.
    """

    def __init__(
        self, outputs: Sequence[Output], gradient: bool = False, factoring: Factoring | None = None, reuse: bool = False
    ) -> None:
        roots = [output.node for output in outputs]
        self.gradient = gradient
        self.factoring = factoring
        self.reuse = reuse
        self.draws = any(DRAW in node.axes for node in nodes(*roots, enter=lambda node: not node.known))
        self.data: dict[str, Node] = {}
        self._done: dict[tuple[Node, bool], Node] = {}
        self.outputs = [Output(self._stripped(output.node), output.summed) for output in outputs]
        self.nodes = list(nodes(*(output.node for output in self.outputs)))
        active = [node for node in self.nodes if gradient and node.op == "input" and node.active]
        self.active = sorted(active, key=lambda node: (node.detail not in ("theta", "factored"), node.detail))
        self.axes = in_order([*axes_in(self.nodes), TASK])
        self.fixed = {node.detail for node in self.nodes if node.op == "stack"} | {
            axis
            for node in self.nodes
            if any(axis is DRAW or axis.rank == CLASS_RANK for axis in node.axes)
            for axis in node.axes
            if axis.rank > CLASS_RANK and axis.size <= UNROLLED
        }
        self.ports = {port.name: port for port in self._ports()}
        self.structure = self._structure()

    def _stripped(self, node: Node, as_index: bool = False) -> Node:
        if node.op in ("constant", "input"):
            return node
        if (node, as_index) not in self._done:
            if node.known and (as_index or not is_left_to_kernel(node)):
                name = f"{'index' if as_index else 'data'}{len(self.data)}"
                self.data[name] = node
                stripped = leaf("input", name, node.axes)
            elif listed := _listed_index(node):
                stripped = make("element", (self._stripped(node.args[0]), listed), node.detail)
            else:
                args = [self._stripped(arg, node.op == "element" and at == 1) for at, arg in enumerate(node.args)]
                stripped = make(node.op, args, node.detail)
            self._done[node, as_index] = stripped
        return self._done[node, as_index]

    def _ports(self) -> list[Port]:
        written: PortKind = "output" if self.draws else "packed"
        ports = [Port("first_task", (PERSON,), "integers")]
        if self.draws:
            ports += [Port("first_block", (PERSON,), "integers"), Port("blocks", (PERSON,), "integers")]
        else:
            ports.append(Port("is_task", (TASK,), "packed"))
        for node in self.nodes:
            if node.op == "input":
                by_person = PERSON in node.axes or TASK in node.axes or node.active
                in_lanes = DRAW in node.axes or by_person and not self.draws
                shared: PortKind = "integers" if node.detail.startswith("index") else "shared"
                ports.append(Port(node.detail, node.axes, "packed" if in_lanes else shared))
            elif node.op == "traced":
                ports.append(Port("trace", in_order((PERSON, *node.axes)), "packed"))
        for node in self.active:
            axes = in_order((PERSON, *node.axes))
            ports.append(Port(score_port(node.detail), axes, written))
            if self.draws:
                ports.append(Port(score_port(node.detail, by_lane=True), axes, "packed"))
        for at, output in enumerate(self.outputs):
            ports.append(Port(f"result{at}", output.axes, "packed" if DRAW in output.axes else written))
        return ports

    def _structure(self) -> str:
        """Equal for any two graphs that give the same kernel."""
        axis_names = {
            axis: f"{axis.name}{at}{'+' * axis.open}:{axis.size if axis in self.fixed else ''}"
            for at, axis in enumerate(self.axes)
        } | {PERSON: "person"}
        numbers = {node: at for at, node in enumerate(self.nodes)}
        lines: list[object] = [self.gradient, self.reuse]
        for node in self.nodes:
            detail = axis_names[node.detail] if isinstance(node.detail, Axis) else node.detail
            axes = [axis_names[axis] for axis in node.axes]
            lines.append((node.op, detail, node.active, [numbers[arg] for arg in node.args], axes))
        lines += [(numbers[output.node], [axis_names[axis] for axis in output.axes]) for output in self.outputs]
        return "\n".join(map(repr, lines))


def _listed_index(node: Node) -> Node | None:
    """The positions that an element reads, as part of the code, if they are a short list into values of the draws.

    An unrolled loop then knows each position, and those values stay in registers.
    """
    if node.op != "element" or DRAW not in node.args[0].axes:
        return None
    index = node.args[1]
    if not index.known or len(index.axes) != 1 or index.axes[0].rank <= CLASS_RANK or index.axes[0].size > MOST_LISTED:
        return None
    positions = np.nan_to_num(evaluate(index, Panel(np.zeros(1, np.int64))))
    return leaf("listed", tuple(map(int, positions)), index.axes)
