import os
import warnings

import pytest
from distributed import Client, LocalCluster

from choicelang.runtime.execution import pools, processes, workers
from choicelang.runtime.execution.pools import Duration, is_worth_sharing

ONE_THREAD, SIX_THREADS = Duration(wall=0.5, processor=0.5), Duration(wall=0.5, processor=3)


@pytest.mark.parametrize(
    ("durations", "left", "cores", "worth"),
    [
        ([ONE_THREAD] * 2, 100, 8, True),
        ([ONE_THREAD] * 2, 100, 1, False),
        ([ONE_THREAD] * 2, 3, 8, False),
        ([Duration(3, 3)], 100, 8, False),  # it may have been compiling
        ([Duration(3, 3), Duration(0.01, 0.01)], 100, 8, False),
        ([Duration(60, 60)], 2, 8, True),
        ([Duration(60, 60)], 1, 8, False),
        ([SIX_THREADS] * 2, 100, 6, False),
        ([SIX_THREADS] * 2, 100, 32, True),
    ],
)
def test_processes_start_only_where_they_save_time(durations, left, cores, worth):
    assert is_worth_sharing(durations, left, cores) == worth


@pytest.mark.parametrize(("room", "elsewhere"), [(2, True), (1, False)])
def test_long_work_moves_to_as_many_processes_as_memory_holds(monkeypatch, room, elsewhere):
    monkeypatch.setattr(pools, "is_worth_sharing", lambda durations, left, cores: cores > 1)
    monkeypatch.setattr(processes, "room_for_processes", lambda: room)
    with pools.pool(cores=2) as pool:
        squares, places = zip(*pool.map(lambda n: (n * n, os.getpid()), range(30)), strict=True)
    assert squares == tuple(n * n for n in range(30))
    assert places[0] == os.getpid() and (len(set(places)) > 1) == elsewhere


def test_work_stays_here_where_no_process_can_start(monkeypatch, tmp_path):
    monkeypatch.setattr(pools, "is_worth_sharing", lambda durations, left, cores: cores > 1)
    monkeypatch.setattr(processes, "room_for_processes", lambda: 2)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pools.pool(cores=2) as pool:
        assert list(pool.map(abs, [-1, -2, -3])) == [1, 2, 3]


def test_an_empty_cluster_is_reported_and_waited_for(monkeypatch):
    monkeypatch.setattr(workers, "WATCH_SECONDS", 0.05)
    options = {"n_workers": 0, "processes": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster) as client, warnings.catch_warnings(action="always"):
        said = []

        def start_a_worker(message, *_, **__):
            if "no-workers" in str(message):
                said.append(str(message))
                cluster.scale(1)

        warnings.showwarning = start_a_worker
        with pools.pool(client) as others:
            assert list(others.map(abs, [-1, -2])) == [1, 2]
    assert len(said) == 1
    assert "has no workers" in said[0]
