"""The quantities in a model that differ from person to person for reasons that the data do not show."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from choicelang.analysis.evaluator.tastes import normals_in
from choicelang.compiler.graph.node import DRAW, PERSON, TASK, Node, constant
from choicelang.compiler.lowering.expressions import PLAIN, Context
from choicelang.compiler.lowering.family_levels import each_level
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.registry import entry_name
from choicelang.compiler.models.arguments import bind
from choicelang.compiler.models.distributions import DISTRIBUTIONS
from choicelang.compiler.models.parameters import Role
from choicelang.dsl import syntax
from choicelang.dsl.definitions import names_in
from choicelang.dsl.diagnostics import ChoiceError


def random_coefficients(program: Program) -> dict[str, Node]:
    """Random and latent variables, and each `let` that is made from them and has one value for a person."""
    found = {}
    for name in (*program.model.randoms, *program.model.lets):
        for label, node in _versions(program, name):
            own = {PERSON, DRAW, program.classes, program.variables.task.axis}
            if {*node.axes} <= own | ({TASK} if name in program.model.randoms else set()) and normals_in(program, node):
                found[label] = node
    return found


def class_coefficients(program: Program) -> dict[str, Node]:
    """The parameters that differ by class, other than those of membership and of random variables."""
    registry, found = program.registry, dict[str, Node]()
    for name, family in registry.families.items():
        entries = family.entries.values()
        if all(entry.in_class is None or entry.role is Role.MEMBERSHIP or entry.fixed for entry in entries):
            continue
        if name.rpartition(".")[0] not in program.model.randoms:
            for stem in dict.fromkeys(entry.stem for entry in entries if not entry.fixed):
                found[stem] = registry.by_class([entry for entry in entries if entry.stem == stem])
    return found


def arguments_of(variable: syntax.Random) -> list[tuple[str, syntax.Expression | None]]:
    """The names of a variable's location and spread, each with what was given for it."""
    slots = DISTRIBUTIONS[variable.distribution.function.text].slots
    given = bind(variable.distribution, slots)
    return [(slot.name, given.get(slot.name)) for slot in slots]


def _versions(program: Program, name: str) -> Iterator[tuple[str, Node]]:
    """A name's one value, or that for each level or alternative. A list, or a `let` that cannot be read, has none."""
    reference = syntax.Name(program.model.declared[name].span, name)
    if any(used.text in program.expressions.random_families for used in names_in(program.model, [reference])):
        for labels, context in each_level(program.expressions, reference):
            with suppress(ChoiceError):
                yield entry_name(name, labels), program.expressions.node(reference, context)
        return
    with suppress(ChoiceError):
        yield name, program.expressions.node(reference, PLAIN)
        return
    for block in program.blocks if name in program.model.randoms else ():
        for at, label in enumerate(block.alternatives.labels):
            only = replace(block.alternatives, index=constant(at), positional=False)
            with suppress(ChoiceError):
                yield entry_name(name, [label]), program.expressions.node(reference, Context(only, (at,)))
