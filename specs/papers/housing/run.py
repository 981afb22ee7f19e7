"""Screening against plain logit, over many simulated samples of preferred dwellings."""

import warnings
from collections.abc import Callable
from pathlib import Path

import polars as pl

import choicelang

HERE = Path(__file__).parent
PEOPLE = 1000
SAMPLES = 100
QUICK_SAMPLES = 3


def squared_deviance(fit: choicelang.Fit) -> float:
    return sum((100 * (share["observed"] - share["predicted"])) ** 2 for share in fit.shares().values())


def run(samples: int, progress: Callable[[str], None]) -> pl.DataFrame:
    """A row for each fit."""
    truth = choicelang.load(HERE / "true.choice")
    models = {name: choicelang.load(HERE / f"{name}.choice") for name in ("logit", "screening")}
    rows = []
    for seed in range(1, samples + 1):
        progress(f"sample {seed} of {samples}")
        data = truth.simulate(people=PEOPLE, seed=seed)
        for name, model in models.items():
            with warnings.catch_warnings(action="ignore", category=choicelang.ChoiceWarning):  # failures are counted
                fit = model.fit(data)
            row = {"sample": seed, "model": name, "converged": fit.converged, "loglik": fit.loglik, "aic": fit.aic}
            row["squared_deviance"] = squared_deviance(fit)
            rows.append(row | {key: found.estimate for key, found in fit.parameters.items()})
    return pl.DataFrame(rows)


def describe(fits: pl.DataFrame) -> str:
    both = fits.filter(pl.col("converged").all().over("sample"))
    lines = [f"Both fits converged in {both['sample'].n_unique()} of {fits['sample'].n_unique()} simulated samples."]
    logit, screening = (both.filter(model=name) for name in ("logit", "screening"))
    for figure in ("aic", "squared_deviance"):
        lines.append(f"Screening has the lower {figure} in {(screening[figure] < logit[figure]).sum()} of those.")
    lines.append(f"\n{'Median':20}{'logit':>12}{'screening':>12}")
    for figure in both.drop("sample", "model", "converged").columns:
        medians = (rows[figure].median() for rows in (logit, screening))
        lines.append(f"{figure:20}" + "".join(" " * 12 if value is None else f"{value:12.2f}" for value in medians))
    return "\n".join(lines)


def findings(quick: bool = False, progress: Callable[[str], None] = lambda message: None) -> str:
    return describe(run(QUICK_SAMPLES if quick else SAMPLES, progress))


if __name__ == "__main__":
    print(findings())
