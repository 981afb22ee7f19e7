"""Which panel a parameter belongs in, judged by where the model reads it."""

import re
from collections.abc import Iterable, Sequence

from choicelang.analysis.evaluator.coefficients import arguments_of
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.term import TermKind
from choicelang.dsl import syntax
from choicelang.dsl.definitions import meanings, names_in
from choicelang.dsl.model import CheckedModel

THRESHOLD = re.compile(r".+\.t\d+")  # of an ordered answer, where they were left out


def kinds_of_families(fitted: Fitted, families: Sequence[str]) -> dict[str, TermKind]:
    """The kind of each family of parameters. One that is read in several places takes the first of these."""

    def read_in(roots: Iterable[syntax.Syntax | None]) -> set[str]:
        return {family for name in names_in(model, roots) for family in meanings(name.text, known)}

    def left_out_of(owners: Iterable[str]) -> set[str]:
        names = set(owners)
        return {family for family in families if family.rpartition(".")[0] in names}

    model, known = fitted.model, set(families)
    transforms = [model.lets[name].value for name in transformed_variables(fitted).values()]
    latent = {name: one.distribution for name, one in model.randoms.items() if one.keyword == "latent"}
    measures = {one.name.text: one.family for one in model.answers if one.keyword == "measure"}
    places = {
        TermKind.LATENT: read_in(latent.values()) | left_out_of(latent),
        TermKind.DISTRIBUTION: read_in([*_shapes(model), *transforms]),
        TermKind.COEFFICIENT: read_in(index_expressions(model)),
        TermKind.MEMBERSHIP: read_in([model.formulas.get("membership")]) | {"membership"},
        TermKind.MEASUREMENT: read_in(measures.values()) | left_out_of(measures),
        TermKind.THRESHOLD: set(filter(THRESHOLD.fullmatch, left_out_of(one.name.text for one in model.answers))),
    }
    return {one: next((kind for kind, names in places.items() if one in names), TermKind.OTHER) for one in families}


def _shapes(model: CheckedModel) -> Iterable[syntax.Expression | None]:
    """The arguments of random coefficients that are not in the coefficient's own units, or are its spread."""
    for variable in model.randoms.values():
        (location, given_location), (_, given_spread) = arguments_of(variable)
        yield given_spread
        if location != "mean":
            yield given_location


def transformed_variables(fitted: Fitted) -> dict[str, str]:
    """Each random variable that the model reads only through a `let` such as `-exp(x)`, with that `let`'s name."""
    model = fitted.model
    tastes = {name.partition("[")[0] for name in fitted.result.figures.tastes or ()}  # with one value for a person
    readers: dict[str, list[syntax.Syntax]] = {}
    for statement in model.statements:
        is_formula = isinstance(statement, syntax.Choice | syntax.AnswerStatement | syntax.Formula | syntax.Random)
        if is_formula or statement in model.lets.values():
            for name in {node.text for node in syntax.walk(statement) if isinstance(node, syntax.Name)}:
                readers.setdefault(name, []).append(statement)
    found = {}
    for name, let in model.lets.items():
        variables = (
            {one.text for one in names_in(model, [let.value])} & model.randoms.keys() if name in tastes else set()
        )
        is_curved = any(isinstance(node, syntax.Call) for node in syntax.walk(let.value))
        if is_curved and len(variables) == 1 and readers.get(variable := variables.pop()) == [let]:
            found[variable] = name
    return {variable: name for variable, name in found.items() if model.randoms[variable].keyword == "random"}


def index_expressions(model: CheckedModel) -> Iterable[syntax.Expression]:
    """The utilities, and the index of each outcome."""
    for block in model.choices:
        yield from (line.value for line in block.body if isinstance(line, syntax.Line) and line.keyword == "utility")
    for outcome in (answer for answer in model.answers if answer.keyword == "outcome"):
        for at, argument in enumerate(outcome.family.arguments):
            if argument.name.text in ("index", "mean", "mu", "probability") if argument.name else at == 0:
                yield argument.value
