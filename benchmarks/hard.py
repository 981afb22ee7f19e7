"""Models that are hard to estimate, as whole warm commands, beside another installation if one is given.

python benchmarks/hard.py FOLDER [OTHER_CHOICE_COMMAND]

FOLDER holds model files on real data, which are licensed to others and so not part of the project. The large cases
that follow them are simulated.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import CHOICE, environment, print_table
from scaling import Case

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from forms import hybrid  # noqa: E402

LARGE = [
    Case("20 correlated coefficients", 1000, tasks=20, attributes=20, random=20, correlated=True),
    Case("40 random coefficients", 1000, tasks=20, attributes=40, random=40),
    Case("10 classes", 3000, classes=10),
]
MOST_SECONDS = 150


def fitted(command: str, model: Path, cache: Path) -> tuple[float, str]:
    """The seconds and the log-likelihood. A fit that does not converge, or is stopped, still counts."""
    words, began = [command, "fit", model, "--json", "-"], time.perf_counter()
    try:
        done = subprocess.run(words, capture_output=True, env=environment(cache), timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        return MOST_SECONDS, "stopped"
    seconds = time.perf_counter() - began
    if not done.stdout:
        return seconds, "refused"
    fit = json.loads(done.stdout)
    return seconds, f"{fit['loglik']:.1f}{'' if fit['converged'] else ', not converged'}"


def simulated(folder: Path) -> Iterator[Path]:
    indicators = hybrid(latents=4, items_each=25, coefficients=2, people=1000)
    cases = [(case.name, case.frame(), case.text()) for case in LARGE]
    for name, frame, text in [*cases, ("100 indicators", indicators.frame, f'data "data.csv"\n{indicators.text}')]:
        (own := folder / name).mkdir()
        frame.write_csv(own / "data.csv")
        (own / f"{name}.choice").write_text(text)
        yield own / f"{name}.choice"


def rows(models: list[Path], others: list[str], cache: Path) -> Iterator[tuple]:
    """Ours is timed on its second run. `check` compiles the other's kernel, since its fits are long."""
    totals = [0.0] * (1 + len(others))
    for model in models:
        fitted(CHOICE, model, cache)
        for other in others:
            subprocess.run([other, "check", model], capture_output=True, env=environment(cache))
        found = [fitted(command, model, cache) for command in (CHOICE, *others)]
        totals = [total + seconds for total, (seconds, _) in zip(totals, found, strict=True)]
        yield model.stem, *(cell for pair in found for cell in pair)
    yield "All", *(cell for total in totals for cell in (total, ""))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    headers = ["Model", "Command, s", "Log-likelihood", *["The other, s", "Its log-likelihood"] * len(sys.argv[2:])]
    with tempfile.TemporaryDirectory() as scratch:
        for group in sorted(Path(sys.argv[1]).glob("*.choice")), list(simulated(Path(scratch))):
            print_table(headers, rows(group, sys.argv[2:], Path(scratch)))
