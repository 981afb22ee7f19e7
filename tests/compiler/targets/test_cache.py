"""The kernel cache: what it reuses, and what it survives."""

import gc
import multiprocessing
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from choicelang.compiler.targets import cache

SOURCE = """
from choicelang.compiler.targets.lanes import output

def kernel(arguments, first, last):
    result = output(arguments[0])
    for n in range(first, last):
        result[n] = n * {factor}
"""
CHILD = f"""
import os, pathlib, sys
sys.path.insert(0, {str(Path(__file__).parent)!r})
from test_cache import kernel, results
if "die" in sys.argv:
    pathlib.Path.replace = lambda *_: os._exit(1)
print(results(kernel(3)), "numba" in sys.modules or "sympy" in sys.modules)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CHOICELANG_CACHE", str(tmp_path))
    cache._recent.clear()
    return tmp_path / "kernels"


def kernel(factor):
    return cache.cached_kernel(f"times {factor}", lambda: cache.KernelSource(SOURCE.format(factor=factor), [[factor]]))


def from_disk(factor):
    cache._recent.clear()
    return kernel(factor)


def results(compiled):
    result = np.zeros(4)
    arguments = np.array([result.ctypes.data])
    compiled.run(arguments.ctypes.data, 1, 3)
    return result.tolist()


def child(*arguments):
    return subprocess.Popen([sys.executable, "-c", CHILD, *arguments], stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize("again", [kernel, from_disk])
def test_a_kernel_is_compiled_once(again):
    first, second = kernel(3), again(3)
    assert first.compile_s > 0 == second.compile_s
    assert (second.source, second.scratch) == (SOURCE.format(factor=3), [[3]])
    assert results(first) == results(second) == [0, 3, 6, 0]


def test_another_processor_or_compiler_compiles_again(monkeypatch):
    kernel(3)
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    assert kernel(3).compile_s > 0
    monkeypatch.setattr(cache, "_toolchain", lambda: "newer")
    assert kernel(3).compile_s > 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored, other: b"",
        lambda stored, other: stored[:-100],
        lambda stored, other: stored[:-200] + bytes([stored[-200] ^ 1]) + stored[-199:],
        lambda stored, other: other,
    ],
)
def test_a_damaged_file_is_replaced(folder, damage):
    kernel(3)
    [path] = folder.iterdir()
    kernel(4)
    [other] = set(folder.iterdir()) - {path}
    path.write_bytes(damage(path.read_bytes(), other.read_bytes()))
    assert results(from_disk(3)) == [0, 3, 6, 0]
    assert from_disk(3).compile_s == 0


@pytest.mark.parametrize("block", [Path.touch, lambda folder: folder.mkdir(mode=0o555)])
def test_an_unwritable_cache_only_costs_time(folder, block):
    block(folder)
    assert results(kernel(3)) == results(from_disk(3)) == [0, 3, 6, 0]


def test_a_failure_to_generate_leaves_nothing_behind(folder):
    with pytest.raises(ZeroDivisionError):
        cache.cached_kernel("times 3", lambda: 1 / 0)
    assert gc.isenabled()
    assert not folder.exists()
    assert results(kernel(3)) == [0, 3, 6, 0]


def test_processes_share_a_cache_that_one_died_writing():
    with child("die") as dying:
        assert dying.wait() == 1
    for process in [child(), child(), child()]:
        assert process.communicate()[0].startswith("[0.0, 3.0, 6.0, 0.0]")
    assert child().communicate()[0] == "[0.0, 3.0, 6.0, 0.0] False\n"


def test_threads_compile_each_kernel_once():
    factors = [1, 2, 3] * 4
    with ThreadPoolExecutor(6) as pool:
        kernels = list(pool.map(kernel, factors))
    assert [results(each)[1] for each in kernels] == factors
    assert sum(each.compile_s > 0 for each in kernels) == 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_while_another_thread_compiles():
    inherited = kernel(1)
    process = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(int(results(inherited)[1] + results(kernel(6))[1])), daemon=True
    )
    with ThreadPoolExecutor() as pool:
        pool.submit(kernel, 2)
        process.start()
    process.join(60)
    assert process.exitcode == 7


def test_memory_keeps_only_recent_kernels(monkeypatch):
    monkeypatch.setattr(cache, "KEPT_IN_MEMORY", 2)
    held = kernel(0)
    code = [weakref.ref(kernel(factor).run) for factor in (1, 2, 1, 3)]
    assert [each() is not None for each in code] == [True, False, True, True]
    assert results(held) == [0, 0, 0, 0]


def test_the_folder_keeps_only_recent_kernels(folder, monkeypatch):
    kernel(5)
    kernel(6)
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    monkeypatch.setattr(cache, "FOLDER_BYTES", 2.5 * path.stat().st_size)
    from_disk(5)
    kernel(7)
    assert [from_disk(factor).compile_s > 0 for factor in (5, 7, 6)] == [False, False, True]
