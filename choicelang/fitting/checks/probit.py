"""What choices cannot tell about the covariance of a probit's errors."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.algebra import both
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.graph.node import TASK
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.registry import entry_name
from choicelang.compiler.models.parameters import Parameter
from choicelang.dsl.diagnostics import Diagnostic
from choicelang.fitting.checks.flat_parameters import FlatParameters


def never_compared(group: FlatParameters) -> Diagnostic | None:
    """The covariance of two alternatives that no task offers together."""
    for block, members in _covariances(group):
        labels, together = block.alternatives.labels, _offered_together(block)
        for first, second in np.argwhere(np.triu(~together, 1)).tolist():
            pair = labels[first], labels[second]
            own = entry_name(f"{block.name}.corr", pair) if first else entry_name(f"{block.name}.sd", pair[1:])
            if own not in members and (first, second) != (0, 1):  # whose difference sets the scale of all the rest
                continue
            if absent := [labels[at] for at in (first, second) if not together[at, at]]:
                cause, fix = f"no task offers `{absent[0]}`", "remove it from the alternatives"
            else:
                cause = f"no task offers `{pair[0]}` and `{pair[1]}` together, so nothing shows how their errors differ"
                fix = f"write `param {own} fixed`"
                if not first:
                    fix = "begin `alternatives` with one that is offered beside each of the others"
            culprit = members.get(own) or next(iter(members.values()))
            return Diagnostic("not-identified", culprit.span, f"{group.headline}: {cause}", fix)
    return None


def flat_covariance(group: FlatParameters) -> Diagnostic | None:
    """A covariance that trades off against coefficients, as it does against constants alone."""
    for block, members in _covariances(group):
        message = f"{group.headline}: the choices do not show this much of the covariance of the errors"
        fix = f"add attributes that differ between alternatives, or `param {block.name}.sd, {block.name}.corr fixed`"
        return Diagnostic("not-identified", next(iter(members.values())).span, message, fix)
    return None


def _covariances(group: FlatParameters) -> Iterator[tuple[Block, dict[str, Parameter]]]:
    """Each probit that has parameters of its covariance in the group, with those by name."""
    for block in group.program.blocks:
        own = {*block.covariance.spreads, *block.covariance.correlations} if block.covariance else set()
        if members := {item.name: item for item in group.items.values() if item.name in own}:
            yield block, members


def _offered_together(block: Block) -> np.ndarray:
    """For each pair of alternatives, whether some task offers both."""
    panel, alternatives = block.expressions.data.panel, block.alternatives
    axes = (TASK, alternatives.axis)
    tasks, slots = np.nonzero(evaluate(both(block.asked, block.situation().available), panel, axes) == 1)
    offered = np.zeros((panel.n_tasks, len(alternatives.labels)), bool)
    offered[tasks, evaluate(alternatives.index, panel, axes)[tasks, slots].astype(int)] = True
    return np.asarray(offered.T @ offered)
