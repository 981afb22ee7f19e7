"""Fitting the variants of a model with options: all of them, or stepwise when they are many."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from choicelang.analysis.whole_fit import origin
from choicelang.dsl.checker import with_options
from choicelang.dsl.diagnostics import ChoiceError, Diagnostic, error
from choicelang.dsl.model import CheckedModel
from choicelang.dsl.syntax import Option
from choicelang.fitting.checks import check_problem
from choicelang.fitting.pipeline import FitOptions, solve
from choicelang.frozen import frozen
from choicelang.runtime.data.saved_fits import columns_behind
from choicelang.runtime.data.tables import Table, Wanted, load_table
from choicelang.runtime.problem import prepare
from choicelang.runtime.results.result import Result

STEPWISE_ABOVE = 256  # variants
MOST_VARIANTS = 4096  # for a search that is asked to fit them all
BETTER = 1e-3  # the fall in BIC for which a stepwise search moves, so that rounding cannot decide

Values = tuple[str, ...]  # one for each option


@frozen
class Variant:
    """One combination of options, with its result or the errors that kept it from having one."""

    options: dict[str, str]
    result: Result | None = None
    errors: tuple[Diagnostic, ...] = ()
    warnings: tuple[str, ...] = ()  # their codes

    @property
    def bic(self) -> float:
        """Infinite unless the fit converged, so that no other can be best."""
        return self.result.bic if self.result and self.result.converged else math.inf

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
    fitter = _Fitter(model, data, how, "" if stepwise else f" of {total:,}")
    if stepwise:
        _descend(fitter, first, choices)
    else:
        for values in itertools.product(*choices):
            fitter.fit(values)
    return _findings(list(fitter.fitted.values()), total, stepwise)


def _descend(fitter: "_Fitter", current: Values, choices: Sequence[Sequence[str]]) -> None:
    """Move to the best variant that differs in one option and has the same sample, until none is better."""
    while True:
        here = fitter.fit(current)
        near = {values: fitter.fit(values) for values in _neighbours(current, choices)}
        comparable = [values for values, one in near.items() if here.sample in (None, one.sample)]
        best = min(comparable, key=lambda values: near[values].bic, default=None)
        if best is None or not near[best].bic < here.bic - BETTER:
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
    ranked = [sorted(group, key=lambda variant: variant.bic) for group in groups.values()]
    return RankedVariants(ranked, [variant for variant in variants if not variant.result], total, stepwise)


class _Fitter:
    """Fits each variant once, and reads the data once for them all."""

    def __init__(self, model: CheckedModel, data: object, how: FitOptions, out_of: str) -> None:
        self.model, self.data, self.how, self.out_of = model, data, how, out_of
        self.fitted: dict[Values, Variant] = {}
        self.checked = False  # once any variant is, since all have the same `person`
        self.codes: list[str] = []  # of the current variant's warnings
        self.warned: set[tuple[str, str]] = set()
        self.table = _table_for_all(model, data)

    def fit(self, values: Values) -> Variant:
        if values not in self.fitted:
            options = dict(zip(self.model.options, values, strict=True))
            try:
                self.codes = []
                result = self._result(with_options(self.model, options))
                self.fitted[values] = Variant(options, result, warnings=tuple(dict.fromkeys(self.codes)))
            except ChoiceError as refusal:
                self.fitted[values] = Variant(options, errors=refusal.diagnostics)
        return self.fitted[values]

    def _warn(self, warning: Diagnostic) -> None:
        """Pass on a warning for the first variant that has it."""
        if warning.code != "no-person":  # That is about them all.
            self.codes.append(warning.code)
        if (key := (warning.code, str(warning.span))) not in self.warned:
            self.warned.add(key)
            self.how.warn(warning)

    def _result(self, model: CheckedModel) -> Result:
        heading = f"variant {len(self.fitted) + 1:,}{self.out_of}"
        how = replace(self.how, warn=self._warn, progress=lambda text: self.how.progress(f"{heading}: {text}"))
        how.progress("compiling")
        problem = prepare(model, self.table, how.threads)
        checks = check_problem(problem, self.data, seek_panel=not self.checked)
        self.checked = True
        return solve(problem, checks, origin(model, self.data), how).result


def _table_for_all(model: CheckedModel, data: object) -> Table:
    """The columns that any variant reads. The statements about tables are the same in all."""
    names = columns_behind(replace(model, statements=model.written))
    return load_table(model.tables, Wanted(names | columns_behind(model)), data)
