"""Time `choice design` on six attributes in 24 triples, with fixed and uncertain priors, beside idefix if R has it.

python benchmarks/designs.py
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FIRST_LEVELS = (-1.0, -0.8, -0.6, -0.5, -0.4, -0.2)  # effects-coded; each second level is at 0
PRIOR_SD = 0.3
TASKS = 24
RUNS = 3
IDEFIX = """
library(idefix)
set.seed(1)
means <- c({means})
draws <- if ({sd} > 0) t(replicate(100, rnorm(12, means, {sd}))) else matrix(means, nrow = 1)
found <- CEA(rep(3, 6), rep("E", 6), n.sets = {tasks}, n.alts = 3, par.draws = draws, parallel = FALSE)
write.csv(if (is.null(found$BestDesign)) found$design else found$BestDesign$design, "{output}")
"""


def model_text(uncertain: bool) -> str:
    lines = []
    for number, value in enumerate(FIRST_LEVELS, 1):
        lines += [f"levels x{number}_{{alt}} = 1..3", f"param b{number} per x{number}_{{alt}} effects base 3"]
        priors = [f"prior b{number}[{level}] ~ normal({mean}, {PRIOR_SD})" for level, mean in ((1, value), (2, 0))]
        lines += priors if uncertain else [f"param b{number}[1] = {value}"]
    return "\n".join([*lines, "choice picked {", "alternatives 1..3", "utility = b1 + b2 + b3 + b4 + b5 + b6", "}", ""])


def cpu_seconds(*command: object) -> float:
    before = os.times()
    subprocess.run([str(word) for word in command], check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def has_idefix() -> bool:
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(["Rscript", "-e", "library(idefix)"], capture_output=True).returncode
    )


def main(folder: Path) -> None:
    model, design, score = folder / "model.choice", folder / "design.csv", folder / "score.json"
    ours = [sys.executable, "-m", "choicelang", "design", model]

    def report(name: str, seconds: float) -> None:
        cpu_seconds(*ours, "--evaluate", design, "--json", score)
        print(f"{name:24} D-error {json.loads(score.read_text())['d_error']:.5f} in {seconds:.2f} CPU s", flush=True)

    for name, uncertain in (("fixed", False), ("uncertain", True)):
        model.write_text(model_text(uncertain))
        report(f"{name}, choicelang", min(cpu_seconds(*ours, "--tasks", TASKS, "-o", design) for _ in range(RUNS)))
        if has_idefix():
            means = ", ".join(f"{value}, 0" for value in FIRST_LEVELS)
            script = IDEFIX.format(means=means, sd=PRIOR_SD * uncertain, tasks=TASKS, output=design.as_posix())
            report(f"{name}, idefix", cpu_seconds("Rscript", "-e", script))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
