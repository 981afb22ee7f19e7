"""A fit's estimates as a paper lists them: `b`, `b.mean` and `b[1]` are all the coefficient `b`.

Journal tables and plots are both made from these terms.
"""

from collections.abc import Iterator
from dataclasses import replace

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.terms.kinds import kinds_of_families
from choicelang.analysis.terms.parameters import NamedParameters
from choicelang.analysis.terms.term import MOMENTS, TableTerm, TermKind
from choicelang.analysis.terms.uses import classes_using
from choicelang.analysis.terms.variables import variable_terms
from choicelang.dsl import syntax
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.results.result import Estimate, Result


def terms_of(fitted: Fitted) -> list[TableTerm]:
    """Every estimate but correlations and the weights of splines, in the model's order, and then its figures."""
    result, parameters = fitted.result, NamedParameters(fitted)
    found = list(variable_terms(fitted, parameters))
    kinds, lambdas = kinds_of_families(fitted, list(parameters.families)), _lambdas(fitted.model)
    names = list(result.parameters)
    elsewhere = set(parameters.families.get("corr", {}).values()) if fitted.model.correlations else set()
    elsewhere |= {name for spline in (result.figures.splines or {}).values() for name in spline.parameters}
    elsewhere |= {name for term in found for name in term.parameters}
    for family, entries in parameters.families.items():
        for (levels, in_class), name in entries.items():
            if name not in elsewhere and not (family.endswith(".attendance") and result.figures.attendance):
                value, is_lambda = parameters.tested(name), family in lambdas
                if is_lambda:
                    value = parameters.tested(name, against=1)
                elif kinds[family] is TermKind.OTHER and value.estimate > 0 and parameters.is_positive(name):
                    value = replace(value, z=None, p=None)  # nobody asks whether a scale is zero
                found.append(TableTerm(kinds[family], family + levels, in_class, value, (name,), against_one=is_lambda))
    places = {name: at for at, name in enumerate(names)}
    found.sort(key=lambda term: min((places[name] for name in term.parameters), default=len(places)))
    return [*_in_their_classes(found, fitted.model), *_figures(result)]


def _in_their_classes(terms: list[TableTerm], model: CheckedModel) -> Iterator[TableTerm]:
    """A coefficient that only some classes' utilities use belongs to those, and not to all."""
    users = classes_using(model)
    for term in terms:
        labels = users.get(term.family) if term.kind in MOMENTS and term.in_class is None else None
        yield from (replace(term, in_class=label) for label in labels) if labels else [term]


def _lambdas(model: CheckedModel) -> set[str]:
    """The parameters that are a nest's lambda."""
    found = set()
    for nest in (line for block in model.choices for line in block.body if isinstance(line, syntax.NestLine)):
        found.add(f"{nest.head.function.text}.lambda")
        found |= {one.value.text for one in nest.head.arguments if isinstance(one.value, syntax.Name)}
    return found


def _figures(result: Result) -> Iterator[TableTerm]:
    figures = result.figures
    for label, share in (figures.classes.shares if figures.classes else {}).items():
        yield TableTerm(
            TermKind.MEMBERSHIP,
            "class share",
            label,
            Estimate(share.estimate, error=share.se, low=share.low, high=share.high),
        )
    for name, share in (figures.attendance or {}).items():
        value = Estimate(share.estimate, error=share.se, low=share.low, high=share.high)
        yield TableTerm(TermKind.ATTENDANCE, name, None, value)
    for name, derived in (figures.derived or {}).items():
        error = derived.error or derived.se  # results of format 1 have only the second
        z = derived.estimate / error if error and not result.posterior else None
        p = None if z is None else result.p_value(z)
        value = Estimate(derived.estimate, error=error, z=z, p=p, low=derived.low, high=derived.high)
        yield TableTerm(TermKind.DERIVED, name, None, value)
