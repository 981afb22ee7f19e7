"""Comparing fits."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from choicelang.api.document import Document
from choicelang.api.fit import Fit
from choicelang.dsl.checker import with_settings
from choicelang.dsl.diagnostics import error
from choicelang.runtime.execution.forks import fork_safe
from choicelang.runtime.results.records import plain
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.saved import json_text

if TYPE_CHECKING:
    from choicelang.analysis.comparison.findings import ComparisonFindings

STATISTICS = ("loglik", "n_parameters", "n_persons", "n_tasks", "aic", "bic", "caic", "rho_squared_adjusted")


class Comparison(Document):
    def __init__(self, results: Mapping[str, Result], found: "ComparisonFindings") -> None:
        from choicelang.report.comparison import comparison_items

        models = f"{len(results)} models" if found.against else ", ".join(results)
        title = f"{'Comparison' if len(results) > 1 else 'Validation'} of {models}"
        super().__init__(title, comparison_items(results, found))
        self._results, self._found = results, found
        self.against = found.against
        self.tests, self.poe_tests, self.refused = found.tests, found.poe_tests, found.refused
        self.squared_deviance, self.validation = found.squared_deviance, found.validation

    @property
    def converged(self) -> bool:
        """Whether the fit to every fold did."""
        return all(fold.converged for folds in self.validation.values() for fold in folds)

    def to_json(self) -> str:
        models: dict[str, object] = {
            name: {key: getattr(result, key) for key in STATISTICS} | {"loglik_choices": result.figures.loglik_choices}
            for name, result in self._results.items()
        }
        return json_text({"models": models} | plain(self._found))


@fork_safe
def compare(
    *fits: Fit,
    names: Sequence[str] | None = None,
    tests: str | Sequence[str] | None = None,
    folds: int | None = None,
    seed: int | None = None,
    against: str | None = None,
    all_pairs: bool = False,
    scheduler: object = None,
    progress: Callable[[str], None] = lambda message: None,
) -> Comparison:
    """Set fits side by side, and test each pair.

    `tests` are among `lr`, `bas`, `vuong`, `waic` and `poe`; by default, all that are valid.
    `folds` adds validation by person, on every core or on a Dask `scheduler`. More than five fits get a row each,
    and are tested only against the best unless `all_pairs` is set. `against` names another in its place.
    """
    from choicelang.analysis.comparison import findings
    from choicelang.analysis.comparison.pairs import NamedFit

    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise error("invalid-comparison", None, "`compare` takes fits, each as an argument", "write `compare(a, b)`")
    if any(fit.result.calibration for fit in fits):
        message = "a calibrated result is at no maximum of the likelihood, so its fit cannot be tested"
        raise error("invalid-comparison", None, message, "compare the fits as they were before calibration")
    if names is None:
        names = distinct([Path(fit.result.model.file).stem for fit in fits])
    if len(set(names)) != len(fits) or len(names) != len(fits):
        raise error("invalid-comparison", None, "`names` must have a different name for each fit")
    entries = [NamedFit(name, fit.fitted) for name, fit in zip(names, fits, strict=True)]
    seed = with_settings(fits[0].fitted.model, seed=seed).settings.seed
    found = findings.compare(
        entries, [tests] if isinstance(tests, str) else tests, folds, seed, progress, scheduler, against, all_pairs
    )
    return Comparison({entry.name: entry.fitted.result for entry in entries}, found)


def distinct(names: Sequence[str]) -> list[str]:
    """The names, numbered if any two are alike."""
    names = [name.strip("<>") for name in names]
    return names if len(set(names)) == len(names) else [f"{name} {at}" for at, name in enumerate(names, 1)]
