import warnings

from distributed import Client, LocalCluster

from choicelang.runtime.execution import pools


def test_an_empty_cluster_is_reported_and_waited_for(monkeypatch):
    monkeypatch.setattr(pools, "WATCH_SECONDS", 0.05)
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
