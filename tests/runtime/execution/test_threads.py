import itertools
import threading

import pytest

from choicelang.runtime.execution import threads


@pytest.mark.parametrize(
    ("group", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/job/step", {"job/cpu.max": "400000 100000", "job/step/cpu.max": "max 100000"}, 4),
        ("3:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path, group, files, cores):
    for name, text in (files | {"own": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(threads, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(threads, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64), raising=False)
    assert threads.available_cores() == cores


def test_no_more_threads_run_than_there_are_cores(monkeypatch):
    monkeypatch.setattr(threads, "available_cores", lambda: 2)
    both = threading.Barrier(2, timeout=60)
    done = {}

    def work(thread, first, last):
        both.wait()
        done[first] = thread

    threads.share_out(work, [(at, at + 1) for at in range(40)], 16)
    assert sorted(done) == list(range(40))
    assert set(done.values()) == {0, 1}


def test_a_failure_in_another_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(threads, "available_cores", lambda: 2)
    both = threading.Barrier(2, timeout=60)

    def work(thread, first, last):
        both.wait()
        if thread:
            raise MemoryError

    with pytest.raises(MemoryError):
        threads.share_out(work, [(0, 1), (1, 2)], 2)


def timed_as(monkeypatch, pace, durations, size):
    """Run a job whose ranges seem to take these times."""
    clock = itertools.chain.from_iterable((0.0, duration) for duration in durations)
    monkeypatch.setattr(threads, "perf_counter", clock.__next__)
    pace.share_out(lambda *_: None, [(0, 1)] * len(durations), 1, size)


@pytest.mark.parametrize(("seconds", "count"), [(5e-4, 1), (1e-3, 2), (0.03, 12), (0.3, 16)])
def test_a_job_gets_only_the_threads_that_it_repays(monkeypatch, seconds, count):
    pace = threads.Pace()
    assert pace.threads(1000, 16) == 1
    timed_as(monkeypatch, pace, [seconds / 10], size=100)
    assert pace.threads(1000, 16) == count


def test_waiting_does_not_count_as_work(monkeypatch):
    pace = threads.Pace(guess=1.0)
    timed_as(monkeypatch, pace, [1e-4, 0.05, 1e-4, 1e-4, 0.02], size=100)
    timed_as(monkeypatch, pace, [0.05], size=100)
    assert pace.seconds(100) == pytest.approx(5e-4)
