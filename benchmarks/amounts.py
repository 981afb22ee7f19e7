"""MDCEV beside Biogeme's, on the same machine in the same run, and the time that forecasts take.

python benchmarks/amounts.py FOLDER [PYTHON]

FOLDER is as for `peers.py`. PYTHON is an interpreter that has biogeme 3.3 or later; without it, no peer is run.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import CHOICE, print_table, run

FITS = [
    ("Time use, 12 activities", "time_use", "no_outside"),
    ("Time use, 5 and an outside good", "time_use_outside", "outside"),
    ("Recreation, 17 with prices", "recreation", ""),
]
FEE = ("--scenario", "price_{alt} = price_{alt} + 10")
FORECASTS = [
    ("Time use, 12 activities", "time_use", ()),
    ("Recreation", "recreation", ()),
    ("Recreation, a fee and its surplus", "recreation", FEE),
    ("The same, given the answers", "recreation", (*FEE, "--given-answers")),
]


def fits(folder: Path, scratch: Path, python: str) -> Iterator[tuple]:
    for name, model, job in FITS:
        command = CHOICE, "fit", folder / "conformance" / "families" / f"{model}.choice", "--json"
        run(*command, scratch / f"{model}.json", cache=scratch)
        cold, warm = run(*command, "-"), run(*command, "-", cache=scratch, repeats=7)
        row = name, warm.seconds, cold.seconds
        if not (python and job):
            yield *row, None, None, f"{warm.json['loglik']:.3f}"
            continue
        script = folder / "peers" / "biogeme_mdcev_peer.py"
        peer = min((run(python, script, job) for _ in range(2)), key=lambda one: one.seconds)  # the first fills caches
        theirs = json.loads(peer.output.splitlines()[-1])
        yield *row, peer.seconds, peer.seconds / warm.seconds, f"{warm.json['loglik']:.3f} / {theirs['loglik']:.3f}"


def forecasts(scratch: Path) -> Iterator[tuple]:
    for name, model, options in FORECASTS:
        command = CHOICE, "predict", scratch / f"{model}.json", *options, "--json", "-"
        run(*command, cache=scratch)
        warm = run(*command, cache=scratch, repeats=3)
        yield name, warm.seconds, warm.megabytes


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        headers = ["Fit", "Warm command, s", "Empty cache, s", "Biogeme, s", "Times faster", "Log-likelihood"]
        print_table(headers, fits(Path(sys.argv[1]).absolute(), Path(scratch), "".join(sys.argv[2:])))
        print_table(["Forecast", "Warm command, s", "Peak MB"], forecasts(Path(scratch)))
