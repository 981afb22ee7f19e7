"""A comparison from beginning to end."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations

from choicelang.analysis.comparison import poe
from choicelang.analysis.comparison.fit_tests import FitTest, Pair
from choicelang.analysis.comparison.pairs import NamedFit, coarsest, refusal, units
from choicelang.analysis.comparison.predictive import waic_test
from choicelang.analysis.comparison.validation import Fold, assign_folds, squared_deviance, validate
from choicelang.dsl.diagnostics import ChoiceError, did_you_mean, error, listed
from choicelang.runtime.results.fingerprints import difference
from choicelang.runtime.results.records import Record
from choicelang.runtime.results.result import Result

FIT_TESTS: dict[str, tuple[str, Callable[[Pair], FitTest]]] = {
    "lr": ("likelihood ratio", Pair.likelihood_ratio),
    "bas": ("Ben-Akiva-Swait", Pair.ben_akiva_swait),
    "vuong": ("Vuong", Pair.vuong),
    "waic": ("WAIC", waic_test),
}
TESTS = (*FIT_TESTS, "poe")
MOST_SIDE_BY_SIDE = 5  # with more models, each is tested against one, since the pairs grow with the square


class RefusedTest(Record):
    """A test that has no meaning for a pair of models."""

    test: str
    models: tuple[str, str]
    reason: str


@dataclass
class ComparisonFindings:
    same_sample: bool = True
    against: str | None = None  # the model against which each is tested, unless every pair is
    tests: list[FitTest] = field(default_factory=list)
    poe_tests: list[poe.PoeTest] = field(default_factory=list)
    refused: list[RefusedTest] = field(default_factory=list)
    squared_deviance: dict[str, float | None] = field(default_factory=dict)
    validation: dict[str, list[Fold]] = field(default_factory=dict)


def compare(
    entries: list[NamedFit],
    tests: Sequence[str] | None,
    folds: int | None,
    seed: int,
    progress: Callable[[str], None],
    scheduler: object = None,
    against: str | None = None,
    all_pairs: bool = False,
) -> ComparisonFindings:
    """Test each pair of fits, or each fit `against` one, and validate each if there are `folds`.

    Without `tests`, all that are valid are made. One that was asked for and is not valid is an error.
    """
    found = ComparisonFindings(same_sample=_check_comparable(entries, tests, folds))
    found.against = _reference(entries, against, all_pairs, found.same_sample)
    pairs = [pair for pair in combinations(entries, 2) if found.against in (None, pair[0].name, pair[1].name)]
    fold_of = assign_folds(leader := coarsest(entries), folds, seed) if folds is not None else None

    @contextmanager
    def attempt(test: str, models: tuple[str, str]) -> Iterator[None]:
        try:
            yield
        except ChoiceError as refused:
            first = refused.diagnostics[0]
            if tests:
                raise refusal(f"no {test} test of {listed(models)}: {first.message}", first.fix) from None
            found.refused.append(RefusedTest(test, models, first.message))

    for first, second in pairs:
        progress(f"{first.name} against {second.name}")
        pair = Pair(first, second)
        bayesian = any(result.posterior for result in pair.results)
        usual = [name for name in FIT_TESTS if (name == "waic") == bayesian]
        for name in (name for name in FIT_TESTS if name in (usual if tests is None else tests)):
            title, test = FIT_TESTS[name]
            with attempt(title, pair.names):
                if bayesian and name not in usual:
                    raise refusal("it needs two maxima of the likelihood", "for two Bayesian fits, use `--test waic`")
                found.tests.append(test(pair))
    amounts: dict[str, dict[str, poe.DrawnAmount]] = {}
    unasked = [] if found.against else [pair for pair in pairs if all(map(_has_amounts, pair))]
    for first, second in unasked if tests is None else pairs if "poe" in tests else ():
        with attempt("Poe", (first.name, second.name)):
            for entry in (first, second):  # each has draws of its own
                amounts[entry.name] = amounts.get(entry.name) or poe.amounts(entry, seed + entries.index(entry))
            _add_poe_tests(found, (first.name, second.name), amounts[first.name], amounts[second.name])
    for entry in entries if found.same_sample else ():
        found.squared_deviance[entry.name] = None if entry.fitted.without_data else squared_deviance(entry.fitted)
        if fold_of is not None:
            found.validation[entry.name] = validate(entry, fold_of[units(entry, leader)], progress, scheduler)
    return found


def criterion(results: Iterable[Result]) -> str | None:
    """What ranks these fits: `bic` or `waic`. Nothing does if their measures differ, or only some are Bayesian."""
    kinds = {(bool(result.posterior), result.sample.fingerprint.measures) for result in results}
    return None if len(kinds) > 1 else "waic" if kinds.pop()[0] else "bic"


def criterion_value(result: Result) -> float:
    return result.posterior.waic if result.posterior else result.bic


def _reference(entries: list[NamedFit], against: str | None, all_pairs: bool, same_sample: bool) -> str | None:
    """The model that was named, or among many the best, or the first if they cannot be ranked."""
    results = {entry.name: entry.fitted.result for entry in entries}
    if against is not None and all_pairs:
        raise refusal("the tests are either against one model or of all pairs", "ask for only one of these")
    if against is not None and against not in results:
        raise refusal(f"no model is called `{against}`", did_you_mean(against, results, f"they are {listed(results)}"))
    if against is not None or all_pairs or len(entries) <= MOST_SIDE_BY_SIDE:
        return against
    if same_sample and criterion(results.values()):
        return min(results, key=lambda name: criterion_value(results[name]))
    return entries[0].name


def _has_amounts(entry: NamedFit) -> bool:
    return bool(entry.fitted.result.figures.keys() & {"wtp", "scenarios", "states"})


def _check_comparable(entries: list[NamedFit], tests: Sequence[str] | None, folds: int | None) -> bool:
    """Refuse fits that cannot be compared, and say whether all have one sample. Only Poe's test can do without."""
    for name in (name for name in tests or () if name not in TESTS):
        raise error("unknown-test", None, f"`{name}` is not a test", did_you_mean(name, TESTS, f"use {listed(TESTS)}"))
    if len(entries) < (1 if folds is not None and not tests else 2):
        raise refusal("a comparison needs two or more models", "one model can only be validated, with `--folds`")
    for entry in (entry for entry in entries if not entry.fitted.result.converged):
        raise refusal(f"{entry} did not converge, so its fit means nothing: {entry.fitted.result.reason}")
    for entry in (entry for entry in entries if entry.fitted.result.posterior and folds is not None):
        fix = "compare WAIC, or score tasks that were held out with `choice predict --held-out`"
        raise refusal(f"{entry} is Bayesian, and folds are fitted by maximum likelihood", fix)
    for first, second in combinations(entries, 2):
        if reason := difference(first.fingerprint, second.fingerprint):
            if set(tests or ()) == {"poe"} and folds is None:
                return False
            sizes = " and ".join(f"{entry.fitted.result.n_tasks:,.10g}" for entry in (first, second))
            fix = "give them the same data, `keep` and `weight`; only `--test poe` compares different samples"
            raise refusal(f"{first} and {second} have different samples, of {sizes} tasks: {reason}", fix)
    return True


def _add_poe_tests(
    found: ComparisonFindings,
    models: tuple[str, str],
    first: dict[str, poe.DrawnAmount],
    second: dict[str, poe.DrawnAmount],
) -> None:
    if not (shared := [name for name in first if name in second]):
        raise refusal("they have no WTP or surplus in common", "give both a `price`, and the same names for scenarios")
    alike = [name for name in shared if first[name].measure == second[name].measure]
    reason = f"only one of them has a mean of the {', '.join(name for name in shared if name not in alike)}"
    if not alike:
        raise refusal(reason, "a price coefficient with density at zero gives no mean: make it lognormal, or fixed")
    found.poe_tests += [poe.poe_test(name, models, first[name], second[name]) for name in alike]
    found.refused += [RefusedTest("Poe", models, reason)] * (alike != shared)
