"""A fitted model, fresh or saved."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from choicelang.analysis.fitted import Fitted
from choicelang.api.attributes import ResultAttributes
from choicelang.api.document import Document
from choicelang.api.prediction import Predicting
from choicelang.dsl.diagnostics import ChoiceError
from choicelang.dsl.syntax import Data, Join
from choicelang.files import RESULT, note_input
from choicelang.report import terminal
from choicelang.report.formats import WITH_PLOTS, format_of
from choicelang.report.sections import result_tables
from choicelang.runtime.data.writing import home_folder, writing
from choicelang.runtime.execution.forks import call_fork_safe, fork_safe_methods, send_whole
from choicelang.runtime.results.posterior import DIAGNOSTICS
from choicelang.runtime.results.result import Estimate, Result
from choicelang.runtime.results.saved import read_result, to_json
from choicelang.runtime.results.welfare import MoneyValue

if TYPE_CHECKING:
    from choicelang.analysis.posterior.held_out import HeldOutScore
    from choicelang.analysis.prediction.application import Application
    from choicelang.analysis.prediction.request import Request
    from choicelang.api.bootstrap import Bootstrap
    from choicelang.api.comparison import Comparison
    from choicelang.report.plots.canvas import Plot
    from choicelang.runtime.results.conjoint import Proportion, Subgroup, Uptake


@fork_safe_methods
class Fit(ResultAttributes, Predicting):
    """Everything in the saved result is an attribute too: `aic`, `n_tasks`, `covariance`, `wtp`, `derived`."""

    def __init__(self, fitted: Fitted, data: object = None) -> None:
        self.fitted = fitted
        self._data = data  # as given in place of the model's own

    @property
    def result(self) -> Result:
        return self.fitted.result

    @property
    def estimates(self) -> pl.DataFrame:
        """A row for each parameter, with the columns of the saved result."""
        rows = [{"parameter": name, **found} for name, found in self.parameters.items()]
        kinds = {item.name: pl.Boolean if item.type is bool else pl.Float64 for item in fields(Estimate)}
        kinds = {name: kind for name, kind in kinds.items() if self.posterior or name not in DIAGNOSTICS}
        flags = dict.fromkeys(("implied", "calibrated", "undetermined"), pl.Boolean)
        frame = pl.DataFrame(rows, {"parameter": pl.String} | kinds | {"limit": pl.String} | flags)
        return frame.with_columns(pl.col(*flags).fill_null(False))

    def __reduce__(self) -> tuple:
        """Between processes a fit travels as its result, without its data and kernel."""
        return Fit, (Fitted(self.result),)

    def __repr__(self) -> str:
        return terminal.render(result_tables(self.result))

    def people(self) -> pl.DataFrame:
        """Each person's log-likelihood and class probabilities, and the posterior mean and spread of their tastes."""
        from choicelang.analysis.prediction.people import people

        return people(self.fitted)

    def explain(self, *, derivatives: bool = False, code: bool = False, person: object = None) -> Document:
        """The model in words and equations. `person` is the label of one whose likelihood is worked through."""
        from choicelang.api.explanation import explain_fit

        return explain_fit(self.fitted, derivatives, code, person)

    def _applied(self, request: "Request") -> "Application":
        from choicelang.analysis.prediction.application import Application

        return Application.of_fit(self.fitted, request, self._data)

    def held_out(self, data: object) -> dict[str, "HeldOutScore"]:
        """The hit rate and log score of each `choice` block, on answered tasks that the fit has not seen."""
        from choicelang.analysis.posterior.held_out import held_out_scores

        return held_out_scores(self.fitted, data)

    def calibrate(
        self,
        shares: object,
        data: object = None,
        *,
        weight: str | float | None = None,
        tables: Mapping[str, str | PathLike[str]] | None = None,
    ) -> "Fit":
        """A new fit whose constants give these `shares`: a path or a frame, or a mapping by alternative."""
        from choicelang.analysis.prediction.calibration import calibrate
        from choicelang.analysis.prediction.request import Request

        result = calibrate(self.fitted, shares, Request(data, weight=weight, tables=tables or {}), self._data)
        return Fit(self.fitted.at(result), self._data)

    def export(self, folder: str | PathLike[str], *, to: str = "activitysim", name: str | None = None) -> list[Path]:
        """Write another program's files for this fit, and give their paths. Their names start with `name`."""
        from choicelang.analysis.export import write_export

        _note_inputs(self.fitted)
        return write_export(self.fitted, Path(folder), to, name or Path(self.result.model.file).stem.strip("<>"))

    def krinsky_robb(self, count: int = 10_000, *, seed: int | None = None) -> dict[str, pl.DataFrame]:
        """Draws of the `parameters`, and of the `derived`, `wtp` and `surplus` that follow from each."""
        from choicelang.analysis.uncertainty.draws import figure_draws

        return figure_draws(self.fitted, count, self.result.settings.seed if seed is None else seed)

    def posterior_draws(self) -> pl.DataFrame:
        """The saved draws of a Bayesian fit, with a row for each `.chain` and `.iteration`."""
        from choicelang.analysis.posterior.export import draws_frame

        return draws_frame(self.result)

    def to_arviz(self) -> Any:
        """The saved draws of a Bayesian fit's free parameters, as ArviZ's `InferenceData`."""
        from choicelang.analysis.posterior.export import inference_data

        return inference_data(self.result)

    def person_wtp(self) -> pl.DataFrame:
        """Each person's mean willingness to pay, given their answers."""
        from choicelang.analysis.welfare.wtp import person_wtp

        return pl.DataFrame({"person": self.fitted.problem.sample.person_column} | person_wtp(self.fitted))

    def importance(self, *, opt_out: str | None = None) -> dict[str, "Proportion"]:
        """Each attribute's share of the sum of the ranges of part-worths, averaged over people."""
        from choicelang.analysis.conjoint.importance import importance

        return importance(self.fitted, opt_out)

    def preference_shares(self) -> dict[str, "Proportion"]:
        """For MaxDiff, the chance that each item would be picked as best from them all."""
        from choicelang.analysis.conjoint.preference_shares import preference_shares

        return preference_shares(self.fitted)

    def constant_wtp(self, *, against: str | None = None) -> dict[str, MoneyValue]:
        """What each alternative's constant is worth `against` another's; by default, the opt-out's or the base's."""
        from choicelang.analysis.conjoint.constants import constant_wtp

        return constant_wtp(self.fitted, against)

    def wtp_by(self, name: str) -> dict[str, "Subgroup"]:
        """Willingness to pay for each value of a column, a `let` or an expression such as `age > 40`."""
        from choicelang.analysis.conjoint.subgroups import wtp_by

        return wtp_by(self.fitted, name)

    def uptake(
        self, product: str | None = None, *, prices: Sequence[float] = (), opt_out: str | None = None
    ) -> "Uptake":
        """The chance that one product is taken over the opt-out, by price. A `product` is like `brand = "bolt"`."""
        from choicelang.analysis.conjoint.uptake import uptake

        return uptake(self.fitted, product, prices, opt_out)

    def bootstrap(
        self,
        replicates: int = 200,
        *,
        seed: int | None = None,
        map: Callable[[Callable, Iterable], Iterable] | None = None,
        scheduler: object = None,
        progress: Callable[[str], None] = lambda message: None,
    ) -> "Bootstrap":
        """Refit on resampled people or clusters: on every core, on a Dask `scheduler`, or through a pool's `map`."""
        from choicelang.analysis.uncertainty.bootstrap import bootstrap
        from choicelang.api.bootstrap import Bootstrap

        map_safely = map and (lambda function, tasks: map(partial(call_fork_safe, function), tasks))
        return Bootstrap(bootstrap(self.fitted, replicates, seed, map_safely, scheduler, progress), self.result)

    def report(
        self, path: str | PathLike[str] | None = None, format: str | None = None, plots: bool = True
    ) -> Document:
        """Equations, tables and plots. Given a `path`, they are also written there: see `Document.save`."""
        from choicelang.report.contents import report_items

        plots = plots and (not path or format_of(Path(path), format) in WITH_PLOTS)
        document = Document(Path(self.result.model.file).stem.strip("<>"), report_items(self.fitted, plots))
        if path:
            document.save(path, format)
        return document

    def table(self, **options: Any) -> Document:
        """A table for a paper, with the options of `choicelang.table`."""
        from choicelang.api.tables import table

        return table(self, **options)

    def plot(self, kind: str = "coefficients", **options: Any) -> "Plot":
        """A matplotlib figure, with the kinds and options of `choicelang.plot`."""
        from choicelang.api.tables import plot

        return plot(self, kind=kind, **options)

    def validate(self, folds: int = 2, *, seed: int | None = None, scheduler: object = None) -> "Comparison":
        """Hold out each fold of people in turn, fit to the others, and predict it."""
        from choicelang.api.comparison import compare

        return compare(self, folds=folds, seed=seed, scheduler=scheduler)

    def summary(self) -> Document:
        """The tables that the fit prints, as a document for any format."""
        return Document(Path(self.result.model.file).stem.strip("<>"), result_tables(self.result))

    tables = summary

    def to_latex(self) -> str:
        return self.summary().to_latex()

    def to_markdown(self) -> str:
        return self.summary().to_markdown()

    def to_csv(self) -> str:
        return self.summary().to_csv()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def to_json(self) -> str:
        return to_json(self.result, Path())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result as JSON, which `load_fit` and the other commands read."""
        _note_inputs(self.fitted)
        with writing(Path(path), may_replace=RESULT) as draft:
            draft.write_text(to_json(self.result, home_folder(Path(path))), encoding="utf-8")


def load_fit(path: str | PathLike[str], data: object = None, *, threads: int | None = None) -> Fit:
    """Open a saved result. `data` are those it was fitted to, if they were a frame or have moved."""
    fit = _reopened(read_result(Path(path)), data, threads)
    _note_inputs(fit.fitted)
    return fit


def _reopened(result: Result, data: object, threads: int | None) -> Fit:
    return Fit(Fitted(result, data=data, threads=threads), data)


send_whole(Fit, lambda fit: (_reopened, (fit.result, fit._data, fit.fitted.threads)))


def _note_inputs(fitted: Fitted) -> None:
    """Keep a fit's model and data from being overwritten, even where they need not be read again."""
    origin = fitted.result.model
    note_input(origin.file, "a model")
    files: list[str | Path] = [origin.data] if origin.data else []
    with suppress(ChoiceError):  # Whatever needs the model will report its mistake.
        for step in fitted.model.tables:
            if isinstance(step, Join) or (isinstance(step, Data) and not (origin.data or origin.frame)):
                files.append(fitted.model.source.data_folder / step.path.text)
    for file in files:
        note_input(file, "data")
