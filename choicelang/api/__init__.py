"""The Python interface."""

from choicelang.api.check import Check
from choicelang.api.comparison import Comparison, compare
from choicelang.api.datasets import dataset
from choicelang.api.document import Document
from choicelang.api.fit import Fit, load_fit
from choicelang.api.model import Model, load
from choicelang.api.studies import Study, study
from choicelang.api.tables import plot, table
from choicelang.dsl.diagnostics import ChoiceError, ChoiceWarning
from choicelang.fitting.pipeline import FitInterrupted

__all__ = [
    "Check",
    "ChoiceError",
    "ChoiceWarning",
    "Comparison",
    "Document",
    "Fit",
    "FitInterrupted",
    "Model",
    "Study",
    "compare",
    "dataset",
    "load",
    "load_fit",
    "plot",
    "study",
    "table",
]
