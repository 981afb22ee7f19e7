"""The plan of a model's second derivatives with its kernel, made once for all samples of one size."""

from typing import NamedTuple

from choicelang.compiler.graph.interpreter import Panel
from choicelang.compiler.graph.node import Axis, Node
from choicelang.compiler.graph.outline import Outline, Precedents
from choicelang.compiler.passes.second_order import SecondOrder, second_order
from choicelang.compiler.passes.second_order.preparation import prepared, reads_data
from choicelang.runtime.execution.kernel import Kernel
from choicelang.runtime.execution.tape_player import TapeTables

LONGEST_KEPT = 2**13  # slots and entries on the tape of a plan that is kept


class HessianPlan(NamedTuple):
    derivatives: SecondOrder
    kernel: Kernel
    tables: TapeTables


_plans = Precedents[HessianPlan]()


def hessian_plan(
    root: Node, classes: Axis | None, panel: Panel, threads: int | None, first_own: int | None, held: tuple[int, ...]
) -> HessianPlan:
    """Plan the derivatives of a log integrand, or give these data to the plan of an earlier one with its outline."""
    ready = prepared(root, panel) if reads_data(root) else None  # the only step that can look at people's data
    outline = Outline(ready or root)
    options = classes and (classes.size, classes in outline.axes), panel.n_persons, panel.n_tasks, first_own, held
    if precedent := _plans.find(outline, options):
        earlier, plan = precedent
        carried = earlier.carried_over(plan.kernel.signature.data.values(), outline)
        return plan._replace(kernel=plan.kernel.rebound(carried.get, panel))
    derivatives = second_order(ready or prepared(root, panel), classes, panel, first_own, held)
    kernel = Kernel([*derivatives.terms, *derivatives.sources], panel, threads=threads, regroup=False, reuse=True)
    plan = HessianPlan(derivatives, kernel, TapeTables(derivatives))
    if len(derivatives.entries.rows) + derivatives.tape.size <= LONGEST_KEPT:
        _plans.keep(outline, options, plan)
    return plan
