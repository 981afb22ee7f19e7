"""Which panel a parameter belongs in, judged by where the model reads it."""

from collections.abc import Iterable, Sequence

from choicelang.analysis.evaluator.coefficients import arguments_of
from choicelang.analysis.terms.term import TermKind
from choicelang.dsl import syntax
from choicelang.dsl.definitions import meanings, names_in
from choicelang.dsl.model import CheckedModel


def kinds_of_families(model: CheckedModel, families: Sequence[str]) -> dict[str, TermKind]:
    """The kind of each family of parameters. One that is read in several places takes the first of these."""

    def read_in(roots: Iterable[syntax.Syntax | None]) -> set[str]:
        return {family for name in names_in(model, roots) for family in meanings(name.text, known)}

    def left_out_of(owners: Iterable[str]) -> set[str]:
        names = set(owners)
        return {family for family in families if family.rpartition(".")[0] in names}

    known = set(families)
    latent = {name: one.distribution for name, one in model.randoms.items() if one.keyword == "latent"}
    measures = {one.name.text: one.family for one in model.answers if one.keyword == "measure"}
    places = {
        TermKind.LATENT: read_in(latent.values()) | left_out_of(latent),
        TermKind.DISTRIBUTION: read_in(_shapes(model)),
        TermKind.COEFFICIENT: read_in(_indexes(model)),
        TermKind.MEMBERSHIP: read_in([model.formulas.get("membership")]) | {"membership"},
        TermKind.MEASUREMENT: read_in(measures.values()) | left_out_of(measures),
    }
    return {one: next((kind for kind, names in places.items() if one in names), TermKind.OTHER) for one in families}


def _shapes(model: CheckedModel) -> Iterable[syntax.Expression | None]:
    """The arguments of random coefficients that are not in the coefficient's own units, or are its spread."""
    for variable in model.randoms.values():
        (location, given_location), (_, given_spread) = arguments_of(variable)
        yield given_spread
        if location != "mean":
            yield given_location


def _indexes(model: CheckedModel) -> Iterable[syntax.Expression]:
    """The utilities, and the index of each outcome."""
    for block in model.choices:
        yield from (line.value for line in block.body if isinstance(line, syntax.Line) and line.keyword == "utility")
    for outcome in (answer for answer in model.answers if answer.keyword == "outcome"):
        for at, argument in enumerate(outcome.family.arguments):
            if argument.name.text in ("index", "mean", "mu", "probability") if argument.name else at == 0:
                yield argument.value
