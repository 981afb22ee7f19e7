"""The Python interface."""

from choicelang.api.fit import Fit, load_fit
from choicelang.api.model import Model, load
from choicelang.dsl.diagnostics import ChoiceError

__all__ = ["ChoiceError", "Fit", "Model", "load", "load_fit"]
