"""How often a logit's 95% intervals cover, on simulated panels whose tastes vary.

The logit is the wrong model here, so the target is its pseudo-true value: the estimate from a huge sample.
"""

import numpy as np
import polars as pl
from harness import print_table

import choicelang

TASKS, ALTERNATIVES = 12, 3
MEANS, SPREADS = np.array([1.0, -0.8, 0.4]), np.array([1.2, 0.6, 1.5])
REPLICATIONS = 2_000
HUGE = 200_000  # people
MODEL = choicelang.Model("""
person id
param quality, cost, brand
choice picked {
  alternatives a0 = 0, a1 = 1, a2 = 2
  utility = quality * x0_{alt} + cost * x1_{alt} + brand * x2_{alt}
}
""")


def simulated(people: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Attributes as [task, alternative, attribute], and the choices."""
    x = random.normal(size=(people * TASKS, ALTERNATIVES, 3))
    x[..., 2] = np.arange(ALTERNATIVES) == 0
    tastes = np.repeat(MEANS + SPREADS * random.normal(size=(people, 3)), TASKS, axis=0)
    return x, (np.einsum("tjk,tk->tj", x, tastes) + random.gumbel(size=x.shape[:2])).argmax(axis=1)


def pseudo_true(random: np.random.Generator) -> np.ndarray:
    """Newton's method in NumPy, so that the target owes nothing to what is tested."""
    x, picked = simulated(HUGE, random)
    values = np.zeros(3)
    for _ in range(6):
        odds = np.exp(x @ values)
        chances = odds / odds.sum(axis=1, keepdims=True)
        centred = x - np.einsum("tj,tjk->tk", chances, x)[:, None]
        information = (centred * chances[..., None]).reshape(-1, 3).T @ centred.reshape(-1, 3)
        values += np.linalg.solve(information, centred[np.arange(len(x)), picked].sum(axis=0))
    return values


def coverage(people: int, truth: np.ndarray, random: np.random.Generator) -> list[str]:
    """For each parameter, the share covered by default, and by intervals from the Hessian."""
    covered = []
    for _ in range(REPLICATIONS):
        x, picked = simulated(people, random)
        columns = {f"x{k}_a{j}": x[:, j, k] for j in range(ALTERNATIVES) for k in range(3)}
        frame = pl.DataFrame(columns | {"id": np.arange(len(x)) // TASKS, "picked": picked})
        found = MODEL.fit(frame, threads=1).estimates
        low, high, estimate, se = (found[column].to_numpy() for column in ("low", "high", "estimate", "se"))
        covered.append([(low <= truth) & (truth <= high), np.abs(estimate - truth) <= 1.96 * se])
    return [", ".join(f"{share:.1%}" for share in shares) for shares in np.mean(covered, axis=0)]


if __name__ == "__main__":
    random = np.random.default_rng(1)
    truth = pseudo_true(random)
    rows = ([people, *coverage(people, truth, random)] for people in (15, 40, 300))
    print_table(["People", "By default", "With `errors hessian`"], rows)
