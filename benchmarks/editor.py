"""How long the language server takes to answer, through a real client, on simulated data.

python benchmarks/editor.py
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from lsprotocol import types

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from protocol_client import Editor  # noqa: E402

CASES = [(1_000, 5), (1_000_000, 5), (1_000, 300)]  # rows, and attributes with a parameter and a line each
REPEATS = 3


def write_data(path: Path, rows: int, attributes: int) -> None:
    random = np.random.default_rng(1)
    columns = {f"x{at}_{label}": random.normal(size=rows).round(2) for at in range(attributes) for label in "abc"}
    pl.DataFrame(columns | {"y": random.choice(list("abc"), rows)}).write_csv(path)


def model_text(attributes: int, last_term: str) -> str:
    lines = ['data "data.csv"', *(f"param b{at}" for at in range(attributes)), "choice y {", "  alternatives a, b, c"]
    lines += [f"  utility += b{at} * x{at}_{{alt}}" for at in range(1, attributes)]
    return "\n".join([*lines, f"  utility = {last_term}", "}"])


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def measure(folder: Path, attributes: int) -> list[float]:
    """Each time runs from a change of the text to the answer."""
    editor, path = Editor(), folder / "model.choice"

    def diagnose(term: str, steps: int) -> None:
        editor.type(path, model_text(attributes, term))
        for _ in range(steps):
            editor.next_diagnostics(path)

    def complete() -> None:
        cursor = editor.type(path, model_text(attributes, f"b0 * log({time.time()} + x§"))
        assert "y" in [
            one.label for one in editor.ask("text_document_completion", types.CompletionParams(**cursor)).items
        ]

    actions = [complete, lambda: diagnose("b0 x0_{alt}", 1), lambda: diagnose("b0 * z0_{alt}", 2)]
    times = []
    for action in [*actions, lambda: diagnose("b0 * x0_{alt}", 2)]:
        runs = []
        for _ in range(REPEATS):
            diagnose("b0 * x0_{alt}", 2)  # so that the workers are running and idle
            runs.append(seconds(action))
        times.append(statistics.median(runs))
    editor.quit()
    return times


if __name__ == "__main__":
    print("| Rows | Lines | Completion, s | Syntax error, s | Unknown name, s | Whole check, s |\n" + "|---:" * 6 + "|")
    for rows, attributes in CASES:
        with tempfile.TemporaryDirectory() as folder:
            write_data(Path(folder, "data.csv"), rows, attributes)
            cells = " | ".join(f"{one:.2f}" for one in measure(Path(folder), attributes))
        print(f"| {rows:,} | {len(model_text(attributes, '').splitlines())} | {cells} |", flush=True)
