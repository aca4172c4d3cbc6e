"""Cuts a run of images into batches, and works on them in threads or on a cluster's workers."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

from handful.features.batch import Batch
from handful.features.feeding import can_be_fed, map_fed
from handful.features.machine import GPU_START_SECONDS
from handful.images import Item
from handful.images.items import MemoryItem
from handful.runtime import memory
from handful.runtime.cluster import run_jobs
from handful.runtime.threads import batched, map_in_threads, physical_threads, thread_limit

Shared = TypeVar("Shared")
Result = TypeVar("Result")
JOB_IMAGES = 32  # enough work to hide a cluster's cost per job
KEPT_IMAGES = 10_000  # of one run; more would push one another, and the training images, out of the cache
GPU_BATCH = 128
LEAST_FED_IMAGES = 2000  # fewer do not repay starting the readers' processes


def map_batches(function: Callable[[Batch], Result], items: Iterable[Item], plan: Batch) -> Iterator[Result]:
    """In order, over copies of `plan` that hold the `items`. It settles whether "auto" takes a GPU."""
    machine, seconds, count = plan.machine, plan.extractor.core_seconds, 0
    if seconds and (machine.chosen_device != "cpu" or machine.may_choose_gpu):
        enough = max(LEAST_FED_IMAGES, math.ceil(GPU_START_SECONDS * physical_threads() / seconds) + 1)
        count, items = _counted(items, enough)
        plan = replace(plan, machine=machine.for_work(count * seconds))
    if plan.machine.chosen_device != "cpu" and count >= LEAST_FED_IMAGES and can_be_fed(plan):
        return map_fed(function, _batches(items, plan, GPU_BATCH))
    return map_in_threads(function, _batches(items, plan, plan.machine.batch_size))


def _batches(items: Iterable[Item], plan: Batch, size: int) -> Iterator[Batch]:
    for number, some in enumerate(batched(items, size)):
        yield replace(plan, items=some, start=plan.start + number * size)


def _counted(items: Iterable[Item], most: int) -> tuple[int, Iterator[Item]]:
    """How many there are, looking no further ahead than `most` or than memory allows, and all of them."""
    rest, ahead, room = iter(items), [], memory.budget_bytes() // 2
    for item in rest:
        ahead.append(item)
        room -= item.nbytes if isinstance(item, MemoryItem) else 0
        if len(ahead) >= most or room < 0:
            break
    return len(ahead), chain(iter(ahead), rest)


def map_items(
    function: Callable[[Shared, Batch], list[Result]],
    items: Iterable[Item],
    shared: Shared,
    plan: Batch,
    scheduler: str | None,
) -> Iterator[Result]:
    """Yield the results of `function`, which gives one for each item of a batch, in the items' order."""
    if scheduler is None:
        results = map_batches(lambda batch: function(shared, _sparing(batch)), items, plan)
    else:
        jobs = enumerate(batched((item.absolute() for item in items), JOB_IMAGES))
        work = function, shared, replace(plan, machine=plan.machine.absolute())
        results = run_jobs(_on_worker, jobs, work, scheduler)
    return chain.from_iterable(results)


def _sparing(batch: Batch) -> Batch:
    """Only the first files of a run go into the cache. Arrays are mostly frames that never come again."""
    keeps = batch.start < KEPT_IMAGES and not any(isinstance(item, MemoryItem) for item in batch.items)
    return replace(batch, machine=replace(batch.machine, keeps_features=keeps))


def _on_worker(work: tuple[Any, Any, Batch], job: tuple[int, list[Item]]) -> list[Any]:
    (function, shared, plan), (number, items) = work, job
    # A worker starts its GPU once for all runs.
    plan = replace(plan, machine=plan.machine.for_work(math.inf), start=number * JOB_IMAGES)
    with thread_limit(1):  # the cluster spreads the work over the cores
        batches = _batches(items, plan, plan.machine.batch_size)
        return [result for batch in batches for result in function(shared, _sparing(batch))]
