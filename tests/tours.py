"""Simulated tours by three modes to a few zones, with a nested mode choice that is worked out by hand."""

import numpy as np
import polars as pl
from scipy.special import logsumexp

MODES = ("car", "bus", "rail")
TRUE = {"asc[car]": 0.0, "asc[bus]": -0.4, "asc[rail]": 0.3, "b_time": -0.06, "b_cost": -0.3, "transit.lambda": 0.6}
MODE = """
data "tours.csv"
join "skims.csv" by home, zone
price cost_{alt}
param asc per alternative base car
param b_time, b_cost
choice mode {
  alternatives car, bus, rail
  available car = licence
  utility = asc + b_time * time_{alt} + b_cost * cost_{alt} / income
  nest transit = bus, rail
}
"""


def skims(zones, seed=0):
    random = np.random.default_rng(seed)
    home, zone = np.divmod(np.arange(zones**2), zones)
    columns = {f"time_{mode}": random.uniform(5, 60, zones**2) for mode in MODES}
    columns |= {f"cost_{mode}": random.uniform(1, 8, zones**2) for mode in MODES}
    return pl.DataFrame({"home": home + 1, "zone": zone + 1} | columns)


def by_hand(rows, theta):
    """The utilities, probabilities and log-sum of the mode choice, for tours that are joined to their skims."""
    x = {name: rows[name].to_numpy() for name in rows.columns}
    money = theta["b_cost"] / x["income"]
    v = np.column_stack([theta[f"asc[{m}]"] + theta["b_time"] * x[f"time_{m}"] + money * x[f"cost_{m}"] for m in MODES])
    v[x["licence"] == 0, 0] = -np.inf
    scale = theta["transit.lambda"]
    inner = logsumexp(v[:, 1:] / scale, axis=1)
    whole = np.logaddexp(v[:, 0], scale * inner)
    transit = np.exp(v[:, 1:] / scale + ((scale - 1) * inner - whole)[:, None])
    return v, np.column_stack([np.exp(v[:, 0] - whole), transit]), whole


def joined(tours, skims):
    return tours.join(skims, on=["home", "zone"], maintain_order="left")


def write_tours(folder, count=900, zones=5):
    """Write the tours, the skims and the mode choice model, and give the two tables."""
    random = np.random.default_rng(1)
    tours = pl.DataFrame(
        {
            "home": random.integers(1, zones + 1, count),
            "zone": random.integers(1, zones + 1, count),
            "income": random.choice([0.5, 1, 2], count),
            "licence": (random.random(count) < 0.8).astype(int),
            "purpose": random.choice(["work", "shop"], count),
            "expansion": random.uniform(50, 150, count),
        }
    )
    chances = by_hand(joined(tours, skims(zones)), TRUE)[1]
    tours = tours.with_columns(mode=pl.Series(np.array(MODES)[(chances.cumsum(1) < random.random((count, 1))).sum(1)]))
    tours.write_csv(folder / "tours.csv")
    skims(zones).write_csv(folder / "skims.csv")
    (folder / "mode.choice").write_text(MODE)
    return tours, skims(zones)


def estimates(fit):
    return {name: found.estimate for name, found in fit.parameters.items()}


def delta_errors(figure, fit):
    """The standard errors of a function of the estimates by name, from central differences."""
    theta = estimates(fit)
    slopes = np.array([figure(theta | {k: x + 1e-6}) - figure(theta | {k: x - 1e-6}) for k, x in theta.items()]) / 2e-6
    return np.sqrt(np.einsum("i...,ij,j...->...", slopes, fit.result.covariance, slopes))
