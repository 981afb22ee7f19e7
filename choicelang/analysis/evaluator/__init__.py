"""The one evaluator behind everything after a fit: a quantity, for these parameters, rows and points.

A quantity is a graph, built from an `Evaluator`'s program in the words of `vocabulary`. The evaluator's `means`
integrates it for every task, over the population's tastes or each person's posterior. Its `cases` are chosen rows
with chosen tastes, on which a `Batch` or an `Average` computes it for many sets of parameters at once.
"""

from choicelang.analysis.evaluator.batch import Average, Batch, is_costly
from choicelang.analysis.evaluator.cases import PART, PAYMENT, WEIGHT, Cases
from choicelang.analysis.evaluator.core import Evaluator

__all__ = ["PART", "PAYMENT", "WEIGHT", "Average", "Batch", "Cases", "Evaluator", "is_costly"]
