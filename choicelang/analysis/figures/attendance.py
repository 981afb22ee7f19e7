"""The share of people who heed each attribute under `attend`."""

import numpy as np

from choicelang.analysis.evaluator import Average
from choicelang.analysis.evaluator.tastes import ROUGH, quadrature
from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty.shares import ranged_shares
from choicelang.runtime.results.model_parts import ClassShare


def figures(fitted: Fitted) -> dict[str, dict[str, ClassShare]]:
    """The mean probabilities before any answer is seen."""
    population, result = fitted.population, fitted.result
    program = population.program
    chances = [program.attendance.probability(name) for name in program.model.attended]
    read = [*chances, program.log_membership()]
    cases = population.cases(read, weights=population.shared_among_tasks(), distinct=True)
    average = Average(cases.crossed(quadrature(program, read, ROUGH)), chances)

    def shares(theta: Array) -> Array:
        return np.array([by_class[0].sum() for by_class in average(theta[None])])

    used = sorted({at for node in read for at in program.registry.used(node, population.panel)})
    rows = zip(program.model.attended, ranged_shares(shares, result, used), strict=True)
    return {"attendance": {name: ClassShare(*share) for name, share in rows}}
