"""Time and peak memory of `method bayes` on a large simulated conjoint study, with all part-worths correlated.

python benchmarks/bayes_large.py [PEOPLE] [PART_WORTHS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import CHOICE, print_table, run

TASKS, ALTERNATIVES, FACTORS = 12, 3, 3


def write_study(folder: Path, people: int, size: int) -> tuple[Path, dict[str, float]]:
    """The model's file, and the true means and spreads."""
    random = np.random.default_rng(0)
    loadings, means = random.normal(0, 0.3, (size, FACTORS)), random.normal(0, 0.4, size)
    tastes = means + random.normal(size=(people, FACTORS)) @ loadings.T + random.normal(0, 0.4, (people, size))
    x = (random.random((people, TASKS, ALTERNATIVES, size)) < 0.3).astype(np.int8)
    utility = np.einsum("ptjk,pk->ptj", x, tastes) + random.gumbel(size=x.shape[:3])
    keys = dict(zip(("id", "task", "alt"), np.indices(x.shape[:3]).reshape(3, -1), strict=True))
    picked = (utility == utility.max(axis=2, keepdims=True)).ravel().astype(np.int8)
    columns = {f"x{at}": x[..., at].ravel() for at in range(size)}
    pl.DataFrame(keys | {"picked": picked} | columns).write_parquet(folder / "study.parquet")
    lines = [
        *('data "study.parquet"', "person id", "task task", "alternative alt", "method bayes"),
        f"random {', '.join(f'b{at}' for at in range(size))} ~ normal",
        "correlate all",
        f"choice picked {{\n  utility = {' + '.join(f'b{at} * x{at}' for at in range(size))}\n}}",
    ]
    (model := folder / "study.choice").write_text("\n".join(lines))
    spreads = np.sqrt((loadings**2).sum(axis=1) + 0.4**2)
    return model, {f"b{at}.{key}": true[at] for key, true in (("mean", means), ("sd", spreads)) for at in range(size)}


if __name__ == "__main__":
    given = [*map(int, sys.argv[1:])]
    people, size = *given, *(5_000, 40)[len(given) :]
    with tempfile.TemporaryDirectory() as folder:
        model, truth = write_study(Path(folder), people, size)
        found = run(CHOICE, "fit", model, "--json", "-")
    result = found.json
    estimates = result["parameters"]
    covered = np.mean([estimates[name]["low"] < true < estimates[name]["high"] for name, true in truth.items()])
    row = [people, size, result["posterior"]["iterations"], found.seconds, found.megabytes, float(covered)]
    print_table(["People", "Part-worths", "Draws a chain", "Seconds", "Peak MB", "Truths in their intervals"], [row])
