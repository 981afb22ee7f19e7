"""A fit, or a model with values, made ready to be applied as a `Request` asks."""

from dataclasses import replace

import numpy as np

from choicelang.analysis.evaluator import Evaluator
from choicelang.analysis.evaluator.columns import segments, task_weights
from choicelang.analysis.evaluator.posterior import posterior_on
from choicelang.analysis.evaluator.vocabulary import TASK
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.prediction.forecasts import forecasts
from choicelang.analysis.prediction.new_data import lacks_weights, replaced_files, table_to_forecast, without_survey
from choicelang.analysis.prediction.probabilities import Prediction
from choicelang.analysis.prediction.request import Request
from choicelang.analysis.prediction.stated import stated_result, with_values
from choicelang.dsl.diagnostics import error
from choicelang.dsl.model import CheckedModel
from choicelang.runtime.data.saved_fits import REPLACED_FILES
from choicelang.runtime.data.selection import new_sample, select
from choicelang.runtime.data.tables import Table
from choicelang.runtime.problem import prepare

MOST_SEGMENTS = 1000


class Application:
    """A `prediction` with the request's weights, each task's place among the `segments`, and what was assumed."""

    def __init__(self, fitted: Fitted, evaluator: Evaluator, request: Request, notes: list[str], is_new: bool) -> None:
        model, sample = evaluator.model, evaluator.sample
        if sample.panel.n_tasks == 1 and lacks_weights(model, sample.table):  # one market needs no survey's weights
            model = replace(model, formulas={})
        if request.utilities and not model.choices:
            raise error("nothing-to-predict", None, "utilities and log-sums need a `choice` block")
        _refuse_for_amounts(evaluator, request)
        evaluator = replace(evaluator, threads=request.threads or fitted.threads)
        self.prediction = Prediction(fitted, evaluator.weighted(task_weights(model, sample, request.expansion)), is_new)
        self.request = request
        self.notes = notes
        by = request.segment(sample.names)
        undivided = list[str](), np.zeros(sample.panel.n_tasks, np.int64)
        self.segments, self.codes = segments(model, sample, by, MOST_SEGMENTS) if by else undivided

    @classmethod
    def of_fit(cls, fitted: Fitted, request: Request, fitted_data: object = None) -> "Application":
        """`fitted_data` are those that were given in place of the model's own, if any were."""
        _refuse_mixed_tastes(fitted.model, request)
        model, is_new = _reading(fitted.model, request), request.data is not None
        files = replaced_files(model, request.tables)
        coding = fitted.result.coding | {REPLACED_FILES: files}
        notes: list[str] = []
        if is_new:
            model, table, notes = without_survey(model, table_to_forecast(model, request.data, files))
        else:
            table = _own_rows(fitted, model, files, fitted_data)
            model = replace(model, keeps=[])  # The rows have been through them.
        is_as_fitted = not is_new and not files and table is fitted.problem.sample.table
        evaluator = (
            fitted.population if is_as_fitted else Evaluator.of_population(model, new_sample(model, table, coding))
        )
        if request.values:
            fitted = fitted.at(with_values(fitted.result, evaluator.program, request.values))
        if request.given_answers:
            evaluator = fitted.posterior if is_as_fitted else _posterior(fitted, evaluator, table)
        return cls(fitted, evaluator, request, notes, is_new)

    @classmethod
    def of_model(cls, model: CheckedModel, request: Request) -> "Application":
        """Every parameter must have a value. What a fit would learn from its data is learnt from these."""
        _refuse_mixed_tastes(model, request)
        model = _reading(model, request)
        files = replaced_files(model, request.tables)
        model, table, notes = without_survey(model, table_to_forecast(model, request.data, files))
        evaluator = Evaluator.of_population(model, new_sample(model, table, {REPLACED_FILES: files}))
        fitted = Fitted(stated_result(evaluator, request.values), threads=request.threads)
        fitted.model = model
        fitted.without_data = "nothing was fitted"
        if request.given_answers and not _has_answers(evaluator):
            raise error("no-answers", None, f"{table.name} holds no answers", "give them, or predict without them")
        evaluator = _posterior(fitted, evaluator, table) if request.given_answers else evaluator
        return cls(fitted, evaluator, request, notes, is_new=True)


def _refuse_for_amounts(evaluator: Evaluator, request: Request) -> None:
    """Refuse what no part of a model of amounts could give."""
    program = evaluator.program
    if request.utilities and program.blocks and len(program.amount_blocks) == len(program.blocks):
        raise program.amount_blocks[0].refusal("utilities and log-sums are those of single choices")
    if request.wants_elasticities and program.model.has_only_amounts:
        fix = 'change the column in a scenario, as in `--scenario "cost_{alt} = 1.01 * cost_{alt}"`'
        raise program.amount_blocks[0].refusal("elasticities are those of probabilities", fix)


def _refuse_mixed_tastes(model: CheckedModel, request: Request) -> None:
    changes_shares = request.scenario is not None and not model.has_only_amounts
    wanted = {"elasticities": request.wants_elasticities, "scenarios": changes_shares}
    for what in (what for what, is_wanted in wanted.items() if is_wanted and request.given_answers):
        message = f"{what} are over the population's tastes, and cannot be given people's answers"
        raise error("population-only", None, message, "leave out `--given-answers`")


def _reading(model: CheckedModel, request: Request) -> CheckedModel:
    """The model, such that the columns which the request names are read too."""
    return replace(model, statements=(*model.statements, *request.written)) if request.written else model


def _own_rows(fitted: Fitted, model: CheckedModel, files: dict[str, str], given: object) -> Table:
    """The rows that were fitted. They are read again for other joined files, or for columns that the fit left out."""
    origin = fitted.result.model
    if not files or origin.frame and given is None:
        table = fitted.problem.sample.table  # which refuses data that are gone or have changed
        if not files and all(table.holder(name).find(name) for name in model.mentioned() - fitted.model.mentioned()):
            return table
    table = table_to_forecast(model, origin.data if given is None else given, files)
    return select(model, table, fitted.result.coding)[0].table


def _has_answers(population: Evaluator) -> bool:
    if any(block.is_answered for block in population.program.amount_blocks):
        return True
    return any(forecast.is_answered for forecast in forecasts(population.program) if forecast.level is TASK)


def _posterior(fitted: Fitted, population: Evaluator, table: Table) -> Evaluator:
    """Over each person's tastes given their answers in the population's `table`, or else those that were fitted."""
    model, sample = population.model, population.sample
    values, threads = fitted.result.values, fitted.threads
    if "person" in model.roles and not _has_answers(population):
        return posterior_on(sample, fitted.problem, fitted.points, values, threads)
    problem = prepare(model, table, threads, sample.coding)
    points = fitted.points_for(problem)
    if problem.sample.table.height == sample.table.height:
        return Evaluator.of_posterior(problem, points, threads)
    # A `keep` left the unanswered tasks out of the likelihood, but they too are to be forecast.
    if "person" not in model.roles:
        message = f"some tasks of {sample.name} have no answer, and without `person` no other task speaks for them"
        raise error("no-answers", None, message, "give the answers, or predict without them")
    return posterior_on(sample, problem, points, values, threads)
