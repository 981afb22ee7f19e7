"""Maximum likelihood for any model: starts, search, refinement and standard errors."""

from choicelang.runtime.estimation.driver import estimate
from choicelang.runtime.estimation.estimates import Estimates

__all__ = ["Estimates", "estimate"]
