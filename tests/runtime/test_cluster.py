import itertools
import os
import socket
import sys
import threading
import time
import uuid

import numpy as np
import pytest

from handful.errors import HandfulError, InputError, UnreadableImageError
from handful.runtime.cluster import run_jobs

# Workers cannot import this module, so what they run is defined inside the tests and travels by value.


@pytest.fixture(params=["local", "cluster"])
def scheduler(request):
    return request.getfixturevalue("cluster").address if request.param == "cluster" else None


def test_results_come_in_job_order(scheduler):
    def slow_start(factor, job):
        time.sleep(0.2 if job == 0 else 0)
        return factor * job

    assert list(run_jobs(slow_start, range(30), 3, scheduler)) == list(range(0, 90, 3))
    assert list(run_jobs(slow_start, [], 3, scheduler)) == []


def test_jobs_arrive_untouched(scheduler):
    jobs = [(len, "abc"), None, {"a": [1, (2,)]}, "same", "same"]
    assert list(run_jobs(lambda _, job: job, jobs, None, scheduler)) == jobs


def test_an_endless_stream_is_read_only_a_little_ahead(scheduler):
    jobs = itertools.count()
    results = run_jobs(lambda _, job: job, jobs, None, scheduler)
    assert list(itertools.islice(results, 20)) == list(range(20))
    assert next(jobs) <= 28
    results.close()


@pytest.mark.parametrize("kind", [UnreadableImageError, TimeoutError])
def test_a_jobs_error_reaches_the_caller_in_its_turn(scheduler, kind):
    def fail_on_two(_, job):
        if job == 2:
            raise kind("tile 2 is cut short")
        return job

    results = run_jobs(fail_on_two, range(9), None, scheduler)
    assert [next(results), next(results)] == [0, 1]
    with pytest.raises(kind) as caught:
        next(results)
    assert type(caught.value) is kind
    assert str(caught.value) == "tile 2 is cut short"


def test_each_worker_gets_one_copy_and_drops_it_afterwards(cluster):
    class Model:
        def __init__(self):
            self.weights = np.ones(3_000_000)

        def __setstate__(self, state):
            self.__dict__.update(state, copy=uuid.uuid4())

    def describe(model, _):
        time.sleep(0.01)
        return os.getpid(), model.copy, model.weights.sum()

    def leftovers():
        names = cluster.client.run(lambda dask_worker: list(dask_worker.plugins)).values()
        kept = cluster.client.run_on_scheduler(
            lambda dask_scheduler: [*dask_scheduler.plugins, *dask_scheduler.worker_plugins]
        )
        return [name for name in itertools.chain(kept, *names) if name.startswith("handful")]

    results = run_jobs(describe, range(40), Model(), cluster.address)
    seen = {next(results)}
    assert leftovers()
    seen.update(results)
    assert sorted(pid for pid, _, _ in seen) == sorted(cluster.workers)
    assert {total for _, _, total in seen} == {3_000_000}
    cluster.wait_until(lambda: not leftovers())


@pytest.mark.filterwarnings("ignore:The scheduler at .* has no workers")
def test_killing_every_worker_loses_nothing_and_a_late_one_finishes(cluster):
    def look_up(table, job):
        time.sleep(0.01)
        return table[job], os.getpid()

    results = run_jobs(look_up, range(60), list(range(100, 160)), cluster.address)
    first, second = cluster.workers
    collected = list(itertools.islice(results, 10))
    cluster.kill_worker(first)
    collected += itertools.islice(results, 20)
    cluster.kill_worker(second)
    cluster.scale_up(2)
    collected += results
    assert [value for value, _ in collected] == list(range(100, 160))
    assert {pid for _, pid in collected[30:]} == set(cluster.workers)


def test_a_lost_scheduler_is_an_error_and_not_a_short_result(monkeypatch, new_cluster):
    monkeypatch.setattr("handful.runtime.dask_jobs.CONNECT_SECONDS", 1.0)

    def jobs():
        yield 0
        new_cluster.close()
        yield 1

    with pytest.warns(UserWarning, match="no workers"), pytest.raises(HandfulError, match="was lost"):
        list(run_jobs(lambda _, job: job, jobs(), None, new_cluster.address))


def test_an_unreachable_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("handful.runtime.dask_jobs.CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match=f"No Dask scheduler answers at '{address}'"):
            list(run_jobs(max, [1], 2, address))


@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1:port", "nonsense://"])
def test_a_malformed_address_is_named_and_leaves_no_client_running(address):
    pytest.importorskip("distributed")
    before = set(threading.enumerate())
    with pytest.raises(InputError, match="dask scheduler"):
        list(run_jobs(max, [1], 2, address))
    assert "IO loop" not in [thread.name for thread in set(threading.enumerate()) - before]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"handful\[cluster\]"):
        run_jobs(max, [1], 2, "unused")
    assert list(run_jobs(max, [1, 3], 2, None)) == [2, 3]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("sys.modules['handful'] = None", "no handful"),
        ("sys.modules['handful'] = types.ModuleType('handful')", "an older release"),
        ("handful.__version__ = '9.9'", "9.9"),
    ],
)
def test_a_worker_without_this_release_is_named(cluster, change, named):
    worker = min(cluster.client.nthreads())

    def on_worker(code):
        cluster.client.run(lambda: exec(f"import sys, types; {code}", {}), workers=[worker])

    on_worker(f"import handful; sys.kept = handful, handful.__version__; {change}")
    try:
        with pytest.raises(InputError, match=f"but the worker at {worker} has {named}. Run pip install"):
            list(run_jobs(max, [1], 2, cluster.address))
    finally:
        on_worker("sys.modules['handful'], sys.kept[0].__version__ = sys.kept")


def test_a_worker_that_was_not_there_to_be_asked_gives_no_results(cluster, monkeypatch):
    monkeypatch.setattr("handful.runtime.dask_jobs._compare_releases", lambda client: None)
    monkeypatch.setattr("handful.runtime.dask_jobs.__version__", "9.9")
    with pytest.raises(InputError, match=r"A worker has handful .*, not 9\.9"):
        list(run_jobs(max, [1], 2, cluster.address))


def test_a_scheduler_without_handful_is_named(new_cluster, monkeypatch):
    from handful.runtime.dask_jobs import run_on_scheduler

    monkeypatch.setitem(sys.modules, "handful", None)  # the scheduler runs in this process
    with pytest.raises(InputError, match="the scheduler has no handful"):
        list(run_on_scheduler(max, [1], 2, new_cluster.address))


def test_workers_switch_telemetry_off_by_themselves(cluster):
    jobs = ["HF_HUB_DISABLE_TELEMETRY"]
    assert list(run_jobs(lambda _, name: os.environ[name], jobs, None, cluster.address)) == ["1"]
