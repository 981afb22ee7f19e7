"""How often 95% intervals cover the truth in two models that are hard to estimate. All data are simulated, in NumPy.

python benchmarks/coverage_of_mixed_models.py [REPLICATIONS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

import numpy as np
import polars as pl
from harness import print_table

import choicelang

PEOPLE, TASKS, ALTERNATIVES = 400, 10, 3


@dataclass(frozen=True)
class Study:
    """Three normal variables with these means, spreads and correlations, of which the first is the log of a scale."""

    name: str
    text: str
    truth: dict[str, float]
    in_wtp_space: bool

    def sample(self, random: np.random.Generator) -> pl.DataFrame:
        values = np.array(list(self.truth.values()))
        matrix = np.eye(3)
        matrix[np.tril_indices(3, -1)] = values[6:] if len(values) > 6 else 0
        normals = values[0:6:2] + values[1:6:2] * (random.normal(size=(PEOPLE, 3)) @ np.linalg.cholesky(matrix).T)
        tastes = np.exp(normals) * [-1, -1, 1]
        if self.in_wtp_space:
            tastes = np.exp(normals[:, :1]) * np.column_stack([-np.ones(PEOPLE), normals[:, 1:]])
        x = random.normal(size=(PEOPLE, TASKS, ALTERNATIVES, 3))
        picked = (np.einsum("ntjk,nk->ntj", x, tastes) + random.gumbel(size=x.shape[:3])).argmax(axis=2)
        columns = {f"{name}_a{j}": x[..., j, k].ravel() for k, name in enumerate("pxy") for j in range(ALTERNATIVES)}
        return pl.DataFrame(columns | {"id": np.arange(PEOPLE).repeat(TASKS), "picked": picked.ravel()})


BLOCK = "person id\nchoice picked {\n  alternatives a0 = 0, a1 = 1, a2 = 2\n  utility = %s\n}\n"
STUDIES = [
    Study(
        "correlated lognormal",
        BLOCK % "bp * p_{alt} + bx * x_{alt} + by * y_{alt}"
        + "random bp, bx ~ -lognormal\nrandom by ~ lognormal\ncorrelate bp, bx, by",
        {"bp.mu": 0, "bp.sigma": 0.9, "bx.mu": -0.4, "bx.sigma": 1.1, "by.mu": 0.2, "by.sigma": 0.7}
        | {"corr[bp,bx]": 0.5, "corr[bp,by]": 0.3, "corr[bx,by]": -0.2},
        in_wtp_space=False,
    ),
    Study(
        "WTP space",
        BLOCK % "s * (wx * x_{alt} + wy * y_{alt} - p_{alt})" + "random s ~ lognormal\nrandom wx, wy ~ normal",
        {"s.mu": 0.2, "s.sigma": 1.0, "wx.mean": -0.8, "wx.sd": 0.7, "wy.mean": 1.2, "wy.sd": 0.9},
        in_wtp_space=True,
    ),
]


def covered(study: Study, replication: int) -> list[bool]:
    """Whether the fit converged, and whether each interval covers. One that is missing does not."""
    fit = choicelang.Model(study.text).fit(study.sample(np.random.default_rng(replication)), threads=1)
    found = [(fit.parameters[name], true) for name, true in study.truth.items()]
    return [fit.converged, *(one.low is not None and one.low <= true <= one.high for one, true in found)]


if __name__ == "__main__":
    replications, rows = int(sys.argv[1]) if sys.argv[1:] else 300, []
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for study in STUDIES:
            converged, *shares = np.mean(list(pool.map(partial(covered, study), range(replications))), axis=0)
            each = ", ".join(f"{share:.1%}" for share in shares)
            rows.append((study.name, replications, f"{converged:.1%}", f"{np.mean(shares):.1%}", each))
    print_table(("Model", "Samples", "Converged", "Covered", "For each parameter"), rows)
