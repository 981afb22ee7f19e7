"""Bootstraps, folds, class counts and searches give the same results wherever their jobs run."""

import json

import pytest

import choicelang
from choicelang.runtime.execution import pools, processes, workers
from tests.simulated import wide_panel

pytestmark = pytest.mark.filterwarnings("ignore::choicelang.ChoiceWarning")

DATA = wide_panel(people=80)
CHOICE = "person id\nchoice picked {{\nalternatives a, b, c\navailable = av_{{alt}}\nutility = {}\n}}\n"
MIXED = choicelang.Model(CHOICE.format("b_x * x_{alt} + b_y * y_{alt}") + "param b_y\nrandom b_x ~ normal")
CLASSES = choicelang.Model(CHOICE.format("b_x * x_{alt}") + "classes 2\nparam b_x per class")
VARIANTS = choicelang.Model(
    CHOICE.format("b_x * (if with_log then log(x_{alt}) else x_{alt}) + b_y * y_{alt}^power")
    + "param b_x, b_y\noption with_log = [0, 1]\noption power = [1, 2, 0]"
)


def class_counts(**how):
    fits = CLASSES.fit_classes([1, 2, 3], DATA, starts=3, **how)
    return [(json.loads(fit.to_json()) | {"timing": None}, fit.people().rows()) for fit in fits.values()]


JOBS = {
    "bootstrap": lambda **how: MIXED.fit(DATA, threads=2).bootstrap(4, **how).estimates.rows(),
    "folds": lambda **how: MIXED.fit(DATA, threads=2).validate(3, **how).to_json(),
    "classes": lambda **how: class_counts(threads=2, **how),
    "search": lambda **how: VARIANTS.search(DATA, threads=2, **how).to_json(),
    "stepwise": lambda **how: VARIANTS.search(DATA, threads=2, stepwise=True, **how).to_json(),
}


@pytest.fixture
def sent(monkeypatch):
    """The outcomes that have come back from workers."""
    outcomes, finished = [], workers.Workers.finished

    def watched(self, function, jobs, meanwhile=None):
        for outcome in finished(self, function, jobs):
            outcomes.append(outcome)
            yield outcome

    monkeypatch.setattr(workers.Workers, "finished", watched)
    return outcomes


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_here_in_processes_and_on_a_cluster(job, sent, client, monkeypatch):
    monkeypatch.setattr(pools, "is_worth_sharing", lambda *_: False)
    here = job()
    assert not sent
    assert job(scheduler=client) == here and sent
    sent.clear()
    monkeypatch.setattr(pools, "is_worth_sharing", lambda durations, left, cores: left > 0)
    monkeypatch.setattr(processes, "room_for_processes", lambda: 2)
    assert job() == here and sent
