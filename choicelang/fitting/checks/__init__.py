"""The checks that need data: what cannot be estimated, what looks like a slip, and what the sample holds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from choicelang.dsl.diagnostics import ChoiceError, Diagnostic
from choicelang.fitting.checks.description import describe
from choicelang.fitting.checks.flat_causes import explain_all
from choicelang.fitting.checks.identification import check_identification
from choicelang.fitting.checks.likely_mistakes import absent_texts, crossed_columns, repeated_ids, unbounded_price
from choicelang.fitting.checks.missing_codes import code_warnings, suspect_codes
from choicelang.fitting.checks.perfect_prediction import explain_separation, never_chosen
from choicelang.fitting.checks.signs import contradicted_signs
from choicelang.fitting.checks.usage import unused
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.sample import SampleSummary


@dataclass(frozen=True)
class CheckReport:
    """`errors` all say why the model is not identified. `sample` describes the data."""

    errors: list[Diagnostic]
    warnings: list[Diagnostic]
    sample: SampleSummary

    def enforce(self) -> None:
        """The warnings go along, since a slip is often the cause."""
        if self.errors:
            raise ChoiceError(*self.errors, *self.warnings)


def check_problem(problem: Problem, data: object = None) -> CheckReport:
    """`data` is what replaced the model's own, if anything did."""
    with np.errstate(all="ignore"):  # overflow is an ordinary answer to a matrix that goes too far
        found, idle = unused(problem.program)
        findings = check_identification(problem, idle)
        found += [*explain_all(findings.flats), *map(explain_separation, findings.separations)]
        codes = suspect_codes(problem.program)
        if all(one.severity == "warning" for one in found):
            found += [*contradicted_signs(problem), *(w for b in problem.program.blocks for w in never_chosen(b))]
        found += [*_slips(problem, data), *code_warnings(problem.program, codes)]
    found = sorted(dict.fromkeys(found), key=lambda one: one.span.start if one.span else 0)
    errors, warnings = ([one for one in found if one.severity == kind] for kind in ("error", "warning"))
    return CheckReport(errors, warnings, describe(problem, codes))


def _slips(problem: Problem, data: object) -> Iterator[Diagnostic]:
    for block in problem.program.blocks:
        yield from crossed_columns(block)
    yield from absent_texts(problem.program)
    yield from repeated_ids(problem, data)
    yield from unbounded_price(problem.program)
