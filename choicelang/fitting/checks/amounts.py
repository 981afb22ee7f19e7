"""What amounts cannot tell: how a good that nobody consumes satiates, the scale beside `alpha`, or two curvatures."""

from collections.abc import Iterator

import numpy as np

from choicelang.compiler.lowering.amount_parameters import parameters_of
from choicelang.compiler.lowering.amounts import AmountBlock
from choicelang.compiler.lowering.program import Program
from choicelang.dsl.diagnostics import Diagnostic, listed, warning
from choicelang.fitting.checks.description import tallies
from choicelang.fitting.checks.flat_parameters import FlatParameters
from choicelang.fitting.checks.usage import family_of, first_use


def flat_in_amounts(group: FlatParameters) -> Diagnostic | None:
    """Word a flat direction that runs through the arguments of `mdcev`."""
    for block in group.program.amount_blocks:
        gammas, alphas, sigmas = (_members_in(group, block, name) for name in ("gamma", "alpha", "sigma"))
        if group.alone and (gammas or alphas) and (labels := _unconsumed(block)):
            message = f"{group.headline}: nobody consumes {listed(labels)}, so nothing shows how fast people tire of it"
            fix = "remove it from the alternatives, merge it with another, or give it no parameter of its own"
            return Diagnostic("never-chosen", first_use(group.program, (gammas or alphas)[0]), message, fix)
        if alphas and sigmas and not group.flat.linear:
            message = (
                f"{group.headline}: multiplying `sigma`, every 1 - `alpha` and the utilities by one number changes no "
                "amount, unless prices vary in a way that the utilities cannot copy"
            )
            fix = (
                f"hold `{group.items[sigmas[0]].name}` at 1, or hold an `alpha`, or give `mdcev` a `price` that varies"
            )
            return Diagnostic("free-scale", first_use(group.program, sigmas[0]), message, fix)
    return None


def _members_in(group: FlatParameters, block: AmountBlock, name: str) -> list[int]:
    """The flat parameters that one of the rule's arguments reads."""
    read = group.program.registry.used(block.situation().arguments[name], group.program.data.panel)
    return [at for at in group.items if at in read]


def _unconsumed(block: AmountBlock) -> list[str]:
    return [block.alternatives.labels[at] for at in np.flatnonzero(tallies(block)[0] == 0)]


def two_curvatures(program: Program) -> Iterator[Diagnostic]:
    """Warn where goods have both a `gamma` and an `alpha` of their own, which can all but replace each other."""
    for block in program.amount_blocks:
        gammas, alphas = (_free_by_good(program, block, name) for name in ("gamma", "alpha"))
        if shared := [label for label in alphas if label in gammas]:
            message = f"both the `gamma` and the `alpha` of {listed(shared)} are estimated, but they bend utility alike"
            fix = "unless the sample is very large, hold `alpha` at 0 or `gamma` at 1, or give all goods one `alpha`"
            yield warning("weakly-identified", first_use(program, alphas[shared[0]]), message, fix)


def _free_by_good(program: Program, block: AmountBlock, name: str) -> dict[str, int]:
    """The free parameters of an argument that are `per alternative`, by their goods."""
    found = {}
    for at in parameters_of(block, name):
        family, item = family_of(program, at), program.parameters.items[at]
        key = next(key for key, entry in family.entries.items() if entry.name == item.name)
        for index, place in zip(family.indexes, key, strict=True):
            if index.name == "alternative" and not item.fixed:
                found[index.labels[place]] = at
    return found
