"""The checks that need data: what cannot be estimated, what looks like a mistake, and what the sample holds."""

from collections.abc import Iterator

import numpy as np

from choicelang.dsl.diagnostics import ChoiceError, Diagnostic
from choicelang.fitting.checks.absent_texts import absent_texts
from choicelang.fitting.checks.amounts import two_curvatures
from choicelang.fitting.checks.coefficients import missing_coefficients
from choicelang.fitting.checks.counts import mixed_shares
from choicelang.fitting.checks.crossed_columns import crossed_columns
from choicelang.fitting.checks.description import describe
from choicelang.fitting.checks.domains import refuse_undefined_terms
from choicelang.fitting.checks.flat_causes import explain_all
from choicelang.fitting.checks.identification import check_identification
from choicelang.fitting.checks.method import under_method
from choicelang.fitting.checks.missing_codes import code_warnings, suspect_codes
from choicelang.fitting.checks.panels import undeclared_panel
from choicelang.fitting.checks.perfect_prediction import explain_separation, never_chosen
from choicelang.fitting.checks.random_price import price_through_zero
from choicelang.fitting.checks.shared_draws import shared_draws
from choicelang.fitting.checks.signs import contradicted_signs
from choicelang.fitting.checks.usage import unused
from choicelang.frozen import frozen
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.sample import SampleSummary


@frozen
class CheckReport:
    """What the checks found. Each of the `errors` says why the model is not identified."""

    errors: list[Diagnostic]
    warnings: list[Diagnostic]
    sample: SampleSummary

    def enforce(self) -> None:
        """Raise the errors, if any. The warnings go along, since one of them is often the cause."""
        if self.errors:
            raise ChoiceError(*self.errors, *self.warnings)


def check_problem(problem: Problem, data: object = None, *, seek_panel: bool = True) -> CheckReport:
    """Make every check that comes before a fit. `data` is what replaced the model's own, if anything did.

    Without `seek_panel` it does not look for an undeclared `person`, for which it may have to read the data again.
    """
    with np.errstate(all="ignore"):  # overflow is an ordinary answer at generic values
        refuse_undefined_terms(problem)
        found, idle = unused(problem.program)
        findings = check_identification(problem, idle)
        found += [*explain_all(findings.flats), *map(explain_separation, findings.separations)]
        found = under_method(problem, found)
        codes = suspect_codes(problem.program)
        if all(one.severity == "warning" for one in found):
            found += [*contradicted_signs(problem), *(w for b in problem.program.blocks for w in never_chosen(b))]
        found += [*_likely_mistakes(problem), *code_warnings(problem.program, codes)]
        found += undeclared_panel(problem, data) if seek_panel else ()
    found = sorted(dict.fromkeys(found), key=lambda one: one.span.start if one.span else 0)
    errors, warnings = ([one for one in found if one.severity == kind] for kind in ("error", "warning"))
    return CheckReport(errors, warnings, describe(problem, codes))


def _likely_mistakes(problem: Problem) -> Iterator[Diagnostic]:
    """Warnings of what is allowed, but is seldom meant."""
    program = problem.program
    for block in program.blocks:
        yield from crossed_columns(program, block)
    yield from missing_coefficients(program)
    yield from shared_draws(program)
    yield from absent_texts(program)
    yield from price_through_zero(program)
    yield from two_curvatures(program)
    yield from mixed_shares(program)
