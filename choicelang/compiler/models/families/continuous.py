"""Amounts, seen exactly or within an interval."""

from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.error_terms import LOGISTIC, MINIMUM_GUMBEL, NORMAL, ErrorTerm
from choicelang.compiler.models.families import Family, Response
from choicelang.compiler.models.parameters import Role


def _amount(name: str, error: ErrorTerm, location: str, spread: str, logged: bool = False) -> Family:
    return Family(
        name,
        f"{name} regression",
        "continuous",
        (Slot(location), Slot(spread, Role.SCALE)),
        lambda given, _: Response(error, given[location], given[spread], logged=logged),
    )


FAMILIES = [
    _amount("normal", NORMAL, "mean", "sd"),
    _amount("logistic", LOGISTIC, "mean", "sigma"),
    _amount("lognormal", NORMAL, "mu", "sigma", logged=True),
    _amount("loglogistic", LOGISTIC, "mu", "sigma", logged=True),
    _amount("weibull", MINIMUM_GUMBEL, "mu", "sigma", logged=True),
]
