"""Runs a function over batches of images, in this process's threads or on a cluster's workers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

from handful.cluster import run_jobs
from handful.extraction import Machine
from handful.images import Item
from handful.parallel import batched, map_in_threads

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
    # Workers have working folders of their own.
    anchored = (replace(item, path=item.path.absolute()) if item.path else item for item in items)
    if machine.local_copy:
        machine = replace(machine, backbone=str(machine.local_copy.absolute()))
    jobs = batched(anchored, JOB_IMAGES)
    return chain.from_iterable(run_jobs(_on_worker, jobs, (function, shared, machine), scheduler))


def _on_worker(work: tuple[Any, Any, Machine], items: list[Item]) -> list[Any]:
    function, shared, machine = work
    return [
        result for batch in batched(items, machine.batch_size) for result in function(shared, machine, batch)
    ]
