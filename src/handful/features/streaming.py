"""Runs a function over batches of images, in this process's threads or on a cluster's workers."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

from handful.features.machine import Machine
from handful.images import Item
from handful.runtime.cluster import run_jobs
from handful.runtime.threads import batched, map_in_threads, thread_limit

Shared = TypeVar("Shared")
Result = TypeVar("Result")
JOB_IMAGES = 32  # enough work to hide a cluster's cost per job


def map_items(
    function: Callable[[Shared, Machine, list[Item]], list[Result]],
    items: Iterable[Item],
    shared: Shared,
    machine: Machine,
    scheduler: str | None,
) -> Iterator[Result]:
    """Yield the results of `function`, which gives one for each item of a batch, in the items' order."""
    if scheduler is None:
        batches = batched(items, machine.batch_size)
        return chain.from_iterable(map_in_threads(lambda batch: function(shared, machine, batch), batches))
    jobs = batched((item.absolute() for item in items), JOB_IMAGES)
    return chain.from_iterable(run_jobs(_on_worker, jobs, (function, shared, machine.absolute()), scheduler))


def _on_worker(work: tuple[Any, Any, Machine], items: list[Item]) -> list[Any]:
    function, shared, machine = work
    batches = batched(items, machine.batch_size)
    with thread_limit(1):  # the cluster spreads the work over the cores
        return [result for batch in batches for result in function(shared, machine, batch)]
