"""Feeds a GPU: other processes decode large batches, and a few threads take them to the device."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import tee
from typing import TypeVar

import numpy as np

from handful.features.batch import Batch, Extracted, Wanted
from handful.features.computing import ImageFeatures
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.runtime.memory import budget_bytes, unless_larger
from handful.runtime.processes import in_processes
from handful.runtime.threads import map_in_threads

Result = TypeVar("Result")
MOST_THREADS = 6  # each holds a batch's pixels
LARGEST_SIDE = 512
READER_BYTES = 600_000_000  # as claimed; a batch that needs more is left to the process that has the budget
_IMAGES = "images"


def can_be_fed(plan: Batch) -> bool:
    if multiprocessing.current_process().daemon:  # a pool's worker may not start processes
        return False
    is_light = plan.preparation.intensity.bands in (1, 3) and plan.preparation.geometry.side <= LARGEST_SIDE
    return is_light and not (plan.extractor.detail or plan.augmentations)


def map_fed(function: Callable[[Batch], Result], batches: Iterable[Batch]) -> Iterator[Result]:
    """It passes over the cache, which is slower than a GPU."""
    waiting, sent = tee(batches)
    with in_processes(_read, map(_for_a_reader, sent)) as fetchers:
        pairs = zip(fetchers, waiting, strict=True)
        fed = (replace(batch, read_ahead=partial(_finished, fetch, batch)) for fetch, batch in pairs)
        yield from map_in_threads(function, fed, MOST_THREADS)


def _for_a_reader(batch: Batch) -> Batch:
    fixed = Extractor(batch.extractor.fixed, batch.extractor.size)
    return replace(
        batch,
        extractor=fixed,
        machine=Machine("cpu", cache=None),
        items=[item.absolute() for item in batch.items],
        leaves_reduction=batch.preparation.geometry.mode == "whole"
        and not (fixed.fixed or batch.preparation.speckled or batch.needs_digests),
    )


def _read(batch: Batch) -> Extracted | None:
    """Its features are the images themselves and their fixed views."""

    def wanted(features: ImageFeatures) -> Features:
        fixed = {name: features[name] for name in batch.extractor.fixed}
        return fixed | {_IMAGES: np.fromiter(features.images, object)}

    return unless_larger(partial(batch.extract, wanted), min(READER_BYTES, budget_bytes()))


def _finished(fetch: Callable[[], Extracted | None], batch: Batch, wanted: Wanted) -> Extracted:
    from handful.features.on_device import resized_on

    try:
        read = fetch()
    except OSError:  # such as a full temporary folder
        read = None
    if read is None:
        return batch.extract(wanted)
    if not len(read.rows):
        return read
    images, device = list(read.features.pop(_IMAGES)), batch.machine.chosen_device
    known = read.features | resized_on(device, images, batch.preparation.geometry, batch.extractor)
    return replace(read, features=wanted(ImageFeatures([], batch.extractor, batch.machine, known)))
