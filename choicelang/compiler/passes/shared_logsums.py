"""Log-sums over many alternatives, found once for all the tasks that share them, as tours from one zone do.

A kernel of its own finds each one and its slopes for every kind of task. The likelihood's kernel reads both as inputs.
"""

import math

from choicelang.compiler.graph.algebra import dot, element, total
from choicelang.compiler.graph.distinct import DistinctTasks
from choicelang.compiler.graph.interpreter import Panel
from choicelang.compiler.graph.lookups import is_crossed
from choicelang.compiler.graph.node import GROUP_RANK, ONE, PERSON, TASK, Axis, Node, array, leaf, make, nodes, rewrite

FEWEST_CELLS = 2**19  # tasks times alternatives, below which a second kernel is not worth compiling
TASKS_PER_KIND = 2  # at least, on average


class SharedLogsum:
    """`root` is the log-sum of each kind of task, as a person of `panel`. Its value and score are the `inputs`."""

    def __init__(self, tasks: DistinctTasks, theta: Node, name: str) -> None:
        (scaled,), self.panel = tasks.roots, tasks.panel
        self.root = total(TASK, make("shift", (scaled,)) + make("log_factor", (scaled,)))
        self.inputs = name, f"{name}_slopes"
        kinds, kind = Axis("kind", len(tasks.firsts), rank=GROUP_RANK), array(tasks.kinds, (TASK,))
        value = element(leaf("input", self.inputs[0], (kinds,)), kinds, kind)
        slopes = element(leaf("input", self.inputs[1], (kinds, *theta.axes)), kinds, kind)
        # With the whole log-sum as its shift, the sum is 1, and has the log-sum's slopes.
        self.shift = value
        self.scaled = make("linearised", (ONE, dot(theta.axes[0], theta, slopes)))


def without_shared_logsums(root: Node, panel: Panel) -> tuple[Node, list[SharedLogsum]]:
    """The graph with those log-sums as inputs, and what it takes to find them. It has no second derivatives."""
    shared: list[SharedLogsum] = []
    replacements: dict[Node, Node] = {}
    for node in nodes(root, enter=lambda node: not node.known):
        if node.op != "sumexp" or not node.detail.large or not node.active or not {*node.axes} <= {PERSON, TASK}:
            continue
        if math.prod(panel.shape((TASK, node.detail))) < FEWEST_CELLS or not (theta := _only_input(node)):
            continue
        tasks = DistinctTasks([node], panel)
        if len(tasks.firsts) * TASKS_PER_KIND <= panel.n_tasks:
            shared.append(SharedLogsum(tasks, theta, f"logsum{len(shared)}"))
            replacements |= {node: shared[-1].scaled, make("shift", (node,)): shared[-1].shift}
    return rewrite(root, replacements.get) if shared else root, shared


def _only_input(logsum: Node) -> Node | None:
    """The parameters, if a log-sum reads no draws, and no data that are held for each task and alternative."""
    parts = list(nodes(logsum))
    first, *others = (part for part in parts if part.op == "input")
    if others or first.detail != "theta" or any(part.op == "cholesky" for part in parts):
        return None
    return None if any(is_crossed(part) and not part.args for part in parts) else first
