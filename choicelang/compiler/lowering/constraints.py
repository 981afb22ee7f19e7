"""Passes that give parameters the bounds, ties and roles that follow from where the model uses them.

Each takes `Parameters` and returns new ones. None reads an answer, so new data give the same as the fit's did.
"""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from choicelang.compiler.graph.node import nodes
from choicelang.compiler.lowering.answers import Answer
from choicelang.compiler.lowering.choices import Block
from choicelang.compiler.lowering.expressions import Expressions
from choicelang.compiler.lowering.membership import membership_index
from choicelang.compiler.lowering.ranges import Fraction
from choicelang.compiler.lowering.registry import Registry
from choicelang.compiler.lowering.variables import Variables
from choicelang.compiler.models.parameters import Parameters, Role
from choicelang.dsl.diagnostics import ChoiceError, error


def bound_fractions(
    parameters: Parameters, registry: Registry, blocks: Sequence[Block], others: Sequence[Fraction]
) -> Parameters:
    """Keep between 0 and 1 each parameter that is itself a share or a probability, and tie a member's shares."""
    for fraction in (*(fraction for block in blocks for fraction in block.fractions), *others):
        for at in registry.named(fraction.written):
            item = parameters.items[at]
            parameters = parameters.changing([at], default=fraction.start, low=max(item.low, 0), high=min(item.high, 1))
            if not 0 <= (value := parameters.items[at].value) <= 1:
                message = f"`{item.name}` is {fraction.what}, so it must lie between 0 and 1, not at {value:g}"
                raise error("start-out-of-bounds", fraction.written.span, message)
    shares = (tuple(registry.numbers[name] for name in names) for block in blocks for names in block.estimated_shares)
    return replace(parameters, shares=tuple(shares))


def bound_dispersions(parameters: Parameters, registry: Registry, answers: Sequence[Answer]) -> Parameters:
    """Treat each parameter that is itself a dispersion like one that was left out."""
    for answer in answers:
        for slot in (slot for slot in answer.slots if slot.role is Role.DISPERSION and slot.name in answer.given):
            for at in registry.named(answer.given[slot.name]):
                low = max(parameters.items[at].low, slot.low)
                parameters = parameters.changing([at], default=slot.start, low=low, role=slot.role)
    return parameters


def order_thresholds(parameters: Parameters, answers: Sequence[Answer]) -> Parameters:
    """Keep in order the thresholds that are plain parameters. Shared ones start as the first answer suggests."""
    for scale in filter(None, (answer.scale for answer in answers)):
        with _where_columns_exist(scale.expressions):
            for group in scale.ordered_parameters():
                if len(group) > 1 and not any(set(group) & set(other) for other in parameters.increasing):
                    parameters = replace(parameters, increasing=(*parameters.increasing, group))
                    for at, start in zip(group, scale.starts, strict=True):
                        parameters = parameters.changing([at], default=start, role=Role.THRESHOLD)
    return parameters


def mark_screens(parameters: Parameters, blocks: Sequence[Block]) -> Parameters:
    """Give their role to the parameters that say where a screen cuts an attribute."""
    for screen in (screen for block in blocks for screen in block.screening.screens.values()):
        with _where_columns_exist(screen.expressions):
            if screen.attribute().known:
                parameters = _with_role(parameters, screen.intercept(screen.written[0]), Role.SCREEN)
    return parameters


def mark_membership(parameters: Parameters, variables: Variables) -> Parameters:
    """Give their role to the parameters that `membership` reads."""
    expressions = variables.expressions
    if "membership" in expressions.model.formulas and expressions.model.classes:
        with _where_columns_exist(expressions):
            index = membership_index(expressions)
            used = expressions.registry.used(index, expressions.data.panel)
            # Beside a latent variable, a parameter that the classes share may be that variable's.
            if variables.person.dimensions.size and variables.person.z in nodes(index):
                used = [at for at in used if parameters.items[at].in_class is not None]
            parameters = _with_role(parameters, used, Role.MEMBERSHIP)
    return parameters


def _with_role(parameters: Parameters, numbers: Iterable[int], role: Role) -> Parameters:
    return parameters.changing([at for at in numbers if parameters.items[at].role is Role.COEFFICIENT], role=role)


def _where_columns_exist(expressions: Expressions) -> AbstractContextManager[None]:
    """New data may lack the columns of a part that nobody asks about. Whoever does ask meets the error then."""
    return nullcontext() if expressions.data.fitting else suppress(ChoiceError)
