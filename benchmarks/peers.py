"""choicelang beside other estimators, on the same machine in the same run.

python benchmarks/peers.py FOLDER [WORD]

FOLDER holds `peers/` (a script for each peer, run with uv, and the same workloads as models), `conformance/` and
`data/`. The data are licensed to others, so none of this is part of the project. WORD picks workloads by name.
"""

import math
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import CHOICE, Run, print_table, run


@dataclass(frozen=True)
class Workload:
    name: str
    model: str
    peer: str = ""  # none where no peer's script fits the same model with as many draws
    job: str = ""
    fits: bool = True  # whether the peer is run to the end, or only timed for one evaluation
    same_draws: bool = True  # without which no ratio is given


HEADERS = ["Workload", "Peer", "Evaluation, ms", "Warm command, s", "Empty cache, s", "Peak MB", "Log-likelihood"]
WORKLOADS = [
    Workload("Swissmetro logit", "conformance/logit/swissmetro", "xlogit", "swissmetro_mnl"),
    Workload("Swissmetro nested", "conformance/nested/swissmetro", "itlog", "swissmetro_nested"),
    Workload("Swissmetro nested", "conformance/nested/swissmetro", "biogeme", "swissmetro_nested"),
    Workload("Electricity, 1,000 Halton", "peers/electricity_mixed", "xlogit", "electricity_mixed"),
    Workload("Electricity, default", "conformance/mixed/electricity"),
    Workload("Electricity, correlated", "conformance/mixed/electricity_correlated"),
    Workload("Electricity, 3 classes", "conformance/classes/electricity_three", "larch", "electricity_latent_class"),
    Workload("Optima hybrid, 500 Halton", "peers/optima_hybrid", "biogeme", "optima_hybrid", fits=False),
    Workload("Large mixed, 500 Sobol", "peers/large_mixed", "xlogit", "large_mixed", fits=False, same_draws=False),
]


def rows(folder: Path, scratch: Path, word: str) -> Iterator[tuple]:
    def script(name: str, *words: object, repeats: int = 1) -> Run:
        return run("uv", "run", "--quiet", "--compile-bytecode", folder / "peers" / name, *words, repeats=repeats)

    @cache
    def peer(name: str, job: str, *options: str) -> dict:
        """Its script's figures, and the seconds of its whole process, as ours are timed."""
        script(f"{name}_peer.py", *(("swissmetro_mnl",) if name != "larch" else (job,)))  # fills its own caches
        path = folder / "peers" / f"{name}_peer.py"
        python = run("uv", "python", "find", "--script", path).output.strip()
        done = run(python, path, job, *options, repeats=9 if "swissmetro" in job else 1)
        return done.json | ({"command_s": done.seconds - _timing_seconds(done.json)} if "total_s" in done.json else {})

    for workload in (workload for workload in WORKLOADS if word in workload.name):
        command: list[object] = [CHOICE, "fit", folder / f"{workload.model}.choice", "--json", "-"]
        options = [] if workload.fits else ["fit=0"]
        if workload.job == "large_mixed":
            script("make_large.py", large := scratch / "large.csv")
            command, options = [*command, "--data", large], [*options, f"data={large}"]
        theirs = peer(workload.peer, workload.job, *options) if workload.peer else {}
        cold, warm = run(*command, repeats=3), run(*command, cache=scratch, repeats=9)
        ours = warm.json["timing"]["evaluation_s"]
        yield (
            workload.name,
            f"{workload.peer} {theirs['version']}" if theirs else "",
            _versus(1000 * ours, 1000 * theirs["eval_s"] if theirs else None, workload.same_draws),
            _versus(warm.seconds, theirs.get("command_s"), workload.same_draws),
            _versus(cold.seconds, theirs.get("command_s"), workload.same_draws),
            f"{warm.megabytes:,.0f}" + (f" / {theirs['peak_rss_mb']:,}" if theirs else ""),
            f"{warm.json['loglik']:.1f}" + (f" / {theirs['loglik']:.1f}" if theirs and workload.fits else ""),
        )


def _timing_seconds(figures: dict) -> float:
    """What a peer's script spent after its fit: one evaluation, and then 2 to 200 more, for about a second."""
    count = min(max(math.ceil(1 / figures["eval_s"]), 2), 200)
    return figures["first_eval_s"] + count * figures["eval_s"]


def _versus(ours: float, theirs: float | None, with_ratio: bool) -> str:
    if theirs is None:
        return f"{ours:.3g}"
    both = f"{ours:.3g} / {theirs:.{3 if theirs < 1000 else 5}g}"
    return f"{both} ({theirs / ours:.1f}×)" if with_ratio else both


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        print_table(HEADERS, rows(Path(sys.argv[1]), Path(scratch), "".join(sys.argv[2:])))
