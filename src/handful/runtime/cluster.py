"""Runs a stream of jobs, in this process or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from typing import TypeVar

from handful.errors import InputError

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")


def run_jobs(
    function: Callable[[Shared, Job], Result], jobs: Iterable[Job], shared: Shared, scheduler: str | None
) -> Iterator[Result]:
    """Yield `function(shared, job)` for each job, in order, reading `jobs` only a little ahead.

    With the address of a Dask `scheduler`, each worker receives `shared` once and its threads use that
    one copy together. A job may then run twice, if its worker dies. A job's exception is raised here,
    in its turn.
    """
    if scheduler is None:
        return (function(shared, job) for job in jobs)
    if find_spec("distributed") is None:
        raise InputError('Running on a scheduler needs Dask. Install it with: pip install "handful[cluster]"')
    from handful.runtime.dask_jobs import run_on_scheduler

    return run_on_scheduler(function, jobs, shared, scheduler)
