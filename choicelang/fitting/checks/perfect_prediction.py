"""Putting perfect prediction into words, and finding the alternatives that nobody chooses."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.graph.algebra import both, less, where
from choicelang.compiler.graph.interpreter import evaluate
from choicelang.compiler.lowering.choices import Block
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, Span, listed, warning
from choicelang.fitting.checks.description import tallies
from choicelang.fitting.checks.separation import Separation
from choicelang.fitting.checks.usage import first_use

OFTEN = 10  # choices to expect under equal shares, for none to be remarkable
LEAST_LOSS = 1e-7  # of utility along the separating direction: less is rounding


def explain_separation(found: Separation) -> Diagnostic:
    """The error for a separating direction: an alternative that nobody chooses, or perfect prediction."""
    program = found.matrix.subsample.program
    items, one = program.parameters.items, len(found.members) == 1
    names = listed(items[at].name for at in found.members)
    way = ("rises" if found.step.sum() > 0 else "falls") if one else "grow"
    effect = f"the likelihood keeps rising as {names} {way} without limit"
    for block in program.blocks:
        if labels := _unchosen_losers(block, found):
            fix = "remove it from the alternatives, merge it with another, or give it no parameter of its own"
            return Diagnostic(
                "never-chosen", _listing(block, labels[0]), f"nobody chooses {listed(labels)}, so {effect}", fix
            )
    verb = "predicts" if one else "together predict" if found.jointly else "each predict"
    message = f"{names} {verb} some answers perfectly: {effect}"
    message = message.replace(f"as {names}", "as it" if one else "as they")
    fix = "remove the term if it gives the answer away; or merge rare levels, drop those tasks, or bound the parameter"
    return Diagnostic("perfect-prediction", first_use(program, found.members[-1]), message, fix)


def _unchosen_losers(block: Block, found: Separation) -> list[str]:
    """The alternatives that a direction pushes away, if nobody chooses any of them."""
    subsample, theta, situation = found.matrix.subsample, found.matrix.theta, block.situation()
    gap = situation.utility - situation.at(situation.utility, block.picks[0])
    gap = where(both(block.asked, situation.available), gap, 0)
    lost = less(subsample.known(gap, theta + found.step), subsample.known(gap, theta) - LEAST_LOSS)
    index = evaluate(where(lost, subsample.known(block.alternatives.index, theta), np.nan), subsample.panel)
    pushed = np.unique(index[~np.isnan(index)]).astype(int)
    chosen = tallies(block)[0]
    return [] if chosen[pushed].any() else [block.alternatives.labels[at] for at in pushed]


def never_chosen(block: Block) -> Iterator[Diagnostic]:
    """Warn of alternatives that are often on offer but never chosen. Among many zones, that is ordinary."""
    if block.alternatives.axis.large:
        return
    chosen, _, expected = tallies(block)
    labels = [label for at, label in enumerate(block.alternatives.labels) if not chosen[at] and expected[at] >= OFTEN]
    if labels and len(block.picks) == 1:
        message = f"nobody chooses {listed(labels)}, although it is often on offer"
        yield warning("never-chosen", _listing(block, labels[0]), message, "check its code, and its `available`")


def _listing(block: Block, label: str) -> Span:
    items = (item for line in block.statement.body if isinstance(line, syntax.AlternativesLine) for item in line.items)
    return next((item.span for item in items if item.label.text == label), block.statement.columns[0].span)
