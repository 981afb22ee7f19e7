"""Six models over a grid of attitudes, and then the hybrid model as written beside the normalised one."""

from collections.abc import Callable
from pathlib import Path

import choicelang

HERE = Path(__file__).parent
QUICK_GRID = {"replications": 1, "only": {"gamma": 1, "psi": 2}}
QUICK_AS_WRITTEN = {"replications": 2}


def findings(quick: bool = False, progress: Callable[[str], None] = lambda message: None) -> str:
    size = QUICK_GRID if quick else {}
    grid = choicelang.study(HERE / "study.toml", "forest-results", progress=progress, **size)
    size = QUICK_AS_WRITTEN if quick else {}
    written = choicelang.study(HERE / "as-written.toml", "forest-as-written-results", progress=progress, **size)
    return f"{grid}\n\n{written}\n\nThe files are in {grid.folder} and {written.folder}."


if __name__ == "__main__":
    print(findings())
