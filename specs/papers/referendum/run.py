"""Logit, probit and a spline as estimators of willingness to pay, over many simulated samples."""

from collections.abc import Callable
from pathlib import Path

import choicelang

HERE = Path(__file__).parent
QUICK = {"replications": 4, "only": {"utility": "linear", "beta": 1, "variance": 1}}


def findings(quick: bool = False, progress: Callable[[str], None] = lambda message: None) -> str:
    size = QUICK if quick else {}
    study = choicelang.study(HERE / "study.toml", "referendum-results", progress=progress, **size)
    return f"{study}\n\nThe files are in {study.folder}."


if __name__ == "__main__":
    print(findings())
