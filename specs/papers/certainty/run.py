"""Eleven models of answers on a five-point scale, over many simulated samples."""

from collections.abc import Callable
from pathlib import Path

import choicelang

HERE = Path(__file__).parent
QUICK = {"replications": 1}


def findings(quick: bool = False, progress: Callable[[str], None] = lambda message: None) -> str:
    size = QUICK if quick else {}
    study = choicelang.study(HERE / "study.toml", "certainty-results", progress=progress, **size)
    return f"{study}\n\nThe files are in {study.folder}."


if __name__ == "__main__":
    print(findings())
