"""Screening against plain logit, over many simulated samples of preferred dwellings."""

import argparse
import warnings
from pathlib import Path

import polars as pl

import choicelang

HERE = Path(__file__).parent


def squared_deviance(fit: choicelang.Fit) -> float:
    return sum((100 * (share["observed"] - share["predicted"])) ** 2 for share in fit.shares().values())


def run(people: int, samples: int) -> pl.DataFrame:
    """A row for each fit."""
    truth = choicelang.load(HERE / "true.choice")
    models = {name: choicelang.load(HERE / f"{name}.choice") for name in ("logit", "screening")}
    rows = []
    for seed in range(1, samples + 1):
        data = truth.simulate(people=people, seed=seed)
        for name, model in models.items():
            with warnings.catch_warnings(action="ignore", category=choicelang.ChoiceWarning):  # failures are counted
                fit = model.fit(data)
            row = {"sample": seed, "model": name, "converged": fit.converged, "loglik": fit.loglik, "aic": fit.aic}
            row["squared_deviance"] = squared_deviance(fit)
            rows.append(row | {key: found.estimate for key, found in fit.parameters.items()})
    return pl.DataFrame(rows)


def show(fits: pl.DataFrame) -> None:
    both = fits.filter(pl.col("converged").all().over("sample"))
    print(f"Both fits converged in {both['sample'].n_unique()} of {fits['sample'].n_unique()} simulated samples.")
    if both.is_empty():
        return
    logit, screening = (both.filter(model=name) for name in ("logit", "screening"))
    for figure in ("aic", "squared_deviance"):
        print(f"Screening has the lower {figure} in {(screening[figure] < logit[figure]).sum()} of those.")
    print(f"\n{'Median':20}{'logit':>12}{'screening':>12}")
    for figure in both.drop("sample", "model", "converged").columns:
        medians = (rows[figure].median() for rows in (logit, screening))
        print(f"{figure:20}" + "".join(" " * 12 if value is None else f"{value:12.2f}" for value in medians))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--samples", type=int, default=100)
    show(run(**vars(parser.parse_args())))
