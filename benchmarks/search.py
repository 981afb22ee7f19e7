"""The time of `choice search` over 64 variants of a Swissmetro logit, beside that of one `choice fit`. Both are warm.

python benchmarks/search.py SWISSMETRO.tsv
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

REPEATS = 3
MODEL = """
person ID
keep PURPOSE in [1, 3] and CHOICE != 0

option time_form = ["linear", "root"]
option cost_form = ["linear", "log"]
option bent = [0, 1]
option headway = [0, 1]
option age = [0, 1]
option luggage = [0, 1]

param asc per alternative base SM
param b_cost, b_time, b_long, b_headway, b_age, b_luggage
let time = {alt}_TT / 100
let cost = if {alt} != "CAR" and GA == 1 then 0 else {alt}_CO / 100

choice CHOICE {
  alternatives TRAIN = 1, SM = 2, CAR = 3
  available = {alt}_AV
  utility = asc + b_cost * (if cost_form == "log" then log(1 + cost) else cost)
  utility += b_time * (if time_form == "root" then sqrt(time) else time) + bent * b_long * max(0, time - 1.5)
  utility TRAIN, SM += headway * b_headway * {alt}_HE / 100
  utility TRAIN += age * b_age * AGE
  utility CAR += luggage * b_luggage * LUGGAGE
}
"""


def seconds(*words: str) -> float:
    """The least wall time of a command, after a run that fills the cache."""
    times = []
    for _ in range(REPEATS + 1):
        start = perf_counter()
        subprocess.run([sys.executable, "-m", "choicelang", *words], check=True, capture_output=True)
        times.append(perf_counter() - start)
    return min(times[1:])


def main(data: str) -> None:
    with TemporaryDirectory() as folder:
        model = Path(folder) / "variants.choice"
        model.write_text(MODEL, encoding="utf-8")
        fit, search = (seconds(command, str(model), "--data", data) for command in ("fit", "search"))
    print(f"fit {fit:.2f} s, search {search:.2f} s: {search / fit:.1f} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])
