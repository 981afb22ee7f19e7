"""The points that a likelihood is integrated over: plain draws from the prior, or rules centred on each person."""

from choicelang.runtime.draws.integration import Integration, adapted_points, integration_for
from choicelang.runtime.draws.prior import prior_points, standard_normals
from choicelang.runtime.draws.rules import gauss_hermite

__all__ = ["Integration", "adapted_points", "gauss_hermite", "integration_for", "prior_points", "standard_normals"]
