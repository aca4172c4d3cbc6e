"""The Dask side of `cluster.run_jobs`. Importing it needs the `cluster` extra."""

import asyncio
import pickle
import pkgutil
import threading
import time
import traceback
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from itertools import islice
from typing import Any

from distributed import (
    Client,
    Future,
    KilledWorker,
    Scheduler,
    SchedulerPlugin,
    Worker,
    WorkerPlugin,
    get_worker,
    wait,
)
from distributed.client import ClosedClientError
from distributed.protocol.pickle import dumps

from handful import __version__
from handful.errors import HandfulError, InputError
from handful.runtime.text import listed

CONNECT_SECONDS = 10.0
POLL_SECONDS = 1.0
JOBS_IN_FLIGHT_PER_THREAD = 4


class _SharedWork(WorkerPlugin):
    """The function and its shared argument, as every worker holds them.

    The scheduler keeps a plugin and gives it to each worker that joins. Scattered data would be lost
    with the worker that held it.
    """

    def __init__(self, function: Callable[[Any, Any], Any], shared: object) -> None:
        self._pickled = dumps((__version__, function, shared))
        self._loaded: tuple[str, Callable[[Any, Any], Any], object] | None = None

    def setup(self, worker: Worker) -> None:
        self._loading = threading.Lock()

    def run(self, job: object) -> Any:
        # Loading in `setup` would stall the worker's heartbeat, and a failure there would stop the worker.
        with self._loading:
            if self._loaded is None:
                self._loaded, self._pickled = pickle.loads(self._pickled), b""
            release, function, shared = self._loaded
        if release != __version__:  # This worker joined after the releases were compared.
            raise InputError(f"A worker has handful {__version__}, not {release}.")
        return function(shared, job)


class _Cleanup(SchedulerPlugin):
    """Frees the cluster's copies of the shared work when its client leaves, even by being killed."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self._client = name, client

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            self._freeing = asyncio.create_task(self._free(scheduler))

    async def _free(self, scheduler: Scheduler) -> None:
        with suppress(OSError, ValueError):  # A worker left meanwhile, or the work never arrived.
            await scheduler.unregister_worker_plugin(None, self.name)
        scheduler.remove_plugin(self.name)


class _Client(Client):
    def start(self, **options: Any) -> None:
        # Left to the garbage collector, a half-started client can deadlock the start of the next one.
        try:
            Client.start(self, **options)
        except Exception:
            Client.close(self)
            raise


def run_on_scheduler(
    function: Callable[[Any, Any], Any], jobs: Iterable[object], shared: object, address: str
) -> Iterator[Any]:
    """Yield `function(shared, job)` in job order, keeping a few jobs in flight for each worker thread."""
    with closing(_connect(address)) as client:
        name, waiting = f"handful-{uuid.uuid4().hex}", iter(jobs)
        in_flight: deque[Future[Any]] = deque()
        with _cluster_failures(address):
            _compare_releases(client)
            _share(client, name, _SharedWork(function, shared))
        threads, counted_at = -1, -POLL_SECONDS
        while True:
            if time.monotonic() - counted_at >= POLL_SECONDS:
                with _cluster_failures(address):
                    before, threads = threads, sum(client.nthreads().values())
                if before and not threads:
                    warnings.warn(
                        f"The scheduler at {address} has no workers. Waiting for one.", stacklevel=1
                    )
                counted_at = time.monotonic()
            room = JOBS_IN_FLIGHT_PER_THREAD * max(threads, 1) - len(in_flight)
            for job in islice(waiting, max(room, 0)):
                # As bytes, a job is safe from Dask, which reads some tuples as calls and strings as keys.
                pickled = dumps(job)
                with _cluster_failures(address):
                    in_flight.append(client.submit(_run_job, name, pickled, pure=False))
            if not in_flight:
                return
            with _cluster_failures(address):
                try:
                    with client.as_current():
                        wait([in_flight[0]], timeout=POLL_SECONDS)
                except TimeoutError:  # Look for workers that have joined meanwhile.
                    continue
                result, error = in_flight.popleft().result()
                if error is not None:
                    _compare_releases(client)
            if error is not None:
                raise error
            yield result


def _run_job(name: str, job: bytes) -> tuple[Any, Exception | None]:
    """Return a job's exception as a value, so that it cannot be mistaken for the cluster's."""
    work = get_worker().plugins[name]
    assert isinstance(work, _SharedWork)
    try:
        return work.run(pickle.loads(job)), None
    except Exception as error:
        error.add_note(f"On the worker:\n{traceback.format_exc()}")
        return None, error


def _connect(address: str) -> Client:
    try:
        return _Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). "
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from error


def _compare_releases(client: Client) -> None:
    """Refuse a cluster that lacks this release. The question needs only Python's own library to answer."""
    question = (pkgutil.resolve_name, "handful:__version__")
    try:
        releases = {"the scheduler": client.run_on_scheduler(*question)}
    except (ImportError, AttributeError) as error:
        releases = {"the scheduler": error}
    workers = client.run(*question, on_error="return")
    releases |= {f"the worker at {address}": release for address, release in workers.items()}
    if faults := [
        f"{who} has {other}" for who, found in releases.items() if (other := _other_release(found))
    ]:
        raise InputError(
            f"The scheduler and every worker need handful {__version__}, but {listed(faults, 3)}. "
            f'Run pip install "handful[cluster]=={__version__}" there, and start them again.'
        )


def _other_release(found: object) -> str | None:
    if isinstance(found, ImportError):
        return "no handful"
    if isinstance(found, AttributeError):
        return "an older release"
    # Any other error is that of a worker which has just left.
    return found if isinstance(found, str) and found != __version__ else None


def _share(client: Client, name: str, work: _SharedWork) -> None:
    client.register_plugin(_Cleanup(name, client.id), name=name)
    for attempts_left in (2, 1, 0):
        try:
            client.register_plugin(work, name=name)
        except OSError:  # One worker's death cuts short the delivery to all.
            if not attempts_left:
                raise
        else:
            return


@contextmanager
def _cluster_failures(address: str) -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise HandfulError(
            "Every worker that took one of the jobs died. They may be short of memory; see their logs."
        ) from error
    except (OSError, CancelledError, ClosedClientError) as error:
        raise HandfulError(f"The connection to the scheduler at {address} was lost.") from error
