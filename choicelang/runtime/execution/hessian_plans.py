"""The plan of a model's second derivatives with its kernel, made once for all samples of one size.

On a small sample, planning takes as long as the Hessian does, and a study fits the same models again and again.
"""

import threading
from collections.abc import Hashable
from typing import NamedTuple

from choicelang.compiler.graph.interpreter import Panel
from choicelang.compiler.graph.node import Axis, Node
from choicelang.compiler.graph.outline import Outline
from choicelang.compiler.passes.second_order import SecondOrder, second_order
from choicelang.compiler.passes.second_order.preparation import prepared
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.tape_player import TapePlayer

MOST_KEPT = 16
MOST_NUMBERS = 2**18  # in the data and on the tape of a plan that is kept, since it holds on to both


class HessianPlan(NamedTuple):
    derivatives: SecondOrder
    kernel: Kernel
    player: TapePlayer


_recent: dict[Hashable, tuple[Outline, HessianPlan]] = {}  # the one used last comes last
_lock = threading.Lock()


def hessian_plan(
    root: Node, classes: Axis | None, panel: Panel, threads: int | None, first_own: int | None
) -> HessianPlan:
    """Plan the derivatives of a log integrand, or give these data to the plan of an earlier one with its outline."""
    root = prepared(root, panel)  # the only step that looks at people's data
    outline = Outline(root)
    key = outline.key, classes and (classes.size, classes in outline.axes), panel.n_persons, panel.n_tasks, first_own
    with _lock:
        if known := _recent.pop(key, None):
            _recent[key] = known
    if known:
        earlier, plan = known
        return plan._replace(kernel=plan.kernel.rebound(earlier.replacements(outline).get, panel))
    derivatives = second_order(root, classes, panel, first_own)
    kernel = Kernel([*derivatives.terms, *derivatives.sources], panel, threads=threads, regroup=False, reuse=True)
    kernel.threads = 1  # now that its data are laid out, since the caller shares out batches
    plan = HessianPlan(derivatives, kernel, TapePlayer(derivatives))
    if _is_worth_keeping(outline, derivatives):
        with _lock:
            _recent[key] = outline, plan
            for stale in list(_recent)[:-MOST_KEPT]:
                del _recent[stale]
    return plan


def _is_worth_keeping(outline: Outline, derivatives: SecondOrder) -> bool:
    on_tape = len(derivatives.entries.rows) + derivatives.tape.size
    numbers = on_tape + sum(node.detail.numbers.size for node in outline.data)
    return numbers <= MOST_NUMBERS and not any(axis.large for axis in outline.axes)
