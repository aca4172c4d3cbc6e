"""Cuts a run of images into batches, and works on them in threads or on a cluster's workers."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, tee
from typing import Any, TypeVar

from handful.features.batch import Batch, Extracted
from handful.features.computing import ImageFeatures
from handful.features.machine import GPU_START_SECONDS
from handful.images import Item
from handful.images.items import MemoryItem
from handful.runtime import memory
from handful.runtime.cluster import run_jobs
from handful.runtime.threads import batched, map_in_processes, map_in_threads, thread_count, thread_limit

Shared = TypeVar("Shared")
Result = TypeVar("Result")
JOB_IMAGES = 32  # enough work to hide a cluster's cost per job
KEPT_IMAGES = 10_000  # of one run; more would push one another, and the training images, out of the cache
GPU_BATCH = 128
LEAST_FED_IMAGES = 2000  # fewer do not repay starting the readers' processes
READER_BYTES = 2**28  # a batch that needs more is left to this process, which has the whole budget


def batches_of(items: Iterable[Item], plan: Batch) -> Iterator[Batch]:
    """Copies of `plan` that hold the `items`. For a GPU, those of a long run are read in other processes."""
    machine, seconds = plan.machine, plan.extractor.core_seconds
    if not seconds or (machine.chosen_device == "cpu" and not machine.may_choose_gpu):
        return (replace(plan, items=each) for each in batched(items, machine.batch_size))
    count, items = _counted(
        items, max(LEAST_FED_IMAGES, math.ceil(GPU_START_SECONDS * thread_count() / seconds))
    )
    plan = replace(plan, machine=machine.for_work(count * seconds))
    if (
        plan.machine.chosen_device == "cpu"
        or count < LEAST_FED_IMAGES
        or plan.extractor.detail
        or plan.augmentations
    ):
        return (replace(plan, items=each) for each in batched(items, plan.machine.batch_size))
    waiting, sent = tee(replace(plan, items=each) for each in batched(items, GPU_BATCH))
    # Readers never open the GPU, and a GPU is quicker than the cache.
    on_host = replace(plan.machine, device="cpu", cache=None)
    staged = map_in_processes(
        _staged,
        (replace(each, items=[item.absolute() for item in each.items], machine=on_host) for each in sent),
    )
    return (replace(batch, staged=done) for done, batch in zip(staged, waiting, strict=True))


def _counted(items: Iterable[Item], most: int) -> tuple[int, Iterator[Item]]:
    """How many there are, looking no further ahead than `most` or than memory allows, and all of them."""
    rest, ahead, room = iter(items), [], memory.budget_bytes() // 2
    for item in rest:
        ahead.append(item)
        room -= item.nbytes if isinstance(item, MemoryItem) else 0
        if len(ahead) >= most or room < 0:
            break
    return len(ahead), chain(iter(ahead), rest)


def _staged(batch: Batch) -> Extracted | None:
    return memory.unless_larger(partial(batch.extract, ImageFeatures.before_backbones), READER_BYTES)


def map_items(
    function: Callable[[Shared, Batch], list[Result]],
    items: Iterable[Item],
    shared: Shared,
    plan: Batch,
    scheduler: str | None,
) -> Iterator[Result]:
    """Yield the results of `function`, which gives one for each item of a batch, in the items' order."""
    if scheduler is None:
        batches = _numbered(batches_of(items, plan))
        yield from chain.from_iterable(
            map_in_threads(lambda each: function(shared, _sparing(*each)), batches)
        )
        return
    jobs = enumerate(batched((item.absolute() for item in items), JOB_IMAGES))
    work = function, shared, replace(plan, machine=plan.machine.absolute())
    yield from chain.from_iterable(run_jobs(_on_worker, jobs, work, scheduler))


def _numbered(batches: Iterable[Batch]) -> Iterator[tuple[Batch, int]]:
    start = 0
    for batch in batches:
        yield batch, start
        start += len(batch.items)


def _sparing(batch: Batch, start: int) -> Batch:
    """Only the first files of a run go into the cache. Arrays are mostly frames that never come again."""
    keeps = start < KEPT_IMAGES and not any(isinstance(item, MemoryItem) for item in batch.items)
    return replace(batch, machine=replace(batch.machine, keeps_features=keeps))


def _on_worker(work: tuple[Any, Any, Batch], job: tuple[int, list[Item]]) -> list[Any]:
    (function, shared, plan), (number, items) = work, job
    plan = replace(plan, machine=plan.machine.for_work(math.inf))  # a worker starts its GPU once for all runs
    batches = (replace(plan, items=each) for each in batched(items, plan.machine.batch_size))
    with thread_limit(1):  # the cluster spreads the work over the cores
        return [
            result for each in batches for result in function(shared, _sparing(each, number * JOB_IMAGES))
        ]
