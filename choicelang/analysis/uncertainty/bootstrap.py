"""A bootstrap over people, or over clusters. Counts stand for resampling, so the data and kernel stay as they are."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np

from choicelang.analysis.evaluator.vocabulary import Array
from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty import TAIL, interval, krinsky_robb
from choicelang.analysis.uncertainty.draws import DrawnFigure, figures_at
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.fitting.pipeline import refit
from choicelang.fitting.workers import PackedProblem, map_on
from choicelang.frozen import frozen
from choicelang.runtime.execution.pools import pool
from choicelang.runtime.likelihood import Likelihood
from choicelang.runtime.problem import Problem
from choicelang.runtime.results.counted_choices import counts_separate_people
from choicelang.runtime.results.inference import FEW_CLUSTERS
from choicelang.runtime.results.records import Record, optional, plain

MOST_REPLICATES = 100_000
FEW_DRAWS = 100  # of the parameters, to find the figures that a limit leaves undetermined
JOBS = 100  # that the replicates are shared out among

Map = Callable[[Callable, Iterable], Iterable]


class BootstrapFigure(Record):
    """One figure over the replicates. Where it has no mean, `estimate` is None and the rest is about its `median`."""

    estimate: float | None
    se: float | None
    low: float | None
    high: float | None
    median: float | None = optional()


class BootstrapSummary(Record):
    """`failed` replicates did not converge, and are left out. `resampled` is `people`, `clusters` or `tasks`."""

    replicates: int
    failed: int
    seed: int
    resampled: str
    parameters: dict[str, BootstrapFigure]
    derived: dict[str, BootstrapFigure] | None = optional()
    wtp: dict[str, BootstrapFigure] | None = optional()
    surplus: dict[str, BootstrapFigure] | None = optional()
    tail: float = TAIL  # the share of the replicates beyond each end of an interval


@frozen
class Replicates:
    """`values` are the estimates of the replicates that converged, as [replicate, parameter]."""

    values: Array
    summary: BootstrapSummary


def bootstrap(
    fitted: Fitted,
    count: int = 200,
    seed: int | None = None,
    map_jobs: Map | None = None,
    scheduler: object = None,
    progress: Callable[[str], None] = lambda message: None,
) -> Replicates:
    """Refit on resampled people or clusters. A replicate depends on the seed and its number alone.

    The work is shared out among this machine's cores, on a Dask `scheduler`, or by `map_jobs(function, jobs)`, which
    gives the outcomes in order.
    """
    result = fitted.result
    problem = fitted.problem
    seed = result.settings.seed if seed is None else seed
    if not (isinstance(count, Integral) and isinstance(seed, Integral) and 2 <= count <= MOST_REPLICATES and seed >= 0):
        message = f"a bootstrap takes 2 to {MOST_REPLICATES:,} replicates and a seed from 0 up, as whole numbers"
        raise error("setting-range", None, message)
    if result.calibration:
        raise error("no-intervals", None, "a calibrated result is not bootstrapped: a refit would undo the calibration")
    if result.posterior:
        raise error("no-intervals", None, "a Bayesian fit is not bootstrapped: its intervals come from its posterior")
    if not result.converged or not result.n_parameters:
        why = "estimated nothing" if result.converged else "did not converge"
        raise error("no-intervals", None, f"this fit {why}, so there is nothing to bootstrap")
    unit, units = _units(fitted)
    if units < 2:
        raise error("no-intervals", None, f"a bootstrap needs at least two {unit} to resample")
    step = -(-count // JOBS)
    ranges = [range(first, min(first + step, count)) for first in range(0, count, step)]
    job = partial(_replicates, result.values, seed)
    found: list[Array | None] = []
    with pool(scheduler, cores=fitted.threads) as workers:
        if map_jobs and scheduler is None:
            parts = map_jobs(PackedProblem.of(problem).bind(job), ranges)
        else:
            parts = map_on(workers, problem, job, ranges)
        for part in parts:
            found += part
            progress(f"replicate {len(found)} of {count}")
    if len(values := np.array([row for row in found if row is not None])) < 2:
        raise error("no-intervals", None, f"only {len(values)} of {count} replicates converged")
    tail = percentile_tail(units)
    figures = _summaries(fitted, values, tail)
    return Replicates(values, BootstrapSummary(count, count - len(values), seed, unit, tail=tail, **figures))


def _units(fitted: Fitted) -> tuple[str, float]:
    """What is resampled, and how many there are. The choices that one task counts stay together."""
    likelihood = fitted.problem.likelihood
    if counts_separate_people(fitted.problem):
        return "tasks", float(likelihood.frequencies.sum())
    return "people" if likelihood.clusters is None else "clusters", fitted.result.sample.clusters


def _replicates(start: Array, seed: int, problem: Problem, numbers: range) -> list[Array | None]:
    """The estimates of the replicates with these numbers, or None for one that does not converge."""
    found: list[Array | None] = []
    for number in numbers:
        frequencies = resampled_frequencies(problem.likelihood, np.random.default_rng([seed, number]))
        try:
            estimates = refit(problem, frequencies, start)
            found.append(estimates.values if estimates.converged else None)
        except ChoiceError:
            found.append(None)
    return found


def resampled_frequencies(likelihood: Likelihood, random: np.random.Generator) -> Array:
    """Draw how often each person is in a replicate. A frequency stands for independent people, but in a cluster."""
    frequencies, clusters = likelihood.frequencies, likelihood.clusters
    if clusters is None:
        return random.multinomial(max(2, round(frequencies.sum())), frequencies / frequencies.sum()).astype(float)
    count = int(clusters.max()) + 1
    return frequencies * random.multinomial(count, np.full(count, 1 / count))[clusters]


def percentile_tail(clusters: float) -> float:
    """The share of the replicates that lies beyond each end of a 95% interval.

    With few clusters, replicates vary too little, and their spread is itself uncertain. The expanded percentile
    interval of Hesterberg (2015) reaches as far into their tails as Student's t with the usual factor would.
    """
    if clusters >= FEW_CLUSTERS:
        return TAIL
    from scipy.special import ndtr, stdtrit

    return float(ndtr(stdtrit(clusters - 1, TAIL) * np.sqrt(clusters / (clusters - 1))))


def _summaries(fitted: Fitted, values: Array, tail: float) -> dict[str, dict[str, BootstrapFigure]]:
    def summary(figure: DrawnFigure) -> BootstrapFigure:
        centre = plain(figure.centre)
        with np.errstate(all="ignore"):
            se = plain(figure.draws.std(ddof=1))
            ends = plain(interval(figure.draws, tail=tail))
        if figure.is_median:
            return BootstrapFigure(None, se, ends["low"], ends["high"], median=centre)
        return BootstrapFigure(centre, se, ends["low"], ends["high"])

    found = figures_at(fitted, values)
    if fitted.result.search.open_steps:  # where replicates stop on their way to a limit says nothing
        for kind, group in figures_at(fitted, krinsky_robb(fitted.result, FEW_DRAWS, 0)).items():
            for name in (name for name, figure in group.items() if np.isnan(figure.draws).all()):
                found[kind][name] = replace(found[kind][name], draws=values[:, 0] * np.nan)
    estimated = {name for name, one in fitted.result.parameters.items() if not (one.fixed or one.undetermined)}
    found["parameters"] = {name: figure for name, figure in found["parameters"].items() if name in estimated}
    return {kind: {name: summary(figure) for name, figure in group.items()} for kind, group in found.items()}
