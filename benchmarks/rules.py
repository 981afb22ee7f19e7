"""What one log-likelihood with its gradient costs under each choice rule, on simulated data and one thread."""

import time

import numpy as np
import polars as pl
from harness import print_table

import choicelang
from choicelang.runtime.problem import prepare

try:
    from choicelang.runtime.integration import prior_points
except ImportError:  # kernels.py also runs this under release 0.1.0
    from choicelang.runtime.draws import prior_points

ATTRIBUTES = 6
SCREENS = "screen x0_{alt} >= low"


class Evaluation:
    """A log-likelihood with its gradient, ready to be timed."""

    def __init__(self, model: choicelang.Model, frame: pl.DataFrame | None, draws: int) -> None:
        self.likelihood = likelihood = prepare(model.checked, frame, 1).likelihood
        self.points = prior_points(likelihood, "sobol", draws, seed=1) if draws else None
        self.theta = np.array([0.7 * item.value or 0.4 for item in likelihood.parameters.items])
        self.lines = likelihood.kernel.compiled.source.count("\n")

    def milliseconds(self) -> float:
        began = time.thread_time()
        self.likelihood.evaluate(self.theta, self.points)
        return 1000 * (time.thread_time() - began)


class Case(Evaluation):
    def __init__(self, count: int, head: str = "first", body: str = "", mixed: bool = False) -> None:
        rng, tasks = np.random.default_rng(0), 2400 if mixed else 4000
        order = rng.random((tasks, count)).argsort(axis=1) + 1
        columns = {f"x{k}_{j + 1}": rng.normal(size=tasks) for k in range(ATTRIBUTES) for j in range(count)}
        frame = pl.DataFrame(columns | {"id": np.arange(tasks) // 12, "first": order[:, 0], "second": order[:, 1]})
        names = ", ".join(f"b{k}" for k in range(ATTRIBUTES))
        lines = ["person id", "draws sobol", f"random {names} ~ normal" if mixed else f"param {names}"]
        lines += ["threshold low ~ normal"] * (SCREENS in body)
        lines += [f"choice {head} {{", f"alternatives 1..{count}", body]
        lines += ["utility = " + " + ".join(f"b{k} * x{k}_{{alt}}" for k in range(ATTRIBUTES)), "}"]
        super().__init__(choicelang.Model("\n".join(lines)), frame, draws=256 if mixed else 0)


def compare(cases: dict[str, Case], repeats: int = 15) -> None:
    """The cases take turns, so that a busy machine slows them alike."""
    times = np.median([[case.milliseconds() for case in cases.values()] for _ in range(repeats)], axis=0)
    rows = [(name, ms, ms / times[0], case.lines) for (name, case), ms in zip(cases.items(), times, strict=True)]
    print_table(("Model", "CPU ms", "Times the first", "Lines of kernel"), rows)


def nests(count: int, size: int) -> str:
    return "\n".join(f"nest n{at} = {at * size + 1}..{(at + 1) * size}" for at in range(count))


def main() -> None:
    mixed = {
        "mixed logit, 4 alternatives": ("first", ""),
        "one nest of 2": ("first", nests(1, 2)),
        "two nests of 2": ("first", nests(2, 2)),
        "a nest within a nest": ("first", "nest inner = 1, 2\nnest outer = inner, 3"),
        "cross-nested": ("first", "nest m = 1, 2, 3\nnest n = 3, 4"),
        "ogev": ("first ~ ogev", ""),
        "ranked, two picks": ("first, second ~ ranked", ""),
        "best_worst": ("first, second ~ best_worst", ""),
        "regret": ("first ~ regret", ""),
        "hev": ("first ~ hev", ""),
    }
    compare({name: Case(4, head, body, mixed=True) for name, (head, body) in mixed.items()})
    compare({f"screening, {count} alternatives": Case(count, body=SCREENS) for count in (10, 100)})
    many = {f"{count} nests of {200 // count}": Case(200, body=nests(count, 200 // count)) for count in (2, 50)}
    compare({"logit, 200 alternatives": Case(200)} | many)


if __name__ == "__main__":
    main()
