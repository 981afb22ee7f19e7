"""The bias of `sample` over many simulated samples of 2,000 tours among 600 zones, five by each person.

python benchmarks/sampling_bias.py [SAMPLES] [MODEL ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import choicelang
from choicelang.runtime.estimation import estimate
from choicelang.runtime.problem import prepare

ZONES, ORIGINS, NESTS, PEOPLE, TOURS_EACH = 600, 50, 3, 400, 5
MODEL = """join "{folder}/zones.csv" by {{alt}} = zone
join "{folder}/skims.parquet" by home, {{alt}} = zone
person id
param theta
{declarations}
choice went {{
  utility = b * dist + theta * log(size)
  sample {count} by exp(-0.1 * dist)
  {nest}
}}"""
RANDOM = "random b ~ normal\ndraws 32 sobol"
MIXED_TRUTH = {"theta": 0.7, "b.mean": -0.3, "b.sd": 0.1}
MODELS = {
    "logit": ("param b", 10, "", {"theta": 0.7, "b": -0.3}),
    "nested": ("param b", 10, "nest area per district", {"theta": 0.7, "b": -0.3, "area.lambda": 0.6}),
    "mixed-10": (RANDOM, 10, "", MIXED_TRUTH),
    "mixed-50": (RANDOM, 50, "", MIXED_TRUTH),
}
REGION = np.random.default_rng(1)
X, Y = REGION.uniform(0, 30, (2, ZONES))
SIZE, DISTRICT = REGION.lognormal(0, 0.7, ZONES), X.argsort().argsort() * NESTS // ZONES
DIST = np.hypot(X - X[:ORIGINS, None], Y - Y[:ORIGINS, None])


def tours(truth: dict[str, float], random: np.random.Generator) -> pl.DataFrame:
    """Choices drawn with NumPy alone."""
    b = truth.get("b", truth.get("b.mean", 0)) + truth.get("b.sd", 0) * random.normal(size=PEOPLE)
    person, dissimilarity = np.arange(PEOPLE).repeat(TOURS_EACH), truth.get("area.lambda", 1)
    home = random.integers(0, ORIGINS, PEOPLE)
    odds = np.exp((b[:, None] * DIST[home] + truth["theta"] * np.log(SIZE)) / dissimilarity)
    odds *= (odds @ (DISTRICT[:, None] == np.arange(NESTS)))[:, DISTRICT] ** (dissimilarity - 1)
    below = odds.cumsum(axis=1)[person]
    went = (below < random.random((len(person), 1)) * below[:, -1:]).sum(axis=1)
    return pl.DataFrame({"id": person, "home": home[person], "went": went})


def report(name: str, samples: int, folder: str) -> None:
    declarations, count, nest, truth = MODELS[name]
    text = MODEL.format(folder=folder, declarations=declarations, count=count, nest=nest)
    found = []
    for seed in range(1, samples + 1):
        model = choicelang.Model(f"seed {seed}\n{text}").checked
        problem = prepare(model, tours(truth, np.random.default_rng([seed, 99])), threads=1)
        names = problem.program.parameters.names
        start = np.array([truth.get(one, 0.0) for one in names])
        found.append(estimate(problem.likelihood, model.settings, start=start).values - start)
    for parameter, errors in zip(names, np.transpose(found), strict=True):
        if parameter in truth:
            bias = f"bias {errors.mean():+.4f}, Monte Carlo error {errors.std(ddof=1) / samples**0.5:.4f}"
            print(f"{name:11} {parameter:14} true {truth[parameter]:+.2f}, {bias}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame({"zone": range(ZONES), "size": SIZE, "district": DISTRICT}).write_csv(Path(folder, "zones.csv"))
        home, zone = np.divmod(np.arange(DIST.size), ZONES)
        pl.DataFrame({"home": home, "zone": zone, "dist": DIST.ravel()}).write_parquet(Path(folder, "skims.parquet"))
        for name in sys.argv[2:] or MODELS:
            report(name, int(sys.argv[1]) if sys.argv[1:] else 200, folder)


if __name__ == "__main__":
    main()
