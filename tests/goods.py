"""Simulated purchases of three goods, with a solver and a likelihood that share no code with the product's."""

import math

import numpy as np
import polars as pl

LABELS = ("a", "b", "c")
TRUTH = {
    **{"asc[a]": -1.0, "asc[b]": -1.5, "asc[c]": -2.0, "b_q": 0.6},
    **{"gamma[a]": 1.0, "gamma[b]": 3.0, "gamma[c]": 0.5, "alpha": 0.2, "sigma": 0.7},
}
MODEL = """
person id
param asc, gamma per alternative
param b_q, alpha, sigma
choice x_{alt} ~ mdcev(gamma, alpha, sigma, price = p_{alt}, budget = income) {
  alternatives a, b, c
  outside rest
  available = av_{alt}
  utility = asc + b_q * q_{alt}
}
"""
LONG_MODEL = "task task\nalternative good\n" + MODEL.replace("_{alt}", "").replace("  available = av\n", "")


def spend(log_psi, gamma, alpha, price, budget, log_psi_outside=None):
    """The best amounts [..., good], by bisection on the log of the marginal utility of money."""

    def bought(level):
        x = gamma * np.expm1(np.clip((log_psi - np.log(price) - level[..., None]) / (1 - alpha), 0, 600))
        rest = (
            0 if log_psi_outside is None else np.exp(np.minimum((log_psi_outside - level) / (1 - np.mean(alpha)), 600))
        )
        return x, (price * x).sum(axis=-1) + rest

    level = np.zeros(log_psi.shape[:-1])
    for step in 64 / 2.0 ** np.arange(56):
        level += np.where(bought(level)[1] > budget, step, -step)
    return bought(level)[0]


def matrix(frame, name):
    return frame.select(f"{name}_{label}" for label in LABELS).to_numpy()


def by_good(values, name):
    return np.array([values[f"{name}[{label}]"] for label in LABELS])


def utilities(frame, values, b_q=None):
    """[..., task, good], for a coefficient that may be [..., task]."""
    b_q = np.asarray(values["b_q"] if b_q is None else b_q)[..., None]
    return np.where(matrix(frame, "av") == 1, by_good(values, "asc") + b_q * matrix(frame, "q"), -np.inf)


def design(people=300, tasks=3, seed=0):
    """`c` is sometimes not on offer."""
    random, count = np.random.default_rng(seed), people * tasks
    owner = np.repeat(np.arange(people), tasks)
    columns = {"id": owner + 1, "task": np.arange(count), "age": random.normal(size=people)[owner]}
    columns["income"] = random.uniform(10, 40, count)
    for label in LABELS:
        columns[f"q_{label}"] = random.normal(size=count)
        columns[f"p_{label}"] = random.uniform(0.5, 3, count)
        columns[f"av_{label}"] = 1.0 * (random.random(count) < (0.8 if label == "c" else 1))
    return pl.DataFrame(columns)


def drawn(frame, values=TRUTH, b_q=None, outside=True, seed=1, draws=()):
    """Amounts [*draws, task, good]."""
    errors = values["sigma"] * np.random.default_rng(seed).gumbel(size=(*draws, len(frame), 4))
    return spend(
        utilities(frame, values, b_q) + errors[..., :3],
        by_good(values, "gamma"),
        values["alpha"],
        matrix(frame, "p"),
        frame["income"].to_numpy(),
        errors[..., 3] if outside else None,
    )


def purchases(frame, *arguments, **keywords):
    amounts = drawn(frame, *arguments, **keywords)
    return frame.with_columns(pl.Series(f"x_{label}", amounts[:, at]) for at, label in enumerate(LABELS))


def in_long_layout(frame):
    """A row for each good on offer."""
    parts = [
        frame.filter(pl.col(f"av_{label}") == 1).select(
            "id", "task", "age", "income", good=pl.lit(label), **{name: f"{name}_{label}" for name in "xqp"}
        )
        for label in LABELS
    ]
    return pl.concat(parts).sort("task", "good")


def naive_log_density(x, v, gamma, alpha, price, sigma, rest=None, alpha_rest=0.0):
    """One task's, from the density of its errors and the determinant of their Jacobian."""
    on_offer = np.isfinite(v)
    x, v, gamma, alpha, price = (np.broadcast_to(one, v.shape)[on_offer] for one in (x, v, gamma, alpha, price))
    w, f = v + (alpha - 1) * np.log(x / gamma + 1) - np.log(price), (1 - alpha) / (x + gamma)
    if rest is not None:
        w, f = np.append((alpha_rest - 1) * np.log(rest), w), np.append((1 - alpha_rest) / rest, f)
        x, price = np.append(rest, x), np.append(1, price)
    first, *others = consumed = np.flatnonzero(x > 0)
    jacobian = np.diag(f[others]) + f[first] * price[others] / price[first]
    shares = np.exp(w / sigma) / np.exp(w / sigma).sum()
    density = np.linalg.det(jacobian / sigma) * shares[consumed].prod() * math.factorial(len(others))
    return math.log(density * price[first])  # the usual form leaves out the first good's price


def naive_by_task(frame, values, b_q=None, outside=True):
    x, price, v = matrix(frame, "x"), matrix(frame, "p"), utilities(frame, values, b_q)
    rests = frame["income"].to_numpy() - (x * price).sum(axis=1) if outside else [None] * len(x)
    gamma, alpha, sigma = by_good(values, "gamma"), values["alpha"], values["sigma"]
    rows = zip(x, v, price, rests, strict=True)
    return np.array([naive_log_density(x, v, gamma, alpha, p, sigma, rest, alpha) for x, v, p, rest in rows])
