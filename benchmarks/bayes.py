"""Effective draws per CPU second beside bayesm, on that package's camera data (Allenby and others, 2014).

It needs ArviZ, which measures both, and `Rscript` with bayesm. Each side is timed from having its data to having its
draws, warm-up included; ours also includes the checks, the fit that it starts from, WAIC and the figures.

    python benchmarks/bayes.py [BAYESM_ITERATIONS] [LONG_ITERATIONS]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import arviz
import numpy as np
import polars as pl
from harness import print_table

import choicelang

COLUMNS = ("canon", "sony", "nikon", "panasonic", "pixels", "zoom", "video", "swivel", "wifi", "price")
NAMES = [f"b_{column}.{moment}" for moment in ("mean", "sd") for column in COLUMNS]
MODEL = f"""
method bayes
person id
task task
alternative alt
random {", ".join(f"b_{column}" for column in COLUMNS)} ~ normal
correlate all ~ inverse_wishart(13, 13)
choice picked {{
  utility = {" + ".join(f"b_{column} * {column}" for column in COLUMNS)}
}}
"""
BURN_IN = 0.1  # of bayesm's draws


def bayesm(folder: Path, iterations: int) -> tuple[float, np.ndarray]:
    """The CPU seconds, and the draws as [chain, draw, parameter]."""
    words = ["Rscript", Path(__file__).with_name("bayesm.R"), folder, iterations, 1]
    seconds = float(subprocess.run([*map(str, words)], capture_output=True, text=True, check=True).stdout)
    draws = pl.read_csv(folder / "bayesm.csv").to_numpy()
    return seconds, draws[None, int(BURN_IN * len(draws)) :]


def ours(frame: pl.DataFrame, iterations: int | None) -> tuple[float, np.ndarray]:
    began = time.process_time()
    with patch("choicelang.fitting.bayes.SAVED_NUMBERS", 10**9):  # so that ArviZ sees every draw
        fit = choicelang.Model(MODEL).fit(frame, iterations=iterations, threads=1)
    seconds = time.process_time() - began
    return seconds, fit.posterior.draws[..., [list(fit.parameters).index(name) for name in NAMES]]


def rows(iterations: int, long: int) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        runs = {f"bayesm, {iterations:,} iterations": bayesm(Path(folder), iterations)}
        frame = pl.read_csv(Path(folder) / "camera.csv")
    ours(frame, 20)  # compiles the kernels
    runs["choicelang, until the diagnostics pass"] = ours(frame, None)
    runs[f"choicelang, 4 chains of {long:,}"] = ours(frame, long)
    theirs = None
    for name, (seconds, draws) in runs.items():
        sizes = np.array([arviz.ess(draws[..., at]) for at in range(len(NAMES))])
        rate = float(sizes.min() / seconds)
        theirs = theirs or rate
        yield [name, seconds, NAMES[sizes.argmin()], float(sizes.min()), rate, rate / theirs]


if __name__ == "__main__":
    given = [*map(int, sys.argv[1:])]
    headers = ["Sampler", "CPU seconds", "Slowest mean or spread", "Its effective draws", "Per second", "Times bayesm"]
    print_table(headers, rows(*given, *(20_000, 4_000)[len(given) :]))
