"""Which way to integrate a model takes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from choicelang.dsl.settings import Settings
from choicelang.runtime.integration.adaptive import AdaptiveDraws, Quadrature
from choicelang.runtime.integration.integration import Integration, PriorDraws

if TYPE_CHECKING:
    from choicelang.runtime.likelihood import Likelihood


def integration_for(likelihood: Likelihood, settings: Settings) -> Integration:
    if not likelihood.dimensions:
        return Integration(likelihood, settings)
    return {"adaptive": AdaptiveDraws, "quadrature": Quadrature}.get(settings.scheme, PriorDraws)(likelihood, settings)
