"""A small fit's time is mostly imports, so its path may load only what it needs. Import the rest where it is used."""

import subprocess
import sys

from tests.simulated import wide_panel

MODEL = """
data "trips.csv"
keep task > 1
param b_x, b_y
param asc per alternative base a
choice picked {
  alternatives a, b, c
  available = av_{alt}
  utility = asc + b_x * x_{alt} + b_y * y_{alt}
}
"""
PROGRAM = """
import sys
before = set(sys.modules)
from choicelang.cli import main
try:
    main()
finally:
    print("imported", *(set(sys.modules) - before))
"""
LIBRARIES = {"choicelang", "click", "lark", "llvmlite", "numpy", "platformdirs", "polars", "threadpoolctl"}
THEIR_HELPERS = {"colorama", "typing_extensions"}
NOT_NEEDED = (
    "asyncio",
    "email",
    "multiprocessing",
    "sqlite3",
    "numpy.ma",
    "numpy.polynomial",
    "choicelang.analysis.comparison",
    "choicelang.analysis.conjoint",
    "choicelang.analysis.explanation",
    "choicelang.analysis.prediction",
    "choicelang.analysis.uncertainty",
    "choicelang.analysis.welfare",
    "choicelang.compiler.passes.second_order",
    "choicelang.compiler.passes.staging",
    "choicelang.compiler.targets.lanes",
    "choicelang.dsl.formatter",
    "choicelang.editor",
    "choicelang.experiments",
    "choicelang.report.explanation",
    "choicelang.report.plots",
    "choicelang.runtime.bayes",
    "choicelang.runtime.execution.pools",
)


def test_a_warm_logit_imports_only_what_it_needs(tmp_path):
    wide_panel(people=60).write_csv(tmp_path / "trips.csv")
    (tmp_path / "trips.choice").write_text(MODEL)
    command = [sys.executable, "-c", PROGRAM, "fit", tmp_path / "trips.choice"]
    for _ in ("empty cache", "warm"):
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    modules = set(output.rpartition("imported")[2].split())
    packages = {name.partition(".")[0] for name in modules if not name.startswith("_")}
    assert "polars" in packages
    assert packages - sys.stdlib_module_names - LIBRARIES - THEIR_HELPERS == set()
    assert modules & set(NOT_NEEDED) == set()
