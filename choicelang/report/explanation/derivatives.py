"""The derivatives of a model's equations."""

from collections.abc import Iterator

from choicelang.analysis.explanation.differentiation import derivatives, operator_derivatives
from choicelang.analysis.explanation.specification import Specification
from choicelang.report.document import Heading, Item
from choicelang.report.notation import Typesetter


def derivative_items(specification: Specification) -> Iterator[Item]:
    yield Heading("Derivatives")
    yield (
        "Each equation is differentiated by the estimated names in it. The chain rule joins these, working back from "
        "the likelihood, so the whole gradient costs a few evaluations however many parameters there are. "
        "`Phi` and `phi` are the standard normal distribution function and density."
    )
    for equation in specification.equations:
        if slopes := list(derivatives(equation, specification.names)):
            yield Typesetter(specification.names).equations(slopes)
    yield (
        "The derivatives above and those in the compiled code, where the probabilities are differentiated too, are "
        "built from these, which SymPy derives. The last is a term of a sum of exponentials."
    )
    yield Typesetter().equations(operator_derivatives())
