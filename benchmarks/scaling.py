"""How cost grows with the size of a model and its data. All data are simulated.

python benchmarks/scaling.py [WORD]    runs the cases whose names hold WORD
"""

import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from harness import CHOICE, print_table, run


@dataclass(frozen=True)
class Case:
    name: str
    people: int
    tasks: int = 10
    alternatives: int = 4
    attributes: int = 6
    random: int = 0
    correlated: bool = False
    classes: int = 0
    draws: str = ""

    def frame(self) -> pl.DataFrame:
        rng = np.random.default_rng(self.people + self.attributes)
        shape = (self.people, self.tasks, self.alternatives)
        x = rng.standard_normal((*shape, self.attributes), np.float32).round(3)
        size = 2 / np.sqrt(self.attributes)
        means = size * rng.normal(size=(max(1, self.classes), self.attributes))
        tastes = means[rng.integers(len(means), size=self.people)]
        tastes[:, : self.random] += 0.5 * rng.normal(size=(self.people, self.random))
        utility = np.einsum("ntjk,nk->ntj", x, tastes.astype(np.float32)) + rng.gumbel(size=shape)
        person, task, alternative = np.indices(shape).reshape(3, -1) + 1
        chosen = (utility == utility.max(axis=2, keepdims=True)).ravel().astype(int)
        columns = {f"x{k}": x[..., k].ravel() for k in range(self.attributes)}
        return pl.DataFrame({"id": person, "task": task, "alt": alternative, "chosen": chosen} | columns)

    def text(self) -> str:
        names = [f"b{k}" for k in range(self.attributes)]
        random, fixed = ", ".join(names[: self.random]), ", ".join(names[self.random :])
        lines = [
            'data "data.csv"\nperson id\ntask task\nalternative alt',
            f"draws {self.draws}" * bool(self.draws),
            f"classes {self.classes}" * bool(self.classes),
            f"random {random} ~ normal" * bool(random),
            f"correlate {random}" * self.correlated,
            f"param {fixed}{' per class' * bool(self.classes)}" * bool(fixed),
            f"choice chosen {{ utility = {' + '.join(f'b{k} * x{k}' for k in range(self.attributes))} }}",
        ]
        return "\n".join(lines)


CASES = [
    Case("mixed, 100,000 tasks", 10_000, random=6, draws="500 sobol"),
    Case("mixed, a million tasks", 100_000, random=6, draws="500 sobol"),
    Case("mixed, 100,000 tasks, default draws", 10_000, random=6),
    Case("logit, a million tasks", 100_000),
    Case("logit, 100 alternatives", 400, alternatives=100),
    Case("logit, 1,000 alternatives", 400, alternatives=1000),
    Case("mixed, 1,000 alternatives", 200, tasks=5, alternatives=1000, random=2),
    Case("logit, 20 parameters", 2000, attributes=20),
    Case("logit, 200 parameters", 2000, attributes=200),
    Case("mixed, 200 parameters", 2000, attributes=198, random=2),
    Case("5 correlated", 1000, tasks=20, attributes=5, random=5, correlated=True),
    Case("20 correlated", 1000, tasks=20, attributes=20, random=20, correlated=True),
    Case("2 classes", 3000, classes=2),
    Case("10 classes", 3000, classes=10),
]

READING = """
import time, polars, choicelang
from choicelang.runtime.problem import prepare
model, data = choicelang.load({model!r}).checked, {data!r}
began = time.perf_counter()
{action}
print(time.perf_counter() - began)
"""


def fits(folder: Path, word: str) -> Iterator[tuple]:
    for case in (case for case in CASES if word in case.name):
        case.frame().write_csv(folder / "data.csv")
        (folder / "model.choice").write_text(case.text())
        done = run(CHOICE, "fit", folder / "model.choice", "--json", "-")
        fit, timing = done.json, done.json["timing"]
        counts = (
            fit["n_tasks"],
            fit["n_parameters"],
            (fit["simulation"] or {}).get("draws"),
            fit["search"]["evaluations"],
        )
        times = timing["compile_s"], timing["evaluation_s"] * 1000, timing["fit_s"], done.seconds
        yield case.name, *counts, *times, done.megabytes


def reading(folder: Path) -> Iterator[tuple]:
    """Each time is from a new process, after its imports. A repeat would find its memory already mapped."""
    case, path = Case("", 100_000, random=6, draws="500 sobol"), folder / "data.csv"
    (folder / "model.choice").write_text(case.text())
    frame = case.frame()

    def seconds(action: str) -> float:
        script = READING.format(model=str(folder / "model.choice"), data=str(path), action=action)
        return statistics.median(float(run(sys.executable, "-c", script, cache=folder).output) for _ in range(5))

    for name, rows in (("in order", frame), ("shuffled", frame.sample(fraction=1, shuffle=True, seed=1))):
        rows.write_csv(path)
        polars, ours = seconds("polars.read_csv(data)"), seconds("prepare(model).likelihood.kernel")
        yield name, polars, ours, ours / polars


if __name__ == "__main__":
    word = "".join(sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        headers = "Case, Tasks, Parameters, Draws, Evaluations, Compile s, Evaluation ms, Fit s, Command s, Peak MB"
        print_table(headers.split(", "), fits(Path(scratch), word))
        if word in "reading":
            print_table(["4 million rows", "polars reads, s", "Read and prepared, s", "Ratio"], reading(Path(scratch)))
