"""A model, from a file or from text."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from choicelang.analysis.figures.labels import labels_of
from choicelang.analysis.whole_fit import check_all, fit_model
from choicelang.api.caller import embedded, warn
from choicelang.api.check import Check
from choicelang.api.class_fits import ClassFits
from choicelang.api.document import Document
from choicelang.api.fit import Fit, load_fit
from choicelang.api.prediction import Predicting
from choicelang.dsl.checker import check, with_options, with_settings
from choicelang.dsl.diagnostics import Source, error
from choicelang.dsl.parser import read_source
from choicelang.fitting.pipeline import FitOptions
from choicelang.runtime.execution.forks import fork_safe_methods
from choicelang.runtime.problem import prepare
from choicelang.runtime.results.result import Result

if TYPE_CHECKING:
    from choicelang.analysis.prediction.application import Application
    from choicelang.analysis.prediction.request import Request
    from choicelang.api.designs import ChoiceDesign
    from choicelang.api.variants import Variants

Options = Mapping[str, str | float] | None


@fork_safe_methods
class Model(Predicting):
    """A checked model. In text given here, a `data` file is relative to the working directory.

    `options`, here or in any method, chooses values for the model's `option` lines.
    """

    def __init__(self, text: str | Source, options: Options = None) -> None:
        source = embedded(text.replace("\r\n", "\n")) if isinstance(text, str) else text
        self.checked = check(replace(source, options=options) if options else source)
        self._held = dict(options or {})

    def __str__(self) -> str:
        return self.checked.source.text

    def _applied(self, request: "Request") -> "Application":
        from choicelang.analysis.prediction.application import Application

        return Application.of_model(self.checked, request)

    def check(self, data: object = None, *, options: Options = None, threads: int | None = None) -> Check:
        """Find mistakes without fitting, and describe the sample. `fit` does the same first."""
        from choicelang.fitting.checks.level_counts import level_counts

        problem = prepare(with_options(self.checked, options), data, threads)
        checks = check_all(problem, data)
        checks.enforce()
        for warning in checks.warnings:
            warn(warning)
        estimated = [item.name for item in problem.program.parameters.items if not item.fixed]
        return Check(estimated, checks.warnings, checks.sample, level_counts(problem), labels_of(problem.program))

    def fit(
        self,
        data: object = None,
        *,
        options: Options = None,
        method: str | None = None,
        chains: int | None = None,
        iterations: int | None = None,
        draws: int | None = None,
        seed: int | None = None,
        starts: int | None = None,
        start: Fit | Result | str | PathLike[str] | None = None,
        errors: str | None = None,
        threads: int | None = None,
        scheduler: object = None,
        allow_unidentified: bool = False,
        progress: Callable[[str], None] = lambda message: None,
    ) -> Fit:
        """Estimate the model. `data` is a pandas, polars or Arrow frame or a path; by default, the model's own.

        `start` is an earlier fit or its file, whose estimates start the parameters of the same names. `errors` is
        `robust`, `hessian` or `bhhh`: the covariance behind every test and interval.
        `method="bayes"` samples the posterior, in `chains` of `iterations` each or until the diagnostics pass.
        With `scheduler`, a Dask scheduler's address or a client, the starts are explored on its cluster.
        Ctrl-C raises `FitInterrupted`, a `KeyboardInterrupt` whose `result` serves as `start`.
        """
        model = with_settings(with_options(self.checked, options), draws=draws, seed=seed, starts=starts, errors=errors)
        model = with_settings(model, method=method, chains=chains, iterations=iterations)
        earlier = load_fit(start) if isinstance(start, str | PathLike) else start
        earlier = earlier.result if isinstance(earlier, Fit) else earlier
        if not isinstance(earlier, Result | None):
            raise error(
                "bad-start", None, "`start` must be a fit, or the path of a saved one", "for a number, use `starts`"
            )
        how = FitOptions(None, threads, scheduler, allow_unidentified, progress, warn)
        return Fit(fit_model(model, data, how, earlier), data)

    def fit_classes(
        self,
        counts: Iterable[int],
        data: object = None,
        *,
        options: Options = None,
        draws: int | None = None,
        seed: int | None = None,
        starts: int | None = None,
        errors: str | None = None,
        threads: int | None = None,
        scheduler: object = None,
        progress: Callable[[str], None] = lambda message: None,
    ) -> ClassFits:
        """Fit the model with each of these numbers of classes, on every core or on a Dask `scheduler`."""
        from choicelang.analysis.class_fits import fit_class_counts
        from choicelang.fitting.class_counts import with_class_counts

        models = with_class_counts(
            with_settings(with_options(self.checked, options), draws=draws, seed=seed, starts=starts, errors=errors),
            counts,
        )
        fits = fit_class_counts(models, data, FitOptions(None, threads, scheduler, progress=progress, warn=warn))
        return ClassFits({number: Fit(fitted, data) for number, fitted in fits.items()})

    def search(
        self,
        data: object = None,
        *,
        options: Options = None,
        stepwise: bool | None = None,
        draws: int | None = None,
        seed: int | None = None,
        starts: int | None = None,
        threads: int | None = None,
        scheduler: object = None,
        progress: Callable[[str], None] = lambda message: None,
    ) -> "Variants":
        """Fit the variants that the model's options make, and rank them by BIC. Those in `options` are held.

        By default it fits them all if they are at most 256, and else goes `stepwise`, one option at a time.
        It uses every core, or a Dask `scheduler`.
        """
        from choicelang.analysis.variant_search import search_variants
        from choicelang.api.variants import Variants

        model = with_settings(self.checked, draws=draws, seed=seed, starts=starts)
        how = FitOptions(threads=threads, scheduler=scheduler, progress=progress, warn=warn)
        return Variants(search_variants(model, data, how, self._held | dict(options or {}), stepwise))

    def explain(
        self, data: object = None, *, options: Options = None, derivatives: bool = False, code: bool = False
    ) -> Document:
        """The model in words and equations. Only `code`, the generated kernel, cannot do without the data."""
        from choicelang.api.explanation import explain_model

        return explain_model(with_options(self.checked, options), data, derivatives, code)

    def design(
        self,
        tasks: int | None = None,
        *,
        blocks: int | None = None,
        evaluate: object = None,
        criterion: str = "d",
        prior: Fit | str | PathLike[str] | None = None,
        values: Mapping[str, float] | None = None,
        respondents: object = None,
        balance: bool = False,
        varying: int | None = None,
        allow_dominated: bool = False,
        seconds: float | None = None,
        options: Options = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: Callable[[str], None] = lambda message: None,
    ) -> "ChoiceDesign":
        """Choose `tasks` from the model's `levels`, shared among `blocks`, or `evaluate` a design's file or frame.

        `criterion` is d, a, s or wtp. `prior` is a pilot's fit, and `values` replace assumed values by name.
        `respondents` is a frame or file of people's own columns. With `varying`, at most so many attributes differ.
        Ctrl-C raises a `KeyboardInterrupt` whose `frame` is the best design so far.
        """
        from choicelang.api.designs import ChoiceDesign
        from choicelang.experiments.design.designing import evaluate_design, make_design
        from choicelang.experiments.design.problem import DesignOptions
        from choicelang.runtime.execution.blas import one_blas_thread

        model = with_settings(with_options(self.checked, options), seed=seed)
        fit = load_fit(prior) if isinstance(prior, str | PathLike) else prior
        if not isinstance(fit, Fit | None):
            raise error(
                "bad-prior", None, "`prior` must be a fit, or the path of a saved one", "use `values` for numbers"
            )
        pilot = fit.result if fit else None
        asked = DesignOptions(
            tasks,
            blocks,
            criterion,
            pilot,
            values or {},
            respondents,
            balance,
            varying,
            allow_dominated,
            seconds,
            threads,
        )
        with one_blas_thread():
            found = make_design(model, asked, progress) if evaluate is None else evaluate_design(model, evaluate, asked)
        for warning in found.warnings:
            warn(warning)
        return ChoiceDesign(found)

    def simulate(
        self,
        design: object = None,
        *,
        options: Options = None,
        people: int | None = None,
        tasks: int | None = None,
        values: Mapping[str, float] | None = None,
        result: Fit | str | PathLike[str] | None = None,
        true: Sequence[str] = (),
        seed: int | None = None,
    ) -> pl.DataFrame:
        """Draw answers to a `design`, a frame or a path; by default, random from `levels`, or the model's own data.

        `values` override the estimates in `result`, and those the model's `param` lines. `true` names `let`s to keep.
        """
        from choicelang.experiments.simulation import read_design, simulate

        model = with_settings(with_options(self.checked, options), seed=seed)
        fit = load_fit(result) if isinstance(result, str | PathLike) else result
        rows = read_design(model, design, people, tasks)
        return simulate(model, rows, values or {}, model.settings.seed, fit.result if fit else None, true).frame


def load(path: str | PathLike[str], options: Options = None) -> Model:
    """Read a `.choice` file."""
    return Model(read_source(Path(path)), options)
