"""`prior` statements, and the priors of `correlate` lines, as numbers."""

import math
from collections.abc import Sequence

from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.program import Program
from choicelang.compiler.lowering.random_families import correlated_members
from choicelang.compiler.models.arguments import bind, find
from choicelang.compiler.models.distributions import DISTRIBUTIONS
from choicelang.compiler.models.parameters import Parameter, Role
from choicelang.compiler.models.priors import MATRIX_PRIORS, PRIORS, Prior
from choicelang.dsl import syntax
from choicelang.dsl.arguments import bind_names
from choicelang.dsl.diagnostics import Span, did_you_mean, error
from choicelang.frozen import frozen


@frozen
class MatrixPrior:
    """The prior of one `correlate`. An inverse Wishart also covers the `spreads`, which are parameters' numbers."""

    prior: Prior
    spreads: tuple[int, ...] = ()


@frozen
class Priors:
    """Priors by the parameters' numbers, and by the position of each `correlate`."""

    parameters: dict[int, Prior]
    matrices: dict[int, MatrixPrior]


def written_priors(program: Program) -> Priors:
    """The priors that the model states. One for an entry, such as `asc[car]`, replaces that for the whole name."""
    matrices = {
        at: _matrix_prior(program, members, group.prior)
        for at, (group, members) in enumerate(correlated_members(program.expressions).items())
        if group.prior
    }
    covered = {at for matrix in matrices.values() for at in matrix.spreads}
    items, found = program.parameters.items, {}
    pairs = [(name, statement) for statement in program.model.priors for name in statement.names]
    for name, statement in sorted(pairs, key=lambda pair: len(pair[0].labels)):
        prior = _parameter_prior(program.expressions, statement.distribution)
        for at in _named(program, name):
            if at in covered:
                message = f"`{items[at].name}` already has a prior, from `inverse_wishart`"
                raise error("bad-prior", name.span, message, "remove this one, or write `~ lkj(1)` after `correlate`")
            _require_overlap(items[at], prior, statement)
            found[at] = prior
    return Priors(found, matrices)


def _named(program: Program, name: syntax.Name) -> list[int]:
    """The free parameters that a name under `prior` stands for."""
    numbers, items = program.registry.named(name), program.parameters.items
    if not numbers:
        own = [stem for stem in program.registry.families if stem.startswith(f"{name.text}.")]
        fix = f"name one of its parameters, such as `{own[0]}`" if own else "declare it with `param`"
        fix = fix if own else did_you_mean(name.text, program.registry.families, fix)
        raise error("bad-prior", name.span, f"`{name.span.text}` is not a parameter", fix)
    if items[numbers[0]].role is Role.CORRELATION:
        fix = "give the whole matrix one, as in `correlate a, b ~ lkj(2)`"
        raise error("bad-prior", name.span, "a single correlation cannot have a prior", fix)
    return [at for at in numbers if not items[at].fixed]


def _require_overlap(item: Parameter, prior: Prior, statement: syntax.PriorStatement) -> None:
    low = max(item.low, 0.0) if item.role in (Role.SPREAD, Role.SCALE) and item.value >= 0 else item.low
    if max(low, prior.support[0]) >= min(item.high, prior.support[1]):
        message = f"{prior} allows no value of `{item.name}`, which lies between {low:g} and {item.high:g}"
        raise error("bad-prior", statement.distribution.span, message)


def _parameter_prior(expressions: Expressions, call: syntax.Call) -> Prior:
    family = find(call.function, PRIORS, "prior")
    return Prior(call.function.text, _numbers(expressions, call, family.arguments, family.positive))


def _matrix_prior(program: Program, members: list[str], call: syntax.Call) -> MatrixPrior:
    names = find(call.function, MATRIX_PRIORS, "prior for correlations")
    prior = Prior(call.function.text, _numbers(program.expressions, call, names, names))
    if prior.family == "lkj":
        return MatrixPrior(prior)
    if prior.arguments[0] <= len(members) - 1:
        message = f"for {len(members)} variables, `freedom` must be above {len(members) - 1}"
        raise error("bad-prior", call.span, message)
    spreads = tuple(_spread(program, member, call.span) for member in members)
    if len(set(spreads)) < len(spreads):
        raise error("bad-prior", call.span, "`inverse_wishart` needs a spread for each variable", "use `lkj(1)`")
    return MatrixPrior(prior, spreads)


def _spread(program: Program, member: str, span: Span) -> int:
    """The number of the one free parameter that is a variable's spread."""
    name, bracket, levels = member.partition("[")
    call = program.model.randoms[name].distribution
    slots = DISTRIBUTIONS[call.function.text].slots
    given = bind(call, slots).get(slots[1].name)
    own = program.registry.numbers.get(f"{name}.{slots[1].name}{bracket}{levels}")
    numbers = program.registry.named(given) if given else [] if own is None else [own]
    if len(numbers) != 1 or program.parameters.items[numbers[0]].fixed:
        message = f"`inverse_wishart` needs the spread of `{member}` to be one free parameter"
        raise error("bad-prior", span, message, "use `lkj(1)`, which leaves the spreads their own priors")
    return numbers[0]


def _numbers(
    expressions: Expressions, call: syntax.Call, names: Sequence[str], positive: Sequence[str]
) -> tuple[float, ...]:
    given = bind_names(call, names, names)
    numbers = {name: expressions.number(given[name]) for name in names}
    for name, number in numbers.items():
        if not math.isfinite(number) or (name in positive and number <= 0):
            message = f"`{name}` must be a finite number{' above zero' * (name in positive)}"
            raise error("bad-prior", given[name].span, message)
    return tuple(numbers.values())
