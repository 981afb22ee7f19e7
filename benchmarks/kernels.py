"""One evaluation beside another release's, as compiled for this processor and for AVX2. It takes about a minute.

python benchmarks/kernels.py OTHER_PYTHON [--peers FOLDER]

OTHER_PYTHON is the Python of an environment that holds the other release. `--peers` adds Electricity, from the FOLDER
of peers.py; the other data are simulated as in rules.py. The releases take turns, and each one's least time counts.
"""

import argparse
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from harness import environment, print_table

REPEATS = 9
PROCESSORS = {"this one": {}, "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2"}}
ELECTRICITY = "Electricity, 1,000 draws"
SIMULATED = {
    "mixed logit": "first",
    "regret": "first ~ regret",
    "hev, equal scales": "first ~ hev",
    "hev, scales 2 to 1": "first ~ hev",
}


def serve(peers: Path | None) -> None:
    """Time the case that each line of the input names, with whichever release this Python has."""
    from rules import Case, Evaluation

    import choicelang

    def prepared(name: str) -> Evaluation:
        if peers and name == ELECTRICITY:
            return Evaluation(choicelang.load(peers / "peers" / "electricity_mixed.choice"), None, draws=1000)
        case = Case(4, SIMULATED[name], mixed=True)
        if "2 to 1" in name:
            scales = [at for at, item in enumerate(case.likelihood.parameters.items) if "sigma" in item.name]
            case.theta[scales[-3:]] = 0.5, 1.0, 0.8
        return case

    cases: dict[str, Evaluation] = {}
    for name in map(str.strip, sys.stdin):
        if name not in cases:
            cases[name] = prepared(name)
        case = cases[name]
        loglik = case.likelihood.evaluate(case.theta, case.points)[0].sum()  # which also fills the processor's cache
        print(case.milliseconds(), loglik, flush=True)


def timed(server: subprocess.Popen, name: str) -> tuple[float, float]:
    """The milliseconds of one evaluation, and its log-likelihood."""
    print(name, file=server.stdin, flush=True)
    milliseconds, loglik = map(float, server.stdout.readline().split())
    return milliseconds, loglik


def rows(other: str, peers: Path | None, processor: str) -> Iterator[tuple]:
    with tempfile.TemporaryDirectory() as cache, ExitStack() as stack:
        variables = environment(Path(cache)) | PROCESSORS[processor] | {"OPENBLAS_NUM_THREADS": "1"}
        words = [__file__, "--serve", *(["--peers", str(peers)] if peers else [])]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": variables}
        commands = [sys.executable, *words], [other, "-E", *words]  # -E: without our PYTHONPATH
        servers = [stack.enter_context(subprocess.Popen(command, **pipes)) for command in commands]
        for name in [ELECTRICITY] * bool(peers) + list(SIMULATED):
            turns = [[timed(server, name) for server in servers] for _ in range(REPEATS)]
            (ours, our_loglik), (theirs, their_loglik) = map(min, zip(*turns, strict=True))
            yield name, processor, ours, theirs, theirs / ours, abs(our_loglik / their_loglik - 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    either = parser.add_mutually_exclusive_group(required=True)
    either.add_argument("other", nargs="?")
    either.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--peers", type=Path)
    given = parser.parse_args()
    if given.serve:
        serve(given.peers)
    else:
        processors = list(PROCESSORS) if platform.machine() in ("x86_64", "AMD64") else ["this one"]
        headers = [
            "Model",
            "Processor",
            "Ours, ms",
            "The other's, ms",
            "Times faster",
            "Relative gap in log-likelihood",
        ]
        print_table(headers, (row for each in processors for row in rows(given.other, given.peers, each)))
