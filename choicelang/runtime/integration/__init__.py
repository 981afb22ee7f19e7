"""The points that a likelihood is integrated over: plain draws from the prior, or rules centred on each person."""

from choicelang.runtime.integration.adaptive import adapted_points
from choicelang.runtime.integration.integration import AnyPoints, Integration
from choicelang.runtime.integration.prior import prior_points, standard_normals
from choicelang.runtime.integration.rules import gauss_hermite
from choicelang.runtime.integration.schemes import integration_for

__all__ = [
    "AnyPoints",
    "Integration",
    "adapted_points",
    "gauss_hermite",
    "integration_for",
    "prior_points",
    "standard_normals",
]
