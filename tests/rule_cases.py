"""Simulated tasks over five alternatives, and each rule both as a model's text and as naive code."""

from dataclasses import dataclass, field
from functools import cached_property

import naive_rules as naive
import numpy as np
import polars as pl
from scipy.special import expit, ndtr

import choicelang
from choicelang.analysis.evaluator import Evaluator
from choicelang.runtime.problem import prepare

LABELS = "abcde"


class Tasks:
    """Two for each person. In the first only `a` and `b` are on offer. Picks are in a random order."""

    def __init__(self, people=5, count=5, seed=0, gaps=True):
        rng = np.random.default_rng(seed)
        self.labels = list(LABELS) if count == 5 else [f"a{at}" for at in range(count)]
        shape = 2 * people, count
        self.owner = np.repeat(np.arange(people), 2)
        self.x, self.y, self.z = rng.normal(size=shape), rng.uniform(0.5, 3, shape), rng.uniform(size=2 * people)
        self.on = np.ones(shape, bool)
        if gaps:
            self.on = rng.random(shape).argsort(axis=1) >= rng.integers(0, 3, (2 * people, 1))
            self.on[0] = np.arange(count) < 2
        self.order = np.where(self.on, rng.random(shape), 2).argsort(axis=1)
        self.depth = np.minimum(self.on.sum(axis=1), rng.integers(1, count + 1, 2 * people))

    @cached_property
    def ranks(self):
        ranks = self.order.argsort(axis=1) + 1.0
        return np.where(ranks <= self.depth[:, None], ranks, np.nan)

    def wide(self):
        names = np.array(self.labels)[self.order]
        columns = {"id": self.owner, "z": self.z, "first": names[:, 0], "second": names[:, 1]}
        for step in (1, 2):
            columns[f"then{step}"] = [
                row[step] if step < n else None for row, n in zip(names.tolist(), self.depth, strict=True)
            ]
        blanked = {"x": np.where(self.on, self.x, np.nan), "y": self.y, "av": self.on * 1, "rank": self.ranks}
        for name, values in blanked.items():
            columns |= {f"{name}_{label}": values[:, at] for at, label in enumerate(self.labels)}
        return pl.DataFrame(columns)

    def long(self):
        """Rows are shuffled, and an alternative that is not on offer has none."""
        task, slot = np.nonzero(self.on)
        columns = {"id": self.owner[task], "task": task, "alt": np.array(self.labels)[slot], "z": self.z[task]}
        columns |= {"x": self.x[task, slot], "y": self.y[task, slot], "rank": self.ranks[task, slot]}
        columns |= {name: (self.order[task, step] == slot) * 1 for step, name in enumerate(["first", "second"])}
        return pl.DataFrame(columns).sample(fraction=1, shuffle=True, seed=1)

    def model(self, head, body="", before="param bx, by", long=False, utility="bx * x_{alt} + by * y_{alt}"):
        lines = ["person id", before, f"choice {head} {{", f"alternatives {', '.join(self.labels)}"]
        text = "\n".join([*lines, f"utility = {utility}", "" if long else "available = av_{alt}", body, "}"])
        return choicelang.Model("task task\nalternative alt\n" + text.replace("_{alt}", "") if long else text).checked

    def problem(self, *parts, long=False, **named):
        return prepare(self.model(*parts, long=long, **named), self.long() if long else self.wide(), 1)


def theta_of(problem, values):
    return np.array([values.get(item.name, item.value) for item in problem.program.parameters.items])


def predictions(problem, values, surplus=True):
    """Probabilities by label, and the inclusive values."""
    population = Evaluator.of_population(problem.program.model, problem.sample, threads=1)
    (block,) = population.program.blocks
    situation = block.situation()
    wanted = [block.probabilities(situation), *([block.inclusive_value(situation)] if surplus else [])]
    return population.means(wanted)(theta_of(problem, values))


@dataclass
class Case:
    """`rule(v, task)` gives all probabilities and the inclusive value; or else `answer` gives that of the picks."""

    head: str
    body: str = ""
    rule: object = None
    values: dict = field(default_factory=dict)
    before: str = ""
    answer: object = None

    def probability(self, v, task):
        return self.answer(v, task) if self.answer else self.rule(v, task)[0][task.order[0]]


@dataclass
class Task:
    x: np.ndarray
    y: np.ndarray
    z: float
    on: np.ndarray
    order: np.ndarray
    depth: int
    bx: float
    by: float

    @classmethod
    def of(cls, tasks, at, bx, by):
        return cls(*(getattr(tasks, name)[at] for name in ("x", "y", "z", "on", "order", "depth")), bx, by)

    @property
    def v(self):
        return np.where(self.on, self.bx * self.x + self.by * self.y, -np.inf)


def whole(*members):
    return [(member, 1) for member in members]


def plain(v):
    return naive.logit(v), naive.logsum(v)


def two_nests(v, normalised=True):
    return naive.nested(v, whole(0, (whole(1, 4), 0.6, 0), (whole(2, 3), 0.4, 0)), normalised=normalised)


def deep(v, task):
    inner = whole(3, 4), 0.3, -0.4 * task.z
    return naive.nested(v, whole(0, 1, (whole(2, inner), 0.7 * np.exp(0.3 * task.z), 0.2)))


def crossed(v, task):
    shared = whole(3, 4), 0.3, 0
    first, second = ([(0, 1), (1, 0.2), (2, 0.25), (shared, 0.4)], 0.6, 0), ([(1, 0.5), (2, 0.75)], 0.4, 0)
    return naive.nested(v, whole(first, second, ([(1, 0.3), (shared, 0.6)], 0.8, 0)))


def passing(task):
    dear = np.where(np.arange(5) < 3, expit((2.5 - task.y) / 0.7), 1)
    return ndtr((task.x + 0.5 - 0.4 * task.z) / 1.2) * dear * [1, 0.8, 1, 1, 1]


SIGMAS = np.array([1, 0.5, 2, 1.3, 0.8])
HEV = {f"first.sigma[{label}]": sigma for label, sigma in zip(LABELS, SIGMAS, strict=True)}
NESTS, LAMBDAS = "nest m = b, e\nnest n = c, d", {"m.lambda": 0.6, "n.lambda": 0.4}
SCREENS = "screen x_{alt} >= low\nscreen a, b, c: y_{alt} <= high\nconsider b = p"
THRESHOLDS = "param t0, t1, p\nthreshold low ~ normal(mean = t0 + t1 * z)\nthreshold high ~ logistic"
CUTS = {"t0": -0.5, "t1": 0.4, "low.sd": 1.2, "high.mean": 2.5, "high.sigma": 0.7, "p": 0.8}
SOME, ODDS = "consider b, c, d = logistic(g + x_{alt})", lambda t: np.where([0, 1, 1, 1, 0], expit(0.3 + t.x), 1)

CASES = {
    "nested": Case("first", NESTS, lambda v, t: two_nests(v), LAMBDAS),
    "nonnormalized": Case("first ~ nonnormalized", NESTS, lambda v, t: two_nests(v, False), LAMBDAS),
    "deep": Case(
        "first",
        "nest m(tau * exp(k * z)) = c, n\nnest n = d, e\nutility m = u\nutility n = w * z",
        deep,
        {"tau": 0.7, "k": 0.3, "n.lambda": 0.3, "u": 0.2, "w": -0.4},
        "param tau, k, u, w",
    ),
    "crossed": Case(
        "first",
        "nest m = a, b, c share s, k share 0.4\nnest n = b, c\nnest o = b, k\nnest k = d, e",
        crossed,
        LAMBDAS | {"o.lambda": 0.8, "k.lambda": 0.3, "s": 0.25, "m.share[b]": 0.2, "n.share[b]": 0.5},
        "param s",
    ),
    "ogev": Case("first ~ ogev(width = 2)", "", lambda v, t: naive.ogev(v, 0.5, 2), {"first.lambda": 0.5}),
    "hev": Case("first ~ hev", "", lambda v, t: naive.hev(v, SIGMAS), HEV),
    "screened": Case("first", SCREENS, lambda v, t: naive.screened(v, passing(t), plain), CUTS, THRESHOLDS),
    "screened nests": Case(
        "first", f"{NESTS}\n{SOME}", lambda v, t: naive.screened(v, ODDS(t), two_nests), LAMBDAS | {"g": 0.3}, "param g"
    ),
    "screened hev": Case(
        "first ~ hev",
        SOME,
        lambda v, t: naive.screened(v, ODDS(t), lambda within: naive.hev(within, SIGMAS)),
        HEV | {"g": 0.3},
        "param g",
    ),
    "ranks": Case("rank_{alt} ~ ranked", answer=lambda v, t: naive.ranking(v, t.order[: t.depth])),
    "ranked columns": Case(
        "first, then1, then2 ~ ranked", answer=lambda v, t: naive.ranking(v, t.order[: min(3, t.depth)])
    ),
    "best_worst": Case("first, second ~ best_worst", answer=lambda v, t: naive.best_worst(v, *t.order[:2])),
    "regret": Case("first ~ regret", "", lambda v, t: (naive.regret([t.bx * t.x, t.by * t.y], t.on), None)),
}
