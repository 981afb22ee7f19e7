"""A large hybrid choice model on simulated data: recovery, time to compile, and the cost of standard errors.

It has 3 latent variables, 15 five-point indicators, 6 random coefficients and 1,000 people with 8 tasks each.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import CHOICE, print_table, run

import choicelang
from choicelang.runtime.estimation import estimate
from choicelang.runtime.estimation.objective import Objective

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from forms import block, hybrid  # noqa: E402

GROUPS = {"g": "Latent means", "l": "Loadings", "q": "Thresholds", "m": "Mean tastes", "h": "Latent effects"}
GROUPS["b"] = "Spreads of tastes"
# Six normal coefficients and nothing else, as in the usual model of the Electricity data.
MIXED = "person id\nrandom bx, by, bu, bv, bw, bs ~ normal" + block(" + ".join(f"b{x} * {x}_{{alt}}" for x in "xyuvws"))


class Timed:
    def __init__(self, function: Callable) -> None:
        self.function, self.seconds = function, 0.0

    def __call__(self, *arguments: object) -> object:
        began = time.process_time()
        result = self.function(*arguments)
        self.seconds += time.process_time() - began
        return result


def main() -> None:
    case, rows = hybrid(latents=3, items_each=5, coefficients=6, people=1000), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        case.frame.write_parquet(folder / "data.parquet")
        for label, text in (("Mixed logit", MIXED), ("Hybrid", case.text)):
            (folder / "model.choice").write_text(f'data "data.parquet"\n{text}')
            cold, warm = (
                run(CHOICE, "fit", folder / "model.choice", "--json", "-", cache=folder / label) for _ in "12"
            )
            found = cold.json
            rows.append((label, found["n_parameters"], found["timing"]["compile_s"], cold.seconds, warm.seconds))
    print_table(("Model", "Parameters", "Compiling the likelihood, s", "First command, s", "Warm command, s"), rows)

    fit = choicelang.Model(case.text).fit(case.frame, threads=1)
    print(f"Converged: {fit.converged}. Error of the log-likelihood: {fit.simulation['loglik_error']:.2g}.\n")
    began, hessians = time.process_time(), Timed(Objective.hessian)
    with patch.object(Objective, "hessian", lambda *arguments: hessians(*arguments)):
        estimate(fit.fitted.problem.likelihood, fit.settings)
    spent = time.process_time() - began - hessians.seconds, hessians.seconds
    print_table(("Optimisation, CPU s", "Hessian, CPU s"), [spent])

    rows = []
    for letter, group in GROUPS.items():
        names = [name for name in fit.parameters if name.startswith(letter)]
        misses = np.array([fit.parameters[name].estimate - case.truth[name] for name in names])
        z = np.abs(misses) / [fit.parameters[name].se for name in names]
        rows.append((group, len(names), float(np.sqrt(np.mean(misses**2))), float(z.max()), int((z < 1.96).sum())))
    print_table(("Group", "Parameters", "Root mean squared miss", "Largest miss, in errors", "Truth in interval"), rows)


if __name__ == "__main__":
    main()
