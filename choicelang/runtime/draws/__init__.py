"""The points that a likelihood is integrated over: plain draws from the prior, or rules centred on each person."""

from choicelang.runtime.draws.adaptive import adapted_points
from choicelang.runtime.draws.integration import Integration
from choicelang.runtime.draws.prior import prior_points, standard_normals
from choicelang.runtime.draws.rules import gauss_hermite
from choicelang.runtime.draws.schemes import integration_for

__all__ = ["Integration", "adapted_points", "gauss_hermite", "integration_for", "prior_points", "standard_normals"]
