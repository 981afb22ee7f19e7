"""The figures that a fit reports beside its estimates, each from the module that knows them."""

import traceback
import warnings
from collections.abc import Callable, Container
from functools import cache, partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.fitted import Fitted
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.saved import plain

# A module's `figures(fitted)` gives keys of the saved result. It is imported only for the models that need it.
MODULES: dict[str, Callable[[CheckedModel], object]] = {
    "figures.splines": lambda model: model.has_splines,
    "figures.lambdas": lambda model: any(block.rule or block.has_nests for block in model.choices),
    "figures.screens": lambda model: any(block.has_screening for block in model.choices),
    "figures.classes": lambda model: model.classes,
    "figures.attendance": lambda model: model.attended,
    "figures.tastes": lambda model: model.randoms,
    "figures.choices_alone": lambda model: model.is_hybrid,
    "welfare.derived": lambda model: model.derived,
    "figures.wald_tests": lambda model: model.tests,
    "figures.labels": lambda model: model.captions,
    "welfare.wtp": lambda model: "price" in model.roles and model.choices,
    "welfare.trips": lambda model: "price" in model.roles and model.answers,
    "welfare.scenarios": lambda model: model.scenarios,
    "valuation": lambda model: "price" in model.roles and model.answers,
}
FAULT = "a fault in choicelang, not in the model"


def all_figures(fitted: Fitted, among: Container[str] | None = None) -> dict[str, Any]:
    """Compute every figure that applies, by its key in the result. `among` names modules without their package."""
    found: dict[str, Any] = {}
    for path, applies in MODULES.items():
        name = path.rpartition(".")[2]
        if (among is None or name in among) and applies(fitted.model):
            try:
                with np.errstate(all="ignore"):  # what has no finite value is reported as null
                    found |= _module(path).figures(fitted)
            except ChoiceError as refusal:
                found.setdefault("not_computed", {})[name] = refusal.diagnostics[0].message
            except Exception as fault:  # the estimates are worth keeping, but a bug must not pass for a refusal
                found.setdefault("not_computed", {})[name] = f"{FAULT}: {fault!r}"
                warnings.warn(f"`{name}` met {FAULT}\n{traceback.format_exc()}", RuntimeWarning, stacklevel=2)
    return plain(found)


def check_figures(problem: Problem) -> None:
    """A module's `check(population)` refuses a mistake in its statements, before any time is spent on fitting."""
    population = cache(partial(Evaluator.of_problem, problem))
    for path, applies in MODULES.items():
        if applies(problem.program.model) and (check := getattr(_module(path), "check", None)):
            check(population())


def _module(path: str) -> ModuleType:
    return import_module(f"choicelang.analysis.{path}")
