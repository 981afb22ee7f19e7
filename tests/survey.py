"""One small simulated survey with a column for every kind of mistake, and short ways to write models of it."""

from functools import cache

import numpy as np
import polars as pl
from simulated import wide_panel


@cache
def survey(people=90, tasks=4):
    frame, rng = wide_panel(people, tasks, spreads=(0.6, 0.3)), np.random.default_rng(1)
    rows, owner = len(frame), frame["id"].to_numpy() - 1
    attitude, x = rng.normal(size=people), frame["x_a"].to_numpy()

    def opinion():
        return np.digitize(1.5 * attitude + rng.logistic(size=people), [-1, 1])[owner] + 1

    picked = frame["picked"].to_numpy()
    return frame.with_columns(
        region=np.array(["east", "north", "south"])[owner % 3],
        female=owner % 2,
        opinion=opinion(),
        concern=opinion(),
        score=(attitude + rng.normal(size=people))[owner],
        yes=(x + rng.logistic(size=rows) > 0).astype(int),
        rating=np.digitize(x + rng.logistic(size=rows), [-1, 0, 1]) + 1,
        amount=3 + x + rng.normal(size=rows),
        income=np.where(owner % 15 == 0, -99, 20 + owner % 40),
        coded=np.where(owner % 9 == 0, -1, 1 + owner % 5),
        zero=np.zeros(rows),
        gappy=pl.Series(np.where(np.arange(rows) == 5, np.nan, x)).fill_nan(None),
        lucky=((picked == "a") & (np.arange(rows) % 10 == 0)).astype(int),
        rare=np.isin(np.arange(rows), [(picked == "a").argmax(), (picked == "b").argmax()]).astype(int),
        x_d=rng.normal(size=rows),
        y_d=rng.uniform(0.5, 3, size=rows),
    )


def choice(*lines, head="", rule="", labels="a, b, c", person="person id", utility="bx * x_{alt} + by * y_{alt}"):
    """Line 1 is `person`, 2 declares `bx` and `by` unless `head` does, and `head` begins on line 3."""
    declared = ", ".join(name for name in ("bx", "by") if name in utility and f" {name}" not in head.replace("(", " "))
    body = [f"alternatives {labels}", f"utility = {utility}", *lines]
    return "\n".join([person, declared and f"param {declared}", head, f"choice picked {rule} {{", *body, "}", ""])


def lines(*statements):
    return "\n".join(["person id", *statements, ""])
