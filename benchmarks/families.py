"""Every family of model, and every command, on a small and a large sample simulated from the examples in specs/.

python benchmarks/families.py [WORD]    runs the families whose names hold WORD
"""

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness import CHOICE, median_seconds, print_table, run

import choicelang

SPECS = Path(__file__).parent.parent / "specs"
FAMILIES = ["logit", "nested", "ranked", "screening", "ordered", "valuation", "mixed_logit", "classes", "hybrid"]
SIZES = (500, 20_000)  # people


def simulated(folder: Path, family: str, people: int) -> tuple[Path, Path]:
    """A model file, and fresh data drawn from its estimates."""
    path, data = SPECS / f"{family}.choice", folder / f"{family}{people}.csv"
    model = choicelang.load(path)
    if family == "valuation":  # its answers are bids accepted, so its rows are resampled instead
        frame = model.fit().fitted.problem.sample.table.frame().sample(people, with_replacement=True, seed=people)
    else:
        frame = model.simulate(people=people, result=model.fit(), seed=people)
    frame.write_csv(data)
    return path, data


def timed(folder: Path, words: list[object], in_python: Callable) -> tuple[float, float, float]:
    """The command with an empty cache and a warm one, and the same in a Python process that has run it before."""
    cache = Path(tempfile.mkdtemp(dir=folder))
    cold, warm = run(CHOICE, *words, cache=cache), run(CHOICE, *words, cache=cache)
    in_python()
    return cold.seconds, warm.seconds, median_seconds(in_python, 1)


def families(folder: Path, word: str) -> Iterator[list[object]]:
    for family in (family for family in FAMILIES if word in family):
        row: list[object] = [family]
        for people in SIZES:
            path, data = simulated(folder, family, people)
            row += timed(folder, ["fit", path, "--data", data], partial(choicelang.load(path).fit, data))
        yield row


def commands(folder: Path) -> Iterator[list[object]]:
    rows: dict[str, list[object]] = {}
    for people in SIZES:
        for name, (words, in_python) in _commands(folder, people).items():
            rows.setdefault(name, [name]).extend(timed(folder, [name, *words], in_python))
    yield from rows.values()


def _commands(folder: Path, people: int) -> dict[str, tuple[list[object], Callable]]:
    path, data = simulated(folder, "mixed_logit", people)
    classes, class_data = simulated(folder, "classes", people)
    model = choicelang.load(path)
    plain = choicelang.Model(str(model).replace("random", "param").replace(" ~ normal", ""))
    fit, simpler = model.fit(data), plain.fit(data)
    fit.save(saved := folder / "fit.json")
    simpler.save(other := folder / "simpler.json")
    table, page = folder / "out.csv", folder / "out.html"
    return {
        "check": ([path, "--data", data], lambda: model.check(data)),
        "explain": ([saved], lambda: str(fit.explain())),
        "predict": ([saved, "--elasticities", "-o", table], lambda: (fit.predict(), fit.elasticities())),
        "people": ([saved, "-o", table], fit.people),
        "compare": ([other, saved], lambda: choicelang.compare(simpler, fit)),
        "report": ([saved, "-o", page], lambda: fit.report(page)),
        "simulate": ([path, "--data", data, "--result", saved, "-o", table], lambda: model.simulate(data, result=fit)),
        "bootstrap": ([saved, "-n", 10], lambda: fit.bootstrap(10)),
        "classes": (
            [classes, "1..2", "--data", class_data],
            lambda: choicelang.load(classes).fit_classes([1, 2], class_data),
        ),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    word = "".join(sys.argv[1:])
    columns = [f"{people:,} people: {how}" for people in SIZES for how in ("empty cache", "warm", "Python")]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["`choice fit`, s", *columns], families(Path(scratch), word))
        if word in "commands":
            print_table(["Command, s", *columns], commands(Path(scratch)))
