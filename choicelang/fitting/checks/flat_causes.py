"""Putting a flat direction into words. These rules decide nothing: the first that fits says why, and how to mend it."""

from dataclasses import replace

from choicelang.compiler.lowering.registry import ParameterFamily
from choicelang.compiler.models.parameters import Role
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import Diagnostic, listed, warning
from choicelang.dsl.quoting import quoted_label, quoted_name
from choicelang.fitting.checks.amounts import flat_in_amounts
from choicelang.fitting.checks.flat_parameters import FlatParameters
from choicelang.fitting.checks.null_space import FlatDirection
from choicelang.fitting.checks.probit import flat_covariance, never_compared
from choicelang.fitting.checks.usage import first_use

MOST_REPORTED = 10


def _no_slope(group: FlatParameters) -> Diagnostic | None:
    """A parameter that appears only in a comparison."""
    program, at = group.program, group.flat.members[0]
    if not group.alone or at in program.registry.used(program.loglik, program.data.panel, lambda node: node.active):
        return None
    if at not in program.registry.used(program.loglik, program.data.panel):
        return None
    message = f"{group.headline}: a parameter that appears only in a comparison gives the likelihood steps and no slope"
    fix = "smooth the step, as in `logistic((x - limit) / width)`, or mark it `fixed` and try several values"
    return Diagnostic("no-slope", first_use(program, at), message, fix)


def _nest(group: FlatParameters) -> Diagnostic | None:
    """The lambda of a nest that offers no choice, or that holds every alternative."""
    for choice in group.model.choices:
        for nest in (line for line in choice.body if isinstance(line, syntax.NestLine)):
            name = nest.head.function.text
            if not group.within(name, nest.head):
                continue
            if len(nest.members) == 1 and group.alone:
                message = f"{group.headline}: the nest `{name}` has one member, so there is no choice within it"
                return Diagnostic("one-member-nest", nest.span, message, "remove the nest, or give it more members")
            if group.alone:
                message = f"{group.headline}: no task offers two members of the nest `{name}` together"
                return Diagnostic("one-member-nest", nest.span, message, "remove the nest, or check `available`")
            if not group.flat.linear:
                message = f"{group.headline}: the lambda of the nest `{name}` only rescales the utilities"
                fix = f"leave some alternative outside the nest, remove it, or write `nest {name}(lambda = 1)`"
                return Diagnostic("free-scale", nest.span, message, fix)
    return None


def _membership(group: FlatParameters) -> Diagnostic | None:
    """Membership parameters with no base class."""
    if not (formula := group.model.formulas.get("membership")) or len(group.within("", formula)) < len(group.items):
        return None
    if not group.flat.linear or not group.moves(group.program.expressions.node(formula)):
        return None
    message = f"{group.headline}: only differences between classes matter to `membership`, and no class is the base"
    family = group.families[group.flat.members[-1]].pattern
    fix = f"declare `{family.name}` with `per class base {quoted_label(group.model.classes[-1])}`"
    return Diagnostic("no-base-class", family.span, message, fix)


def _alone(group: FlatParameters) -> Diagnostic | None:
    """A parameter that is flat on its own: its term cancels, or is zero."""
    if not group.alone:
        return None
    span = first_use(group.program, group.flat.members[0])
    if group.shifts_utilities:
        message = f"{group.headline}: the term is the same for every alternative in a task, and cancels in differences"
        fix = "put the term in only some of the utilities, or multiply it by something that differs between them"
        if group.last.role is Role.COEFFICIENT and group.last.name in group.model.declared:
            base = quoted_label(group.program.blocks[0].alternatives.labels[0])
            fix += f", or declare `{group.last.name}` with `per alternative base {base}`"
        return Diagnostic("cancels", span, message, fix)
    if group.last.name.startswith("membership["):
        message = f"{group.headline}: the classes are alike, so nothing tells who is in which"
        return Diagnostic("alike-classes", span, message, "declare some parameters with `per class`")
    message = f"{group.headline}: nothing in the sample depends on {'it' if len(group.items) == 1 else 'them'}"
    names = ", ".join(item.name for item in group.items.values())
    fix = f"look for a term that is zero in every row, or write `param {names} = 0 fixed`"
    return Diagnostic("no-effect", span, message, fix)


def _latent(group: FlatParameters) -> Diagnostic | None:
    """A latent variable with no scale or no origin."""
    for name, variable in group.model.randoms.items():
        own = group.within(name, variable.distribution)
        if group.flat.integrated or variable.keyword != "latent" or not 0 < len(own) < len(group.items):
            continue
        if any(group.items[at].role is Role.SPREAD for at in own) or _stretches(group, variable):
            message = (
                f"{group.headline}: the latent variable `{name}` has no scale, so its spread and loadings trade off"
            )
            fix = f"write `sd = 1` for `{name}`, or fix one loading at 1"
            return Diagnostic("latent-scale", group.model.declared[name].span, message, fix)
        if not group.flat.linear or group.shifts_utilities:
            message = f"{group.headline}: the latent variable `{name}` has no origin, so constants can offset its mean"
            fix = f"write `mean = 0` for `{name}`, or leave the constant out of its mean"
            return Diagnostic("latent-origin", group.model.declared[name].span, message, fix)
    return None


def _stretches(group: FlatParameters, variable: syntax.Random) -> bool:
    """Whether the group holds a parameter of the spread that is written for a variable."""
    arguments = enumerate(variable.distribution.arguments)
    return bool(group.within("", *(a for at, a in arguments if (a.name.text != "mean" if a.name else at == 1))))


def _thresholds(group: FlatParameters) -> Diagnostic | None:
    """A constant beside the thresholds of an ordered answer."""
    others = [at for at, item in group.items.items() if item.role is not Role.THRESHOLD]
    if not group.flat.linear or not 0 < len(others) < len(group.items):
        return None
    names = listed(group.items[at].name for at in others)
    message = f"{group.headline}: the thresholds already act as a constant, so shifting them undoes {names}"
    if found := group.whole(lambda index: True):
        return Diagnostic("constant-beside-thresholds", found[0].pattern.span, message, _base(*found))
    fix = f"remove `{group.items[others[-1]].name}`, or fix one threshold"
    return Diagnostic("constant-beside-thresholds", first_use(group.program, others[-1]), message, fix)


def _every_alternative(group: FlatParameters) -> Diagnostic | None:
    """A parameter for every alternative, with no base."""
    if not group.shifts_utilities or not group.flat.linear:
        return None
    message = f"{group.headline}: together they add the same amount to every utility, and only differences matter"
    if found := group.whole(lambda index: index == "alternative"):
        return Diagnostic("every-alternative", found[0].pattern.span, message, _base(*found))
    fix = f"remove one of them, such as `{group.last.name}`, or fix it at 0"
    return Diagnostic("every-alternative", first_use(group.program, group.flat.members[-1]), message, fix)


def _every_level(group: FlatParameters) -> Diagnostic | None:
    """A dummy for every level of a column, with no base."""
    if not group.flat.linear or not (found := group.whole(lambda index: index not in ("alternative", "class"))):
        return None
    message = f"{group.headline}: every level of `{found[1]}` has a parameter, and together they act as a constant"
    return Diagnostic("every-level", found[0].pattern.span, message, _base(*found))


def _base(family: ParameterFamily, index: str, label: str) -> str:
    return f"declare `{family.pattern.name}` with `per {quoted_name(index)} base {quoted_label(label)}`"


def _components(group: FlatParameters) -> Diagnostic | None:
    """Random terms of which only the total variance shows."""
    if not group.flat.integrated and any(i.role not in (Role.SPREAD, Role.CORRELATION) for i in group.items.values()):
        return None
    message = f"{group.headline}: the answers show only a combined variance, not how it divides among the random terms"
    culprit = group.items[group.flat.members[0]]
    fix = f"add a measure of the latent variable, or fix one parameter, such as `{culprit.name}`"
    if spreads := [item for item in group.items.values() if item.role is Role.SPREAD]:
        culprit, fix = spreads[-1], f"remove a random term, or hold it with `param {spreads[-1].name} = 0 fixed`"
    return Diagnostic("too-many-components", culprit.span, message, fix)


def _scale(group: FlatParameters) -> Diagnostic | None:
    """A scale that is estimated beside all that it multiplies, or another nonlinear trade-off."""
    if group.flat.linear:
        return None
    positive = group.program.positive
    used = {at for node in positive for at in group.program.registry.used(node, group.program.data.panel)}
    if not (scales := [at for at in group.items if at in used]):
        if of_errors := flat_covariance(group):
            return of_errors
        first = group.items[group.flat.members[0]]
        message = f"{group.headline}: the likelihood depends only on a combination of them, such as their product"
        return Diagnostic("not-identified", first.span, message, f"remove or fix one of them, such as `{first.name}`")
    scale = group.items[scales[0]]
    message = f"{group.headline}: `{scale.name}` sets the scale, and any change in it is undone by rescaling the others"
    fix = f"hold it, as in `param {scale.name} = {scale.value:g} fixed`, or fix one coefficient"
    return Diagnostic("free-scale", first_use(group.program, scales[0]), message, fix)


def _collinear(group: FlatParameters) -> Diagnostic:
    """Any other linear dependence."""
    message = f"{group.headline}: their terms are collinear, so a change in one is undone by the others"
    fix = f"remove one of them, such as `{group.last.name}`"
    return Diagnostic("collinear", first_use(group.program, group.flat.members[-1]), message, fix)


RULES = (
    _no_slope,
    flat_in_amounts,
    never_compared,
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


def explain(flat: FlatDirection) -> Diagnostic:
    """The message for one flat direction, from the first rule that recognises it."""
    group = FlatParameters(flat)
    if flat.evidence == "weak":
        message = f"{group.names} are only weakly identified: their effects on the likelihood are almost collinear"
        fix = "remove one of them, or centre their columns"
        return warning("weakly-identified", first_use(group.program, flat.members[-1]), message, fix)
    if flat.evidence == "few records":
        message = f"too few distinct people or tasks bear on {group.names} to tell whether they are identified"
        return warning("too-few-records", group.last.span, message, "estimate fewer parameters, or add data")
    return next(filter(None, (rule(group) for rule in RULES)), None) or _collinear(group)


def explain_all(flats: list[FlatDirection]) -> list[Diagnostic]:
    """Word the flat directions, with one message for each cause at each place."""
    merged: dict[object, FlatDirection] = {}
    for flat in flats:
        # A task with counts or shares holds many choices, so few tasks can be enough. The fit's Hessian will tell.
        if flat.evidence == "few records" and any(one.tally for one in flat.matrix.subsample.program.model.choices):
            continue
        key = flat.matrix.subsample.program.parameters.items[flat.members[0]].span if flat.alone else flat.members
        earlier = merged.get(key)
        merged[key] = replace(flat, members=earlier.members + flat.members) if earlier else flat
    found: dict[object, Diagnostic] = {}
    for diagnostic in map(explain, list(merged.values())[:MOST_REPORTED]):
        found.setdefault(diagnostic.code == "too-few-records" or (diagnostic.code, diagnostic.span), diagnostic)
    return list(found.values())
