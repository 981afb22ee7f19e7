"""A bootstrap over people, or over clusters. Counts stand for resampling, so the data and kernel stay as they are."""

import copy
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from choicelang.analysis.fitted import Fitted
from choicelang.analysis.uncertainty import interval
from choicelang.analysis.uncertainty.draws import Figure, figures_at
from choicelang.compiler.graph.node import Array
from choicelang.dsl.diagnostics import ChoiceError, error
from choicelang.runtime.estimation import estimate
from choicelang.runtime.likelihood import Likelihood
from choicelang.runtime.results.result import Result
from choicelang.runtime.results.saved import plain

MOST_REPLICATES = 100_000
TASKS = 100  # that the replicates are shared out among

Map = Callable[[Callable, Iterable], Iterable]


@dataclass(frozen=True)
class Source:
    """All that another process needs: the result, and its sample after every `keep`. `token` tells them apart."""

    token: str
    result: Result = field(compare=False)
    rows: pl.DataFrame = field(compare=False)


@dataclass(frozen=True)
class Task:
    source: Source
    seed: int
    replicates: range


@dataclass(frozen=True)
class Replicates:
    """`values` are the estimates of the replicates that converged, as [replicate, parameter]."""

    values: Array
    summary: dict[str, Any]


def bootstrap(
    fitted: Fitted,
    count: int = 200,
    seed: int | None = None,
    map_tasks: Map | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> Replicates:
    """`map_tasks(function, tasks)` gives results in order. A replicate depends on the seed and its number alone."""
    result, likelihood = fitted.result, fitted.problem.likelihood
    seed = result.settings.seed if seed is None else seed
    if not 2 <= count <= MOST_REPLICATES or seed < 0:
        raise error(
            "setting-range", None, f"a bootstrap takes 2 to {MOST_REPLICATES:,} replicates and a seed from 0 up"
        )
    if not result.converged or not result.n_parameters:
        why = "estimated nothing" if result.converged else "did not converge"
        raise error("no-intervals", None, f"this fit {why}, so there is nothing to bootstrap")
    if result.sample["clusters"] < 2:
        raise error("no-intervals", None, "a bootstrap needs more than one person or cluster")
    step = -(-count // TASKS)
    ranges = [range(first, min(first + step, count)) for first in range(0, count, step)]
    if map_tasks:
        source = Source(secrets.token_hex(), result, fitted.problem.sample.table.frame())
        parts = map_tasks(run, [Task(source, seed, numbers) for numbers in ranges])
    else:
        parts = (_replicates(likelihood, result, seed, numbers) for numbers in ranges)
    found: list[Array | None] = []
    for part in parts:
        found += part
        progress(f"replicate {len(found)} of {count}")
    if len(values := np.array([row for row in found if row is not None])) < 2:
        raise error("no-intervals", None, f"only {len(values)} of {count} replicates converged")
    unit = "people" if likelihood.clusters is None else "clusters"
    head = {"replicates": count, "failed": count - len(values), "seed": seed, "resampled": unit}
    return Replicates(values, plain(head | _summaries(fitted, values)))


def run(task: Task) -> list[Array | None]:
    return _replicates(_rebuilt(task.source), task.source.result, task.seed, task.replicates)


@lru_cache(maxsize=1)
def _rebuilt(source: Source) -> Likelihood:
    fitted = Fitted(source.result, threads=1)
    fitted.model = replace(fitted.model, tables=[], keeps=[])
    return fitted.on(source.rows).likelihood


def _replicates(likelihood: Likelihood, result: Result, seed: int, numbers: range) -> list[Array | None]:
    """Each starts at the estimates, and so keeps their signs and order of classes. None if it does not converge."""
    resampled, found = copy.copy(likelihood), list[Array | None]()
    resampled.kernel = likelihood.kernel
    for number in numbers:
        resampled.frequencies = resampled_frequencies(likelihood, np.random.default_rng([seed, number]))
        try:
            estimates = estimate(resampled, result.settings, start=result.values)
            found.append(estimates.values if estimates.converged else None)
        except ChoiceError:
            found.append(None)
    return found


def resampled_frequencies(likelihood: Likelihood, random: np.random.Generator) -> Array:
    """A frequency stands for independent people, unless a cluster holds them together."""
    frequencies, clusters = likelihood.frequencies, likelihood.clusters
    if clusters is None:
        return random.multinomial(max(2, round(frequencies.sum())), frequencies / frequencies.sum()).astype(float)
    count = int(clusters.max()) + 1
    return frequencies * random.multinomial(count, np.full(count, 1 / count))[clusters]


def _summaries(fitted: Fitted, values: Array) -> dict[str, Any]:
    def summary(figure: Figure) -> dict[str, Any]:
        centre = {"estimate": None, "median": figure.centre} if figure.is_median else {"estimate": figure.centre}
        with np.errstate(all="ignore"):
            return centre | {"se": figure.draws.std(ddof=1)} | interval(figure.draws)

    found = figures_at(fitted, values)
    found["parameters"] = {
        name: f for name, f in found["parameters"].items() if not fitted.result.parameters[name].fixed
    }
    return {kind: {name: summary(figure) for name, figure in group.items()} for kind, group in found.items()}
