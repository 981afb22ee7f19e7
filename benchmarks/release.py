"""Whole warm commands beside another release's, and on every core beside one. All data are simulated.

python benchmarks/release.py OTHER_CHOICE_COMMAND [--peers FOLDER] [--only WORD] [--scale 0.1]

It takes some minutes. `--peers` adds a small logit beside xlogit, with the FOLDER of peers.py. `--only` takes
`logit`, `predict`, `REML`, `forest` or `cores`, and `--scale` shrinks the data, for a trial.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import peers
import polars as pl
from families import SPECS, simulated
from harness import CHOICE, Run, median_run, print_table, run
from scaling import Case

FOREST = SPECS / "papers" / "forest" / "study.toml"
FOREST_SAMPLES = 10  # of the study's 100 in each setting
Words = list[object]


@dataclass(frozen=True)
class Bench:
    folder: Path
    other: str
    scale: float
    only: str

    def ours(self, *words: object, repeats: int = 1) -> Run:
        return run(CHOICE, *words, cache=self.folder / "ours", repeats=repeats)

    def theirs(self, *words: object, repeats: int = 1) -> Run:
        return run("env", "-u", "PYTHONPATH", self.other, *words, cache=self.folder / "theirs", repeats=repeats)

    def size(self, count: int) -> int:
        return round(count * self.scale)

    def written(self, name: str, text: str, frame: pl.DataFrame) -> Path:
        (folder := self.folder / name).mkdir()
        frame.write_csv(folder / "data.csv")
        (folder / "model.choice").write_text(text)
        return folder / "model.choice"

    def panel(self, case: Case) -> Path:
        return self.written(case.name, case.text(), case.frame())


def curve(bench: Bench, rows: int) -> Path:
    """A yes/no answer that follows a sine of x, which has enough values for 50 knots."""
    rng = np.random.default_rng(rows)
    x, z = rng.uniform(0, 10, rows).round(4), rng.normal(size=rows).round(3)
    frame = pl.DataFrame({"x": x, "z": z, "y": (np.sin(x) + z / 2 + rng.logistic(size=rows) > 0).astype(int)})
    return bench.written(f"curve{rows}", 'data "data.csv"\nparam a, b\noutcome y ~ logit(a + b * z + spline(x))', frame)


def beside_release(bench: Bench) -> Iterator[tuple]:
    """Each job gives the words of its command, those of a quicker one that warms the other, and the turns."""

    @cache
    def saved(name: str) -> Path:
        """Both predict from the same estimates, which the other release saves."""
        if name == "large":
            words: Words = [bench.panel(Case(name, bench.size(20_000), random=6, draws="500 sobol"))]
        else:
            model, data = simulated(bench.folder, name, bench.size(20_000))
            words = [model, "--data", data]
        bench.theirs("fit", *words, "--json", result := bench.folder / f"{name}.json")
        return result

    def fitting(large: Path, small: Path, repeats: int) -> tuple[Words, Words, int]:
        return ["fit", large, "--json", "-"], ["fit", small], repeats

    def predicting(name: str, *options: str) -> tuple[Words, Words, int]:
        words = ["predict", saved(name), *options, "-o", bench.folder / "table.csv"]
        return words, words, 5

    logit = Case("logit", bench.size(100_000))
    jobs: dict[str, Callable[[], tuple[Words, Words, int]]] = {
        "logit, a million tasks": lambda: fitting(
            bench.panel(logit), bench.panel(replace(logit, name="few", people=500)), 5
        ),
        "predict, 20,000 people, six normal tastes": lambda: predicting("large"),
        "predict, the same with elasticities": lambda: predicting("large", "--elasticities"),
        "predict, `mixed_logit` on 20,000 people, with elasticities": lambda: predicting(
            "mixed_logit", "--elasticities"
        ),
        "REML, 50 knots on 100,000 rows": lambda: fitting(curve(bench, bench.size(100_000)), curve(bench, 999), 1),
    }
    for name in (name for name in jobs if name.startswith(bench.only)):
        words, warming, repeats = jobs[name]()
        bench.ours(*words), bench.theirs(*warming)
        os.sync()  # or writing out the new data would take a core
        turns = [(bench.ours(*words), bench.theirs(*words)) for _ in range(repeats)]
        ours, theirs = map(median_run, zip(*turns, strict=True))
        gap = abs(ours.json["loglik"] - theirs.json["loglik"]) if words[0] == "fit" else None
        yield name, *_ratios(ours, theirs), f"{ours.megabytes:,.0f} / {theirs.megabytes:,.0f}", gap


def forest(bench: Bench) -> Iterator[tuple]:
    """Some samples in each of the 25 settings. The fits' own seconds leave out the planning and plots of a study."""
    for name, command in ("ours", bench.ours), ("the other", bench.theirs):
        folder = bench.folder / f"forest of {name}"
        words = ["study", FOREST, "-o", folder, "--restart", "--replications"]
        command(*words, 1, "--only", "gamma=1", "--only", "psi=2")
        done = command(*words, max(1, bench.size(FOREST_SAMPLES)))
        fits = pl.read_csv(folder / "fits.csv")
        yield name, done.seconds, fits["seconds"].sum(), f"{fits['converged'].sum()} of {len(fits)}"


def on_every_core(bench: Bench) -> Iterator[tuple]:
    """The default beside `--threads 1`, for jobs that are too small to gain and for ones that are not."""
    mixed = bench.panel(Case("mixed", 300, random=3))
    classes = bench.panel(Case("classes", 1000, classes=3))
    case = Case("variants", 300, random=2)
    text = case.text()
    for at in range(2, 6):
        text = text.replace(f"b{at} * x{at}", f"with{at} * b{at} * x{at}") + f"\noption with{at} = [1, 0]"
    text = text.replace("b0 * x0", "b0 * x0^power") + "\noption power = [1, 3, 5]"
    variants = bench.written(case.name, text, case.frame())
    bench.ours("fit", mixed, "--json", saved := bench.folder / "mixed.json")
    jobs: dict[str, Words] = {
        "bootstrap, 5 replicates": ["bootstrap", saved, "-n", 5],
        "bootstrap, 200 replicates": ["bootstrap", saved, "-n", 200],
        "2 folds": ["compare", saved, "--folds", 2],
        "50 folds": ["compare", saved, "--folds", 50],
        "1 to 2 classes": ["classes", classes, "1..2"],
        "1 to 8 classes": ["classes", classes, "1..8"],
        "search, 48 variants": ["search", variants],
    }
    for name, job in jobs.items():
        words = [*job, "--json", "-"]
        bench.ours(*words)
        every, one = bench.ours(*words), bench.ours(*words, "--threads", 1)
        yield name, *_ratios(every, one), every.json == one.json


def _ratios(ours: Run, theirs: Run) -> Iterator[str]:
    for first, second in (ours.seconds, theirs.seconds), (ours.processor, theirs.processor):
        yield f"{first:.3g} / {second:.3g} ({second / first:.1f}×)"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other")
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--only", default="", choices=["logit", "predict", "REML", "forest", "cores"])
    parser.add_argument("--scale", type=float, default=1.0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), given.other, given.scale, given.only)
        if given.peers:
            print_table(peers.HEADERS, peers.rows(given.peers, bench.folder, "Swissmetro logit"))
        times = ["Command, s", "Processor, s"]
        if given.only not in ("forest", "cores"):
            print_table(["Ours / the other's", *times, "Peak MB", "Gap in log-likelihood"], beside_release(bench))
        if given.only in ("", "forest"):
            print_table(["Forest study", "Command, s", "Fits' processor time, s", "Converged"], forest(bench))
        if given.only in ("", "cores"):
            print_table(["Every core / one", *times, "Same results"], on_every_core(bench))
