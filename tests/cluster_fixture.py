"""A real Dask scheduler with two worker processes on loopback, as the fixture `cluster`."""

import os
import subprocess
import sys
import time

import pytest


class LoopbackCluster:
    """The scheduler runs in a thread of this process. `workers` maps process ids to the live workers."""

    def __init__(self, folder):
        from distributed import Client, LocalCluster

        self._folder = folder
        self._scheduler = LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        )
        self.address = self._scheduler.scheduler_address
        self.client = Client(self.address, set_as_default=False)
        self.workers = {}

    def scale_up(self, count):
        """Start workers until there are `count`, and wait for them to join."""
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--nthreads=1"]
        command += ["--host=127.0.0.1", "--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command += ["--memory-limit=0", f"--local-directory={self._folder}"]
        # Any true value switches it off. This one shows whether a worker goes on to set handful's own.
        environment = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "yes"}
        while len(self.workers) < count:
            with (self._folder / "workers.log").open("ab") as log:
                worker = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
            self.workers[worker.pid] = worker
        self.client.wait_for_workers(count, timeout=120)

    def kill_worker(self, pid):
        """Kill a worker without warning, and wait until the scheduler has noticed."""
        worker = self.workers.pop(pid)
        worker.kill()
        worker.wait()
        self.wait_until(lambda: len(self.client.nthreads()) <= len(self.workers))

    def close(self):
        for worker in self.workers.values():
            worker.kill()
            worker.wait()
        self.client.close()
        self._scheduler.close()

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "the cluster never reached the expected state"
            time.sleep(0.02)


@pytest.fixture(scope="session")
def session_cluster(tmp_path_factory, private_caches):
    pytest.importorskip("distributed")
    started = LoopbackCluster(tmp_path_factory.mktemp("cluster"))
    yield started
    started.close()


@pytest.fixture
def cluster(session_cluster):
    """The session's cluster, with any killed worker replaced."""
    session_cluster.scale_up(2)
    return session_cluster


@pytest.fixture
def new_cluster(tmp_path):
    """A scheduler of the test's own, with no workers yet."""
    pytest.importorskip("distributed")
    started = LoopbackCluster(tmp_path)
    yield started
    started.close()
