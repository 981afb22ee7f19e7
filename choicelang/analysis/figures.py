"""The figures that a fit reports beside its estimates, each from the module that knows them."""

from collections.abc import Callable, Container
from importlib import import_module
from typing import Any

from choicelang.analysis.fitted import Fitted
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.saved import plain

# A module's `figures(fitted)` gives keys of the saved result. It is imported only for the models that need it.
MODULES: dict[str, Callable[[CheckedModel], object]] = {
    "splines": lambda model: model.has_splines,
    "classes": lambda model: model.classes,
    "tastes": lambda model: model.randoms,
    "choices_alone": lambda model: model.is_hybrid,
    "derived": lambda model: model.derived,
    "wtp": lambda model: "price" in model.roles and model.choices,
    "scenarios": lambda model: model.scenarios,
    "valuation": lambda model: "price" in model.roles and model.answers,
}


def all_figures(fitted: Fitted, among: Container[str] = MODULES) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, applies in MODULES.items():
        if name in among and applies(fitted.model):
            found |= import_module(f"choicelang.analysis.{name}").figures(fitted)
    return plain(found)
