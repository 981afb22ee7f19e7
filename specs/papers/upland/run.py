"""Four models of how tastes for upland landscapes differ, compared on one simulated survey."""

from collections.abc import Callable
from pathlib import Path

import choicelang

HERE = Path(__file__).parent
SEED = 1  # of the sample
QUICK = {"most_classes": 3, "draws": 32, "starts": 6}


def run(
    progress: Callable[[str], None], most_classes: int = 4, draws: int | None = None, starts: int | None = None
) -> tuple:
    """The fits by name, the fits by number of classes, and the comparison."""
    data = choicelang.load(HERE / "true.choice").simulate(people=198, tasks=6, seed=SEED)
    classes = choicelang.load(HERE / "classes.choice")
    counts = classes.fit_classes(range(2, most_classes + 1), data, starts=starts, progress=progress)
    fits = {"classes": counts[3]}
    for name in ("random", "covariance", "component"):
        progress(f"fitting {name}.choice")
        fits[name] = choicelang.load(HERE / f"{name}.choice").fit(data, draws=draws)
    return fits, counts, choicelang.compare(*fits.values(), folds=2, progress=progress)


def describe(fits: dict, counts: dict, comparison: choicelang.Comparison) -> str:
    values = choicelang.table(*fits.values(), names=list(fits), show="wtp", digits=2)
    return "\n\n".join(["All data are simulated.", str(counts), str(comparison), str(values)])


def findings(quick: bool = False, progress: Callable[[str], None] = lambda message: None) -> str:
    size = QUICK if quick else {}
    return describe(*run(progress, **size))


if __name__ == "__main__":
    print(findings())
