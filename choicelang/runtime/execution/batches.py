"""Running a kernel on some people at a time, so that its outputs need never be held for everyone."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from choicelang.compiler.graph.distinct import on_rows
from choicelang.compiler.graph.interpreter import Panel, evaluate
from choicelang.compiler.graph.node import PERSON, TASK, Array, Axis, Node, rewrite
from choicelang.compiler.passes.signature import Output
from choicelang.frozen import frozen
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.points import Points

BATCH_CELLS = 2**21  # numbers that the outputs of one batch hold, unless one person has more


@frozen(eq=False)
class PeopleBatch:
    """A run of people with their tasks. `panel` has these alone, and `run` gives the outputs for them."""

    people: slice
    tasks: slice
    panel: Panel
    run: Callable[[Array], list[Array]]  # of the parameters
    _cut: Callable[[Node], Node | None]

    def known(self, node: Node, *axes: Axis) -> Array:
        """The values in this batch of something that depends on data alone."""
        return evaluate(rewrite(node, self._cut), self.panel, axes)


def in_batches(
    outputs: Sequence[Output],
    panel: Panel,
    threads: int | None = None,
    points: Points | None = None,
    inputs: Mapping[str, Array] | None = None,
) -> Iterator[PeopleBatch]:
    """All the people, in order. `inputs` are those that the outputs read beside the parameters and the points."""
    whole = Kernel(outputs, panel, threads=threads)
    ports = whole.signature.ports
    width = sum(math.prod(axis.size for axis in output.axes[1:]) for output in outputs)
    cuts = np.searchsorted(panel.starts, np.arange(0, panel.n_tasks, max(1, BATCH_CELLS // width)))

    def batch(first: int, last: int) -> PeopleBatch:
        starts = panel.starts[first : last + 1]
        rows = {PERSON: slice(first, last), TASK: slice(int(starts[0]), int(starts[-1]))}
        cut, part = on_rows(panel, rows), Panel(starts - starts[0])
        kernel = whole if last - first == panel.n_persons else whole.rebound(cut, part)
        given = {
            name: values[rows.get(ports[name].axes[0], slice(None))] if ports[name].axes else values
            for name, values in (inputs or {}).items()
            if name in ports
        }
        own = points and points.of_people(rows[PERSON])
        return PeopleBatch(
            rows[PERSON], rows[TASK], part, lambda theta: kernel.run({"theta": theta, **given}, own), cut
        )

    return (batch(*ends) for ends in pairwise(np.unique([*cuts, panel.n_persons]).tolist()))
