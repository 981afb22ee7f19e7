"""`test NAME { ... }`: joint Wald tests, from the covariance behind the fit's own tests."""

from collections.abc import Sequence

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty import delta_covariance, is_uncertain
from choicelang.analysis.welfare.derived import Derived
from choicelang.dsl import syntax
from choicelang.dsl.diagnostics import error
from choicelang.runtime.results.model_parts import WaldTest
from choicelang.runtime.results.result import Result

REDUNDANT = 1e-10  # the eigenvalue of the restrictions' correlations below which one follows from the others
CONTRADICTED = 1e-4  # how far such a restriction may then be from holding, as a share of the largest z


def check(population: Evaluator) -> None:
    for test in population.program.model.tests.values():
        for equation in test.equations:
            if all(gap.known for gap in _gaps(population, [equation]).nodes):
                fix = "compare parameters, as in `b_one = b_two`"
                raise error("bad-test", equation.span, "this equation restricts nothing that is estimated", fix)


def figures(fitted: Fitted) -> dict[str, dict[str, WaldTest]]:
    tests = fitted.model.tests
    return {
        "tests": {name: _wald(_gaps(fitted.population, test.equations), fitted.result) for name, test in tests.items()}
    }


def _gaps(population: Evaluator, equations: Sequence[syntax.Equation]) -> Derived:
    """Each equation's left side minus its right, for each level of the families that it reads."""

    def gap(equation: syntax.Equation) -> syntax.Expression:
        right = syntax.Operation(equation.right.span, "neg", (equation.right,))
        return syntax.Operation(equation.span, "+", (equation.left, right))

    return Derived(population, {" ".join(equation.span.text.split()): gap(equation) for equation in equations})


def _wald(gaps: Derived, result: Result) -> WaldTest:
    """An equation that follows from the others, or from fixed parameters, adds no degree of freedom."""
    if not is_uncertain(result):
        return WaldTest(reason="the fit has no standard errors")
    values, covariance = gaps(result.values[None])[0], delta_covariance(gaps, result)
    if not (np.isfinite(values).all() and np.isfinite(covariance).all()):
        return WaldTest(reason="an equation has no value at the estimates")
    errors = np.sqrt(np.diag(covariance).clip(0))
    free = errors > 0
    if not free.any() or values[~free].any():
        return WaldTest(reason="an equation has no sampling error, as when its parameters are fixed or at a bound")
    statistic, df = _quadratic_form(values[free] / errors[free], covariance[np.ix_(free, free)])
    if statistic is None:
        return WaldTest(reason="its equations contradict each other, or are more than the clusters can test")
    return WaldTest(statistic, df, result.joint_p_value(statistic, df))


def _quadratic_form(z: Array, covariance: Array) -> tuple[float | None, int]:
    """z' R⁻ z for the correlations R, and their rank. It is None if `z` lies outside the space that they span."""
    errors = np.sqrt(np.diag(covariance))
    eigenvalues, vectors = np.linalg.eigh(covariance / np.outer(errors, errors))
    along, kept = z @ vectors, eigenvalues > REDUNDANT
    if (np.abs(along[~kept]) > CONTRADICTED * np.abs(z).max()).any():
        return None, 0
    return float(along[kept] ** 2 @ (1 / eigenvalues[kept])), int(kept.sum())
