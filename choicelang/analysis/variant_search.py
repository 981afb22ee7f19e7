"""Fitting the variants of a model with options: all of them, or stepwise when they are many."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from choicelang.analysis.whole_fit import origin
from choicelang.dsl.checker import check, with_options
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, Source, error
from choicelang.dsl.model import CheckedModel
from choicelang.dsl.settings import Settings
from choicelang.dsl.syntax import Option
from choicelang.fitting.checks import CheckReport, check_problem
from choicelang.fitting.pipeline import FitOptions, solve
from choicelang.frozen import frozen
from choicelang.runtime.data.saved_fits import columns_behind
from choicelang.runtime.data.tables import Table, Wanted, load_table
from choicelang.runtime.execution.blas import one_blas_thread
from choicelang.runtime.execution.pools import Pool, pool
from choicelang.runtime.problem import Problem, prepare
from choicelang.runtime.results.result import Origin, Result

STEPWISE_ABOVE = 256  # variants
MOST_VARIANTS = 4096  # for a search that is asked to fit them all
BETTER = 1e-3  # the fall in the criterion for which a stepwise search moves, so that rounding cannot decide
_ON_WORKER = FitOptions(threads=1)
_check_without_panel = partial(check_problem, seek_panel=False)

Values = tuple[str, ...]  # one for each option


@frozen
class Variant:
    """One combination of options, with its result or the errors that kept it from having one."""

    options: dict[str, str]
    result: Result | None = None
    errors: tuple[Diagnostic, ...] = ()
    warnings: tuple[str, ...] = ()  # their codes

    @property
    def criterion(self) -> float:
        """BIC, or WAIC for a Bayesian fit. It is infinite unless the fit converged, so that no other can be best."""
        if not (self.result and self.result.converged):
            return math.inf
        return self.result.posterior.waic if self.result.posterior else self.result.bic

    @property
    def sample(self) -> tuple[str | None, ...] | None:
        """What variants must share for their likelihoods to be comparable: the answers and their weights."""
        found = self.result.sample.fingerprint if self.result else None
        return (found.answers, found.measures, found.weights) if found else None


@frozen
class RankedVariants:
    """`groups` hold the variants that were fitted to each sample, best first. `total` counts all that there are."""

    groups: list[list[Variant]]
    failed: list[Variant]
    total: int
    stepwise: bool


def search_variants(
    model: CheckedModel, data: object, how: FitOptions, fixed: Mapping[str, object], stepwise: bool | None = None
) -> RankedVariants:
    """Search over the options that are not `fixed`. If no variant can be fitted, the first one's error is raised."""
    if not model.options:
        fix = 'add a line such as `option form = ["linear", "log"]`, and test it with `if`'
        raise error("no-options", None, f"{model.source.name} has no options to search", fix)
    model = with_options(model, fixed)
    first = tuple(str(value) for value in (model.source.options or {}).values())
    choices = [(at,) if name in fixed else own for (name, own), at in zip(model.options.items(), first, strict=True)]
    total = math.prod(map(len, choices))
    stepwise = total > STEPWISE_ABOVE if stepwise is None else stepwise
    if not stepwise and total > MOST_VARIANTS:
        message = f"{model.source.name} has {total:,} variants, and at most {MOST_VARIANTS:,} can all be fitted"
        raise error(
            "too-many-variants",
            next(line.span for line in reversed(model.written) if isinstance(line, Option)),
            message,
            "search stepwise, or fix some options with `--option`",
        )
    with pool(how.scheduler, cores=how.threads) as workers:
        fitter = _Fitter(model, data, replace(how, scheduler=None), workers, "" if stepwise else f" of {total:,}")
        if stepwise:
            _descend(fitter, first, choices)
        else:
            fitter.fit(itertools.product(*choices))
    return _findings(list(fitter.fitted.values()), total, stepwise)


def _descend(fitter: "_Fitter", current: Values, choices: Sequence[Sequence[str]]) -> None:
    """Move to the best variant that differs in one option and has the same sample, until none is better."""
    while True:
        near = fitter.fit([current, *_neighbours(current, choices)])
        here = near.pop(current)
        comparable = [values for values, one in near.items() if here.sample in (None, one.sample)]
        best = min(comparable, key=lambda values: near[values].criterion, default=None)
        if best is None or not near[best].criterion < here.criterion - BETTER:
            return
        current = best


def _neighbours(current: Values, choices: Sequence[Sequence[str]]) -> Iterator[Values]:
    for at, values in enumerate(choices):
        yield from ((*current[:at], value, *current[at + 1 :]) for value in values if value != current[at])


def _findings(variants: list[Variant], total: int, stepwise: bool) -> RankedVariants:
    groups: dict[object, list[Variant]] = {}
    for variant in variants:
        if variant.result:
            groups.setdefault(variant.sample, []).append(variant)
    if not groups:
        raise ChoiceError(*variants[0].errors)
    ranked = [sorted(group, key=lambda variant: variant.criterion) for group in groups.values()]
    return RankedVariants(ranked, [variant for variant in variants if not variant.result], total, stepwise)


class _Fitter:
    """Fits each variant once, and reads the data once for them all."""

    def __init__(self, model: CheckedModel, data: object, how: FitOptions, workers: Pool, out_of: str) -> None:
        self.fitted: dict[Values, Variant] = {}
        self._data = data
        self._how = replace(
            how, progress=lambda text: how.progress(f"variant {len(self.fitted) + 1:,}{out_of}: {text}")
        )
        self._workers = workers
        self._job = _VariantJob(model.source, model.settings, _table_for_all(model, data), origin(model, data))
        self._has_sought_panel = False  # once is enough, since all variants have the same `person`
        self._warned: set[tuple[str, str]] = set()

    def fit(self, wanted: Iterable[Values]) -> dict[Values, Variant]:
        wanted = list(wanted)
        due = [values for values in wanted if values not in self.fitted]
        while due and not self._has_sought_panel:
            values = due.pop(0)
            self._add(values, self._job(values, self._how, self._check_first))
        found = self._workers.map(self._job, due, here=partial(self._job, how=self._how))
        for values, outcome in zip(due, found, strict=True):
            self._add(values, outcome)
        return {values: self.fitted[values] for values in wanted}

    def _check_first(self, problem: Problem) -> CheckReport:
        checks = check_problem(problem, self._data)
        self._has_sought_panel = True
        return checks

    def _add(self, values: Values, outcome: tuple[Variant, list[Diagnostic]]) -> None:
        """Keep a variant, and pass on each warning that no earlier one had."""
        self.fitted[values], warnings = outcome
        self._how.progress("fitting")
        for warning in warnings:
            if (key := (warning.code, str(warning.span))) not in self._warned:
                self._warned.add(key)
                self._how.warn(warning)


@frozen(eq=False)
class _VariantJob:
    """All that a worker needs to fit any variant."""

    source: Source
    settings: Settings
    table: Table
    origin: Origin

    def __call__(
        self,
        values: Values,
        how: FitOptions = _ON_WORKER,
        checking: Callable[[Problem], CheckReport] = _check_without_panel,
    ) -> tuple[Variant, list[Diagnostic]]:
        """The variant with these values of the options, and its warnings."""
        options = dict(zip(self.source.options or {}, values, strict=True))
        warnings: list[Diagnostic] = []
        how.progress("compiling")
        try:
            model = replace(check(replace(self.source, options=options)), settings=self.settings)
            with one_blas_thread():
                problem = prepare(model, self.table, how.threads)
                how = replace(how, warn=warnings.append)
                result = solve(problem, checking(problem), replace(self.origin, options=options), how).result
        except ChoiceError as refusal:
            return Variant(options, errors=refusal.diagnostics), warnings
        codes = (warning.code for warning in warnings if warning.code != "no-person")  # That is about them all.
        return Variant(options, result, warnings=tuple(dict.fromkeys(codes))), warnings


def _table_for_all(model: CheckedModel, data: object) -> Table:
    """The columns that any variant reads. The statements about tables are the same in all."""
    names = columns_behind(replace(model, statements=model.written))
    return load_table(model.tables, Wanted(names | columns_behind(model)), data)
