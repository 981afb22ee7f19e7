"""Where a model uses its names, and which it never uses."""

from collections.abc import Iterator
from itertools import chain, count

from choicelang.compiler.graph.algebra import both
from choicelang.compiler.graph.node import ONE, Node
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.registry import ParameterFamily
from choicelang.dsl import syntax
from choicelang.dsl.definitions import likelihood_parts, meanings, names_in, reached
from choicelang.dsl.diagnostics import Diagnostic, Span
from choicelang.dsl.includes import saved_logsums
from choicelang.dsl.model import CLASS, CheckedModel


def argument(call: syntax.Call, name: str, position: int) -> syntax.Expression | None:
    """The argument that a call gives by this name, or else at this position."""
    found = (a for at, a in enumerate(call.arguments) if (a.name.text == name if a.name else at == position))
    return next((given.value for given in found), None)


def is_estimated(program: Program, part: syntax.Syntax) -> bool:
    """Whether an expression holds a parameter, a random variable, a spline or a log-sum."""
    model, families = program.model, program.registry.families
    return any(
        isinstance(node, syntax.Call)
        and node.function.text in ("spline", "logsum")
        and node not in saved_logsums(node)
        or isinstance(node, syntax.Name)
        and bool(node.labels or meanings(node.text, families) or meanings(node.text, model.randoms))
        for node in reached(model, [part])
    )


def is_data(program: Program, part: syntax.Syntax) -> bool:
    """Whether an expression varies with the data or the alternative, and with nothing estimated."""
    names = (name.text for name in names_in(program.model, [part]) if name.text != CLASS)
    varies = any(name not in program.model.lets or program.data.has(name) for name in names)
    return varies and not is_estimated(program, part)


def unused_name(program: Program, wish: str) -> str:
    """A name that a fix can declare: `wish`, with a number if the model or the data have it already."""
    taken = {*program.model.declared, *program.data.names}
    return next(name for name in chain([wish], (f"{wish}{number}" for number in count(2))) if name not in taken)


def first_answer(model: CheckedModel) -> Span:
    """Where a message about the model as a whole points."""
    return (model.choices[0].columns[0] if model.choices else model.answers[0].name).span


def likelihood_terms(program: Program) -> Iterator[tuple[Node, Node]]:
    """The utilities, the answers' log-probabilities and the membership, each with the mask of where it counts."""
    for block in program.blocks:
        yield block.situation().utility, both(block.asked, block.situation().available)
    for answer in program.answers:
        yield answer.log_probability()
    if program.classes:
        yield program.log_membership(), ONE


def family_of(program: Program, at: int) -> ParameterFamily:
    """The declaration that parameter number `at` belongs to."""
    item = program.parameters.items[at]
    return next(
        f for f in program.registry.families.values() if any(entry.name == item.name for entry in f.entries.values())
    )


def first_use(program: Program, at: int) -> Span:
    """Where the likelihood first names a parameter, or else where it is declared."""
    family, model = family_of(program, at).pattern, program.model
    uses = (name.span for name in names_in(model, likelihood_parts(model)) if meanings(name.text, [family.name]))
    return next(uses, family.span)


def unused(program: Program) -> tuple[list[Diagnostic], set[int]]:
    """The errors for what is declared but is not in the likelihood, and the parameters that this leaves idle."""
    model, registry = program.model, program.registry
    variables = model.randoms | model.thresholds
    named = {found for name in names_in(model, likelihood_parts(model)) for found in meanings(name.text, variables)}
    spare = [name for name in variables if name not in named]
    found = [_unused_variable(model, name) for name in spare]
    used, idle = set(registry.used(program.loglik, program.data.panel)), set[int]()
    excused = {name.text for name in names_in(model, [variables[name].distribution for name in spare])}
    for name, family in registry.families.items():
        numbers = {registry.numbers[entry.name] for entry in family.entries.values() if not entry.fixed}
        pair = [word.partition("[")[0] for word in name.removeprefix("corr[").removesuffix("]").split(",")]
        of_spare = name.rpartition(".")[0] in spare or name.startswith("corr[") and any(word in spare for word in pair)
        if of_spare or numbers and used.isdisjoint(registry.numbers[entry.name] for entry in family.entries.values()):
            if of_spare or name in excused:
                idle |= numbers
            elif name in model.declared:
                idle |= numbers
                message = f"`{name}` is declared, but no utility, answer or membership uses it"
                fix = "use it, remove it, or mark it `fixed` if it is a constant"
                found.append(Diagnostic("unused-parameter", family.pattern.span, message, fix))
    return found, idle


def _unused_variable(model: CheckedModel, name: str) -> Diagnostic:
    message = f"`{name}` is declared, but no utility, answer or membership uses it"
    return Diagnostic("unused-variable", model.declared[name].span, message, "use it, or remove it")
