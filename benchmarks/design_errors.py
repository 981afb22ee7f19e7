"""Compare the standard errors that a design predicts with the spread of estimates over simulated samples.

python benchmarks/design_errors.py [logit|mixed] [REPLICATIONS]
"""

import math
import sys

import numpy as np

import choicelang

PEOPLE = 600
REPLICATIONS = {"logit": 1000, "mixed": 800}
TASKS, BLOCKS = 16, 2
MODEL = """
person id
levels cost_{{alt}} = [2, 4, 6, 8]
levels time_{{alt}} = [10, 20, 30]
levels seat_{{alt}} = [0, 1]
param asc = 2
param b_cost = -0.3
{tastes}
choice picked {{
  alternatives a, b, none
  utility a, b = asc + b_cost * cost_{{alt}} + b_time * time_{{alt}} + b_seat * seat_{{alt}}
  utility none = 0
}}
"""
TASTES = {
    "logit": "param b_time = -0.06\nparam b_seat = 0.6",
    "mixed": """random b_time, b_seat ~ normal
param b_time.mean = -0.06
param b_time.sd = 0.04
param b_seat.mean = 0.6
param b_seat.sd = 1""",
}


def compare(name: str, replications: int) -> None:
    model = choicelang.Model(MODEL.format(tastes=TASTES[name]))
    design = model.design(TASKS, blocks=BLOCKS)
    estimates = []
    for seed in range(1, replications + 1):
        fit = model.fit(model.simulate(design.frame, people=PEOPLE, seed=seed), starts=1, threads=1)
        if fit.converged:
            estimates.append([fit.parameters[parameter].estimate for parameter in design.score.parameters])
    noise = 1 / math.sqrt(2 * len(estimates))
    print(f"{name}: {len(estimates)} of {replications} fits converged, so each ratio has an error of {noise:.3f}")
    spreads = np.std(estimates, axis=0, ddof=1)
    for (parameter, expected), spread in zip(design.score.parameters.items(), spreads, strict=True):
        predicted = expected.se / math.sqrt(PEOPLE / BLOCKS)
        print(
            f"  {parameter:12} predicted {predicted:.5f}  found {spread:.5f}  ratio {predicted / spread:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    for name in sys.argv[1:2] or TASTES:
        compare(name, int(sys.argv[2]) if sys.argv[2:] else REPLICATIONS[name])
