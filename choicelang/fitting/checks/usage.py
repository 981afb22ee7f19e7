"""Where a model uses its names, and which it never uses."""

from collections.abc import Iterable, Iterator

from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.registry import Family
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, Span
from choicelang.dsl.model import ALT, CLASS, CheckedModel, template_pattern


def reached(model: CheckedModel, roots: Iterable[syntax.Syntax]) -> Iterator[syntax.Syntax]:
    """All that is written in `roots`, and in the definitions that they use."""
    bodies: dict[str, syntax.Syntax] = {name: let.value for name, let in (model.lets | model.derived).items()}
    bodies |= {name: variable.distribution for name, variable in (model.randoms | model.thresholds).items()}
    waiting = list(roots)
    for root in waiting:
        for node in syntax.walk(root):
            yield node
            if isinstance(node, syntax.Name):
                waiting += [bodies.pop(name) for name in meanings(node, bodies)]


def meanings(name: syntax.Name, known: Iterable[str]) -> list[str]:
    """Those of the `known` names that a name is, or becomes once its placeholders are filled."""
    if "{" not in name.text or name.text in (ALT, CLASS):
        return [name.text] if name.text in known else []
    return list(filter(template_pattern(name.text).fullmatch, known))


def names_in(model: CheckedModel, roots: Iterable[syntax.Syntax]) -> list[syntax.Name]:
    return [node for node in reached(model, roots) if isinstance(node, syntax.Name)]


def likelihood_parts(model: CheckedModel) -> list[syntax.Syntax]:
    return [*model.choices, *model.answers, *filter(None, [model.formulas.get("membership")])]


def family_of(program: Program, at: int) -> Family:
    item = program.parameters.items[at]
    return next(
        f for f in program.registry.families.values() if any(entry.name == item.name for entry in f.entries.values())
    )


def first_use(program: Program, at: int) -> Span:
    """Where the likelihood first names a parameter, or else where it is declared."""
    family, model = family_of(program, at).pattern, program.model
    uses = (name.span for name in names_in(model, likelihood_parts(model)) if meanings(name, [family.name]))
    return next(uses, family.span)


def unused(program: Program) -> tuple[list[Diagnostic], set[int]]:
    """What is declared but plays no part in the likelihood, and the parameters that are idle because of it."""
    model, registry = program.model, program.registry
    variables = model.randoms | model.thresholds
    named = {found for name in names_in(model, likelihood_parts(model)) for found in meanings(name, variables)}
    spare = [name for name in variables if name not in named]
    found = [_unused_variable(model, name) for name in spare]
    used, idle = set(registry.used(program.loglik, program.data.panel)), set[int]()
    excused = {name.text for name in names_in(model, [variables[name].distribution for name in spare])}
    for name, family in registry.families.items():
        numbers = {registry.numbers[entry.name] for entry in family.entries.values() if not entry.fixed}
        pair = name.removeprefix("corr[").removesuffix("]").split(",")
        of_spare = name.rpartition(".")[0] in spare or any(word in spare for word in pair)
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
