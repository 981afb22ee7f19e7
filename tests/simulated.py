"""Simulated choices, and a likelihood written the slow and obvious way to check ours against."""

import numpy as np
import polars as pl
from scipy.special import logsumexp

import choicelang
from choicelang.runtime.integration import prior_points
from choicelang.runtime.problem import prepare

LABELS = ("a", "b", "c")


def wide_panel(people=40, tasks=5, seed=0, means=(1.0, -0.5), spreads=(0.0, 0.0), ragged=False):
    """Tasks over a, b and c with attributes x and y. `c` is sometimes not on offer."""
    rng = np.random.default_rng(seed)
    owner = np.repeat(np.arange(people), rng.integers(1, tasks + 1, people) if ragged else tasks)
    x, y = rng.normal(size=(len(owner), 3)), rng.uniform(0.5, 3, size=(len(owner), 3))
    offered = np.column_stack([np.ones((len(owner), 2)), rng.random(len(owner)) < 0.8])
    tastes = (np.array(means) + np.array(spreads) * rng.normal(size=(people, 2)))[owner]
    utility = tastes[:, :1] * x + tastes[:, 1:] * y + rng.gumbel(size=x.shape)
    columns = {"id": owner + 1, "task": np.arange(len(owner)), "age": rng.uniform(0.2, 0.8, people)[owner]}
    columns["picked"] = np.array(LABELS)[np.where(offered, utility, -np.inf).argmax(axis=1)]
    for name, values in (("x", x), ("y", y), ("av", offered)):
        columns |= {f"{name}_{label}": values[:, at] for at, label in enumerate(LABELS)}
    return pl.DataFrame(columns)


def long_panel(wide):
    """The same tasks with a row for each alternative on offer."""
    parts = [
        wide.filter(pl.col(f"av_{label}") == 1).select(
            "id", "task", "age", alt=pl.lit(label), picked=pl.col("picked") == label, x=f"x_{label}", y=f"y_{label}"
        )
        for label in LABELS
    ]
    return pl.concat(parts).sort("task", "alt")


def matrix(wide, name):
    return wide.select(f"{name}_{label}" for label in LABELS).to_numpy()


def likelihood_of(text, frame, threads=None):
    return prepare(choicelang.Model(text).checked, frame, threads).likelihood


def points_of(likelihood, count=20):
    return prior_points(likelihood, "sobol", count, seed=1) if likelihood.dimensions else None


def normals_of(points, count=20):
    """[person, dimension, draw]"""
    runs = [points.pool[first : first + blocks, :-1] for first, blocks in zip(points.first, points.blocks, strict=True)]
    return np.array([np.concatenate(list(run), axis=1)[:, :count] for run in runs])


def naive_logliks(wide, utility):
    """Each person's log-likelihood, given utilities [draw, task, alternative]."""
    utility = np.where(matrix(wide, "av") == 1, utility, -np.inf)
    picked = [LABELS.index(label) for label in wide["picked"]]
    by_task = utility[:, np.arange(len(wide)), picked] - logsumexp(utility, axis=2)
    ids = wide["id"].to_numpy()
    return np.array([logsumexp(by_task[:, ids == i].sum(axis=1)) - np.log(len(utility)) for i in np.unique(ids)])


def central_differences(function, theta, step=1e-6):
    shifts = np.eye(len(theta)) * step
    return np.array([(function(theta + shift) - function(theta - shift)) / (2 * step) for shift in shifts]).T
