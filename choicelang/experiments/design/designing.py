"""Making a design or reading one, and scoring it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from choicelang.analysis.figures.labels import labels_of
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, error, listed, warning
from choicelang.dsl.model import CheckedModel
from choicelang.experiments.design.experiment import refuse_unsupported
from choicelang.experiments.design.moves import feasible_tasks, move_table
from choicelang.experiments.design.problem import DesignOptions, DesignProblem
from choicelang.experiments.design.questionnaire import Questionnaire
from choicelang.experiments.design.scoring import SEED, DesignScore, score_design
from choicelang.experiments.design.space import space_of, written_levels

LOPSIDED = 0.9  # the mean probability of the likeliest answer, above which tasks ask for little trade-off


class Designed(NamedTuple):
    questionnaire: Questionnaire
    score: DesignScore
    warnings: list[Diagnostic]


class DesignInterrupted(KeyboardInterrupt):
    """Ctrl-C ended a search. `frame` is the best design so far."""

    def __init__(self, questionnaire: Questionnaire) -> None:
        super().__init__()
        self.frame = questionnaire.frame()


def make_design(model: CheckedModel, options: DesignOptions, progress: Callable[[str], None]) -> Designed:
    from choicelang.experiments.design.search import search_design

    refuse_unsupported(model)
    if not options.tasks:
        raise error("setting-range", None, "a design needs a number of `tasks`, or a file to `evaluate`")
    problem = DesignProblem(model, space_of(model, written_levels(model)), options)
    tasks, blocks, pool, interrupted = search_design(problem, progress)
    questionnaire = Questionnaire(model, problem.space, tasks, blocks, labels_of(problem.experiment.program))
    try:
        if interrupted:
            raise KeyboardInterrupt
        progress("scoring the design")
        score = score_design(problem, tasks, blocks, pool)
    except KeyboardInterrupt:
        raise DesignInterrupted(questionnaire) from None
    warnings = list(_warnings(problem, score))
    if len(pool) < len(tasks):
        message = f"the search found only {len(pool)} different tasks that meet the constraints, so some are repeated"
        warnings.append(warning("design-repeats", None, message, "add levels, or ask for fewer tasks"))
    return Designed(questionnaire, score, warnings)


def evaluate_design(model: CheckedModel, data: object, options: DesignOptions) -> Designed:
    from choicelang.experiments.design.importing import import_design

    refuse_unsupported(model)
    if options.tasks or options.blocks or options.seconds:
        message = "a design that is evaluated has its own tasks and blocks, and takes no search"
        raise error("setting-range", None, message, "leave out `tasks`, `blocks` and `seconds`, or `evaluate`")
    imported = import_design(model, data)
    problem = DesignProblem(model, imported.space(model), replace(options, balance=False))
    tasks, blocks = imported.tasks(problem.space)
    random = np.random.default_rng(SEED)
    try:
        pool = feasible_tasks(problem.constraints, move_table(problem.constraints, random), len(tasks), random)
    except ChoiceError:  # No task meets the constraints, so there is no random design to compare with.
        pool = None
    score = score_design(problem, tasks, blocks, pool)
    warnings = [*imported.warnings, *imported.off_levels(model, problem.space), *_warnings(problem, score)]
    questionnaire = Questionnaire(model, problem.space, tasks, blocks, labels_of(problem.experiment.program))
    return Designed(questionnaire, score, warnings)


def _warnings(problem: DesignProblem, score: DesignScore) -> Iterator[Diagnostic]:
    if problem.options.balance and score.imbalance:
        message = (
            f"the search found no balanced design that meets the constraints; this is {score.imbalance} cells from one"
        )
        yield warning("design-unbalanced", None, message, "loosen the constraints, or leave out `--balance`")
    given = {*problem.beliefs.from_pilot, *problem.beliefs.given}
    if problem.options.pilot and (lacking := [name for name in problem.experiment.names if name not in given]):
        message = f"the pilot has no estimate of {listed(lacking)}, so the model's own values and priors are used"
        yield warning("design-pilot", None, message, "if they are the same parameters, name them alike")
    if (score.largest_probability or 0) > LOPSIDED:
        message = (
            f"at the assumed values, the likeliest answer has a mean probability of {score.largest_probability:.0%}"
        )
        yield warning("design-lopsided", None, message, "check that the values suit the units of the levels")
