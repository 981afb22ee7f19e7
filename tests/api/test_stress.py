"""Threads, processes, kills and other processors: each works or says why not, and nothing is lost."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from simulated import wide_panel

import choicelang

TEXT = """
data "data.csv"
person id
draws 100 sobol
random b ~ normal
param c
choice picked {
  alternatives a, b, c
  utility = b * x_{alt} + c * y_{alt}
  available = av_{alt}
}
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stress")
    wide_panel(200, 6, spreads=(0.8, 0)).write_csv(folder / "data.csv")
    (folder / "model.choice").write_text(TEXT)
    return folder / "model.choice"


@pytest.fixture(scope="module")
def loglik(model):
    return choicelang.load(model).fit().loglik


def started(model, *words, **environment):
    command = [sys.executable, "-m", "choicelang", "fit", str(model), *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.Popen(command, cwd=model.parent, env=variables, **pipes)


def loglik_of(process):
    output, errors = process.communicate(timeout=200)
    assert process.returncode == 0, errors
    return json.loads(output)["loglik"]


def test_fits_from_several_threads(model, loglik):
    shared = choicelang.load(model)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: shared.fit().loglik, range(8))) == {loglik}


def test_fits_from_spawned_processes_come_back_whole(model, loglik):
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        fits = pool.map(choicelang.Model.fit, [choicelang.load(model)] * 2)
    assert [fit.loglik for fit in fits] == [loglik] * 2
    assert fits[0].people().height == 200


def test_many_processes_on_one_cold_cache_and_then_a_corrupt_one(model, loglik, tmp_path):
    processes = [started(model, "--json", "-", CHOICELANG_CACHE=tmp_path) for _ in range(4)]
    assert {loglik_of(process) for process in processes} == {loglik}
    for path in (path for path in tmp_path.rglob("*") if path.is_file()):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert loglik_of(started(model, "--json", "-", CHOICELANG_CACHE=tmp_path)) == loglik


def test_a_cache_that_cannot_be_written(model, loglik, tmp_path):
    (tmp_path / "file").touch()
    assert loglik_of(started(model, "--json", "-", CHOICELANG_CACHE=tmp_path / "file" / "cache")) == loglik


def test_a_kill_loses_neither_the_cache_nor_an_earlier_result(model, loglik, tmp_path):
    saved = tmp_path / "fit.json"
    choicelang.load(model).fit().save(saved)
    for delay in (0.5, 0.8, 1.1):
        with started(model, "--json", saved, CHOICELANG_CACHE=tmp_path / "cache") as process:
            time.sleep(delay)
            process.kill()
        assert choicelang.load_fit(saved).loglik == loglik
    assert loglik_of(started(model, "--json", "-", CHOICELANG_CACHE=tmp_path / "cache")) == loglik


@posix
def test_ctrl_c_ends_a_long_fit(model):
    process = started(model, "--draws", 100_000, "--starts", 1000)
    assert "s:" in process.stderr.readline()  # progress, so the fit is under way
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "Traceback" not in errors


@pytest.mark.skipif(os.uname().machine != "x86_64" if os.name == "posix" else True, reason="an x86 processor")
def test_a_processor_without_avx512(model, loglik):
    assert loglik_of(started(model, "--json", "-", NUMBA_CPU_NAME="haswell")) == pytest.approx(loglik, abs=1e-8)


@pytest.mark.parametrize(
    ("words", "absent"),
    [(["--help"], "numpy polars lark"), (["fit", "{}"], "numba sympy pandas matplotlib scipy.stats")],
)
def test_start_up_imports_only_what_it_needs(model, loglik, words, absent):
    command = [sys.executable, "-X", "importtime", "-m", "choicelang", *(word.format(model) for word in words)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert {line.split("|")[-1].strip() for line in done.stderr.splitlines()}.isdisjoint(absent.split())
