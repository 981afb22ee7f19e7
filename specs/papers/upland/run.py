"""Four models of how tastes for upland landscapes differ, compared on one simulated survey."""

import argparse
from pathlib import Path

import choicelang

HERE = Path(__file__).parent


def run(seed: int = 1, most_classes: int = 4, draws: int | None = None, starts: int | None = None) -> tuple:
    """The fits by name, the fits by number of classes, and the comparison."""
    data = choicelang.load(HERE / "true.choice").simulate(people=198, tasks=6, seed=seed)
    counts = choicelang.load(HERE / "classes.choice").fit_classes(range(2, most_classes + 1), data, starts=starts)
    fits = {"classes": counts[3]}
    for name in ("random", "covariance", "component"):
        fits[name] = choicelang.load(HERE / f"{name}.choice").fit(data, draws=draws)
    return fits, counts, choicelang.compare(*fits.values(), folds=2)


def show(fits: dict, counts: dict, comparison: choicelang.Comparison) -> None:
    print(counts, comparison, sep="\n")
    print(f"\n{'Pounds a year, with 95% intervals':34}" + "".join(f"{name:>22}" for name in fits))
    amounts = [fit.wtp | {name: state["surplus"] for name, state in fit.states.items()} for fit in fits.values()]
    for name in (name for name in amounts[0] if "_b" not in name and "_current" not in name):  # these repeat `_a`
        cells = ("{estimate:.2f} ({low:.2f}, {high:.2f})".format(**found[name]) for found in amounts)
        print(f"{name:34}" + "".join(f"{cell:>22}" for cell in cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    show(*run(parser.parse_args().seed))
