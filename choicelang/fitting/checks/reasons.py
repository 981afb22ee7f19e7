"""Putting a flat direction into words. These rules decide nothing: the first that fits says why, and how to mend it."""

from dataclasses import replace

from choicelang.compiler.lowering.registry import Family
from choicelang.compiler.models.parameters import Role
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, listed, warning
from choicelang.fitting.checks.case import Case
from choicelang.fitting.checks.flatness import Flat
from choicelang.fitting.checks.usage import first_use

MOST_REPORTED = 10


def _no_slope(case: Case) -> Diagnostic | None:
    program, at = case.program, case.flat.members[0]
    if not case.alone or at in program.registry.used(program.loglik, program.data.panel, lambda node: node.active):
        return None
    if at not in program.registry.used(program.loglik, program.data.panel):
        return None
    message = f"{case.verdict}: a parameter that appears only in a comparison gives the likelihood steps and no slope"
    fix = "smooth the step, as in `logistic((x - limit) / width)`, or mark it `fixed` and try several values"
    return Diagnostic("no-slope", first_use(program, at), message, fix)


def _nest(case: Case) -> Diagnostic | None:
    for choice in case.model.choices:
        for nest in (line for line in choice.body if isinstance(line, syntax.Nest)):
            name = nest.head.function.text
            if not case.within(name, nest.head):
                continue
            if len(nest.members) == 1 and case.alone:
                message = f"{case.verdict}: the nest `{name}` has one member, so there is no choice within it"
                return Diagnostic("one-member-nest", nest.span, message, "remove the nest, or give it more members")
            if case.alone:
                message = f"{case.verdict}: no task offers two members of the nest `{name}` together"
                return Diagnostic("one-member-nest", nest.span, message, "remove the nest, or check `available`")
            if not case.flat.straight:
                message = f"{case.verdict}: the lambda of the nest `{name}` only rescales the utilities"
                fix = f"leave some alternative outside the nest, remove it, or write `nest {name}(lambda = 1)`"
                return Diagnostic("free-scale", nest.span, message, fix)
    return None


def _membership(case: Case) -> Diagnostic | None:
    if not (formula := case.model.formulas.get("membership")) or len(case.within("", formula)) < len(case.items):
        return None
    if not case.flat.straight or not case.moves(case.program.expressions.node(formula)):
        return None
    message = f"{case.verdict}: only differences between classes matter to `membership`, and no class is the base"
    family = case.families[case.flat.members[-1]].pattern
    fix = f"declare `{family.name}` with `per class base {case.model.classes[-1]}`"
    return Diagnostic("no-base-class", family.span, message, fix)


def _alone(case: Case) -> Diagnostic | None:
    if not case.alone:
        return None
    span = first_use(case.program, case.flat.members[0])
    if case.shifts_utilities:
        message = f"{case.verdict}: the term is the same for every alternative in a task, and cancels in differences"
        fix = "put the term in only some of the utilities, or multiply it by something that differs between them"
        if case.last.role is Role.COEFFICIENT and case.last.name in case.model.declared:
            fix += f", or declare `{case.last.name}` with `per alternative base LABEL`"
        return Diagnostic("cancels", span, message, fix)
    if case.last.name.startswith("membership["):
        message = f"{case.verdict}: the classes are alike, so nothing tells who is in which"
        return Diagnostic("alike-classes", span, message, "declare some parameters with `per class`")
    message = f"{case.verdict}: nothing in the sample depends on {'it' if len(case.items) == 1 else 'them'}"
    fix = f"look for a term that is zero in every row, or hold it with `param {case.last.name} = 0 fixed`"
    return Diagnostic("no-effect", span, message, fix)


def _latent(case: Case) -> Diagnostic | None:
    for name, variable in case.model.randoms.items():
        own = case.within(name, variable.distribution)
        if case.flat.integrated or variable.keyword != "latent" or not 0 < len(own) < len(case.items):
            continue
        if any(case.items[at].role is Role.SPREAD for at in own) or _stretches(case, variable):
            message = f"{case.verdict}: the latent variable `{name}` has no scale, so its spread and loadings trade off"
            fix = f"write `sd = 1` for `{name}`, or fix one loading at 1"
            return Diagnostic("latent-scale", case.model.declared[name].span, message, fix)
        if not case.flat.straight or case.shifts_utilities:
            message = f"{case.verdict}: the latent variable `{name}` has no origin, so constants can offset its mean"
            fix = f"write `mean = 0` for `{name}`, or leave the constant out of its mean"
            return Diagnostic("latent-origin", case.model.declared[name].span, message, fix)
    return None


def _stretches(case: Case, variable: syntax.Random) -> bool:
    arguments = enumerate(variable.distribution.arguments)
    return bool(case.within("", *(a for at, a in arguments if (a.name.text != "mean" if a.name else at == 1))))


def _thresholds(case: Case) -> Diagnostic | None:
    others = [at for at, item in case.items.items() if item.role is not Role.THRESHOLD]
    if not case.flat.straight or not 0 < len(others) < len(case.items):
        return None
    names = listed(case.items[at].name for at in others)
    message = f"{case.verdict}: the thresholds already act as a constant, so shifting them undoes {names}"
    if found := case.whole(lambda index: True):
        return Diagnostic("constant-beside-thresholds", found[0].pattern.span, message, _base(*found))
    fix = f"remove `{case.items[others[-1]].name}`, or fix one threshold"
    return Diagnostic("constant-beside-thresholds", first_use(case.program, others[-1]), message, fix)


def _every_alternative(case: Case) -> Diagnostic | None:
    if not case.shifts_utilities or not case.flat.straight:
        return None
    message = f"{case.verdict}: together they add the same amount to every utility, and only differences matter"
    if found := case.whole(lambda index: index == "alternative"):
        return Diagnostic("every-alternative", found[0].pattern.span, message, _base(*found))
    fix = f"remove one of them, such as `{case.last.name}`, or fix it at 0"
    return Diagnostic("every-alternative", first_use(case.program, case.flat.members[-1]), message, fix)


def _every_level(case: Case) -> Diagnostic | None:
    if not case.flat.straight or not (found := case.whole(lambda index: index not in ("alternative", "class"))):
        return None
    message = f"{case.verdict}: every level of `{found[1]}` has a parameter, and together they act as a constant"
    return Diagnostic("every-level", found[0].pattern.span, message, _base(*found))


def _base(family: Family, index: str, label: str) -> str:
    label = label if label.isidentifier() or label.isdigit() else f'"{label}"'
    return f"declare `{family.pattern.name}` with `per {index} base {label}`"


def _components(case: Case) -> Diagnostic | None:
    if not case.flat.integrated and any(i.role not in (Role.SPREAD, Role.CORRELATION) for i in case.items.values()):
        return None
    message = f"{case.verdict}: the answers show only a combined variance, not how it divides among the random terms"
    culprit = case.items[case.flat.members[0]]
    fix = f"add a measure of the latent variable, or fix one parameter, such as `{culprit.name}`"
    if spreads := [item for item in case.items.values() if item.role is Role.SPREAD]:
        culprit, fix = spreads[-1], f"remove a random term, or hold it with `param {spreads[-1].name} = 0 fixed`"
    return Diagnostic("too-many-components", culprit.span, message, fix)


def _scale(case: Case) -> Diagnostic | None:
    if case.flat.straight:
        return None
    positive = case.program.expressions.positive
    used = {at for node in positive for at in case.program.registry.used(node, case.program.data.panel)}
    if not (scales := [at for at in case.items if at in used]):
        first = case.items[case.flat.members[0]]
        message = f"{case.verdict}: the likelihood depends only on a combination of them, such as their product"
        return Diagnostic("not-identified", first.span, message, f"remove or fix one of them, such as `{first.name}`")
    scale = case.items[scales[0]]
    message = f"{case.verdict}: `{scale.name}` sets the scale, and any change in it is undone by rescaling the others"
    fix = f"hold it, as in `param {scale.name} = {scale.value:g} fixed`, or fix one coefficient"
    return Diagnostic("free-scale", first_use(case.program, scales[0]), message, fix)


def _collinear(case: Case) -> Diagnostic:
    message = f"{case.verdict}: their terms are collinear, so a change in one is undone by the others"
    fix = f"remove one of them, such as `{case.last.name}`"
    return Diagnostic("collinear", first_use(case.program, case.flat.members[-1]), message, fix)


RULES = (
    _no_slope,
    _nest,
    _membership,
    _alone,
    _latent,
    _thresholds,
    _components,
    _every_level,
    _every_alternative,
    _scale,
)


def explain(flat: Flat) -> Diagnostic:
    case = Case(flat)
    if flat.certainty == "weak":
        message = f"{case.names} are only weakly identified: their effects on the likelihood are almost collinear"
        fix = "remove one of them, or centre their columns"
        return warning("weakly-identified", first_use(case.program, flat.members[-1]), message, fix)
    if flat.certainty == "few records":
        message = f"too few distinct people or tasks bear on {case.names} to tell whether they are identified"
        return warning("too-few-records", case.last.span, message, "estimate fewer parameters, or add data")
    return next(filter(None, (rule(case) for rule in RULES)), None) or _collinear(case)


def explain_all(flats: list[Flat]) -> list[Diagnostic]:
    """One message for each cause at each place. The entries of one parameter that are each flat alone share one."""
    merged: dict[object, Flat] = {}
    for flat in flats:
        key = flat.probe.excerpt.program.parameters.items[flat.members[0]].span if flat.alone else flat.members
        earlier = merged.get(key)
        merged[key] = replace(flat, members=earlier.members + flat.members) if earlier else flat
    found: dict[object, Diagnostic] = {}
    for diagnostic in map(explain, list(merged.values())[:MOST_REPORTED]):
        found.setdefault(diagnostic.code == "too-few-records" or (diagnostic.code, diagnostic.span), diagnostic)
    return list(found.values())
