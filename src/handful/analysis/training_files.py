"""Remembers, in this machine's cache, where a model's training images lie. The model itself names no file."""

import os
from collections.abc import Iterable

import numpy as np

from handful.features.cache import digest_of
from handful.features.machine import Machine
from handful.model import Model
from handful.training.fit import Training

MOST_IMAGES = 300


def remember_files(training: Training, machine: Machine) -> None:
    examples = training.examples
    pairs = [
        (os.fsencode(item.path.absolute()), examples.class_names[examples.classes[row]].encode())
        for row in training.labels.sample(MOST_IMAGES)
        if (item := examples.items[row]).path
    ]
    if machine.cache and pairs:
        text = b"\0".join(part for pair in pairs for part in pair)
        machine.cache.put(_key(training.model), {"pairs": np.frombuffer(text, np.uint8)})


def recall_files(model: Model, machine: Machine) -> Iterable[tuple[str, str]]:
    """Each path and label. The files may have moved or changed since."""
    entry = machine.cache.get(_key(model)) if machine.cache else None
    parts = entry["pairs"].tobytes().split(b"\0") if entry else []
    return zip(map(os.fsdecode, parts[::2]), map(bytes.decode, parts[1::2]), strict=True)


def _key(model: Model) -> str:
    """The same images under other labels make another model."""
    held_out = model.held_out and (list(model.held_out.by_digest()), model.held_out.classes.tolist())
    labelling = np.frombuffer(ascii((model.classes, model.counts, held_out)).encode(), np.uint8)
    return f"training-files-{digest_of(model.training_digests).hex()}-{digest_of(labelling).hex()}"
