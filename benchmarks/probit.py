"""A multinomial probit beside mlogit, as whole commands, on that package's Mode data: 453 commutes by four modes.

It needs `Rscript` with mlogit. Then it times fits to simulated choices among more alternatives.

    python benchmarks/probit.py [ALTERNATIVES ...]
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import CHOICE, print_table, run

import choicelang

PEER = Path(__file__).with_name("mlogit.R")
TASKS = 4000
COMMUTING = """
data "mode.csv"
param asc per alternative base bus
param b_cost, b_time
choice choice ~ probit {
  alternatives bus, car, carpool, rail
  utility = asc + b_cost * cost.{alt} + b_time * time.{alt}
}
"""
SIMULATED = """
levels x_{alt}, cost_{alt} = 0..4
param asc per alternative base 1
param b_x, b_cost
choice y ~ probit {
  alternatives 1..COUNT
  utility = asc + b_x * x_{alt} + b_cost * cost_{alt}
}
"""


def beside_mlogit(folder: Path) -> Iterator[list[object]]:
    subprocess.run(["Rscript", PEER, folder / "mode.csv"], check=True)
    (model := folder / "commuting.choice").write_text(COMMUTING)
    peer = run("Rscript", PEER)
    yield ["mlogit, 100 draws", peer.seconds, 1, f"{float(peer.output):.3f}"]
    for name, repeats in ("choicelang, first run", 1), ("choicelang", 5):
        ours = run(CHOICE, "fit", model, "--json", "-", cache=folder / "cache", repeats=repeats)
        yield [name, ours.seconds, peer.seconds / ours.seconds, f"{ours.json['loglik']:.3f}"]


def among_more(folder: Path, counts: list[int]) -> Iterator[list[object]]:
    for count in counts:
        model, data = folder / f"{count}.choice", folder / f"{count}.csv"
        model.write_text(SIMULATED.replace("COUNT", str(count)))
        truth = {f"asc[{at}]": 0.0 for at in range(2, count + 1)} | {"b_x": 0.4, "b_cost": -0.4}
        truth |= {f"y.sd[{at}]": 1.0 for at in range(3, count + 1)}
        truth |= {f"y.corr[{low},{high}]": 0.5 for high in range(3, count + 1) for low in range(2, high)}
        choicelang.load(model).simulate(people=TASKS, values=truth, seed=count).write_csv(data)
        cold, warm = (
            run(CHOICE, "fit", model, "--data", data, "--json", "-", cache=folder / "cache") for _ in range(2)
        )
        found = warm.json
        points, error = found["simulation"]["task_draws"], found["simulation"]["loglik_error"]
        yield [count, found["n_parameters"], points, error, cold.seconds, warm.seconds]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_table(["Commuting", "Whole, s", "Times faster", "Log-likelihood"], beside_mlogit(Path(name)))
        headers = ["Alternatives", "Parameters", "Points", "Error of the log-likelihood", "First run, s", "Whole, s"]
        print_table(headers, among_more(Path(name), [*map(int, sys.argv[1:])] or [4, 5, 8]))
