"""Yes/no and ordered answers."""

from choicelang.compiler.graph.node import ONE, ZERO
from choicelang.compiler.models.arguments import Slot
from choicelang.compiler.models.error_terms import LOGISTIC, NORMAL, ErrorTerm
from choicelang.compiler.models.families import Family, Response
from choicelang.compiler.models.parameters import Role


def _binary(name: str, error: ErrorTerm) -> Family:
    return Family(
        name,
        f"binary {name}",
        "binary",
        (Slot("index"),),
        lambda given, _: Response(error, given["index"], ONE, (ZERO,)),
    )


def _ordered(name: str, error: ErrorTerm) -> Family:
    return Family(
        name,
        name.replace("_", " "),
        "ordered",
        (Slot("index"), Slot("thresholds"), Slot("sigma", Role.SCALE, default=1), Slot("levels")),
        lambda given, cuts: Response(error, given["index"], given["sigma"], cuts),
    )


FAMILIES = [
    _binary("logit", LOGISTIC),
    _binary("probit", NORMAL),
    _ordered("ordered_logit", LOGISTIC),
    _ordered("ordered_probit", NORMAL),
]
