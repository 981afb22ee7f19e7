import os
import subprocess
import sys

import pytest
from simulated import wide_panel

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

MODEL = "person id\nparam m, k\nchoice picked {\nalternatives a, b, c\nutility = m * x_{alt} + k * y_{alt}\n}"
START = f"""
import multiprocessing, polars as pl
MODEL, frame = {MODEL!r}, pl.read_csv("data.csv").sort("id", maintain_order=True)
Pool = multiprocessing.get_context("fork").Pool
"""
AFTER_A_FIT = """
import choicelang
fit = choicelang.Model(MODEL).fit(pl.concat([frame[:100], frame[100:]], rechunk=False))

def job(data):
    again = choicelang.Model(MODEL).fit(data)
    return again.loglik, again.people().height, fit.predict(data)

with Pool(1) as pool:
    for loglik, people, predicted in pool.map(job, [frame, "data.csv"]):
        assert (loglik, people) == (fit.loglik, 50) and predicted.equals(fit.predict())
    assert fit.bootstrap(3, map=pool.map).estimates.equals(fit.bootstrap(3).estimates)
    try:
        pool.map(job, ["absent.csv"])
    except choicelang.ChoiceError as mistake:
        print(mistake.diagnostics[0].code)
"""
BEFORE_THE_IMPORT = """
def job(data):
    import choicelang
    return choicelang.Model(MODEL).fit(data)

with Pool(1) as pool:
    print(pool.map(job, ["data.csv"])[0].converged)
"""


@pytest.mark.parametrize(
    ("script", "printed"), [(AFTER_A_FIT, "missing-file"), (BEFORE_THE_IMPORT, "True")], ids=["fit", "polars"]
)
def test_a_forked_pool_works_whatever_its_parent_did(tmp_path, script, printed):
    wide_panel(50, 4).write_csv(tmp_path / "data.csv")
    command = [sys.executable, "-c", START + script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.stdout.strip() == printed, done.stderr
