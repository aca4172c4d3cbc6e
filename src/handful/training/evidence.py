"""Gathers the signs that images are related: their pictures, capture times, id columns and subfolders."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from handful.datasets import class_key
from handful.features.registry import SKETCH
from handful.training.examples import Examples, numbered
from handful.training.moments import Moment, moment_of
from handful.trust.related import LEAST_GROUPS, Evidence, joined, linked, relate
from handful.trust.same_scene import LEAST_SIDE, same_scene_pairs

BURST_SECONDS = 3  # the longest pause within a burst
LEAST_AGREEMENT = 0.75

_SUBJECTS = (
    "patient|subject|participant|person|individual|donor|animal|mouse|specimen|case|lesion|slide|study|series|"
    "exam|sequence|seq|burst|event|video|clip|track|plant|tree"
)
_PLACES = "site|location|deployment|camera|station|plot|field|hospital|session|batch|lot|sample|well|plate"
_ID = "id|uid|instanceuid|no|nr|num|number|code|key"
_BEFORE = r"(.*[\W_])?"
_SURE_COLUMN = re.compile(rf"{_BEFORE}(({_SUBJECTS})[\W_]*({_ID})|patient)\W*")
_LIKELY_COLUMN = re.compile(rf"{_BEFORE}({_SUBJECTS}|{_PLACES})[\W_]*({_ID}|name)?\W*")


def gather_evidence(examples: Examples) -> list[Evidence]:
    """Groups that the user gave take the place of id columns and subfolders."""
    large = np.flatnonzero(examples.extracted.sizes.min(axis=1) >= LEAST_SIDE)
    pairs = large[same_scene_pairs(examples.extracted.features[SKETCH.name][large])]
    evidence = [Evidence("their pictures", "sure", linked(len(examples.items), pairs))]
    captures = examples.extracted.captures
    if not examples.groups_given:
        patients = numbered(capture.patient for capture in captures)
        if np.ptp(patients):  # anonymised files may all have one id
            evidence.append(Evidence("their DICOM patient ids", "sure", patients))
        evidence += _id_columns(examples.columns, examples.classes)
    evidence += _capture_times(list(map(moment_of, captures, examples.columns)))
    if not examples.groups_given:
        evidence += _subfolders(examples)
    return evidence


def whole_groups(examples: Examples) -> np.ndarray:
    """(n,) For a test set, where no interval makes up for splitting a class that is one group."""
    used = relate(examples.classes, examples.groups, gather_evidence(examples)).used
    return joined(examples.groups, *(each.ids for each in used))


def _id_columns(columns: Sequence[Mapping[str, str]], classes: np.ndarray) -> list[Evidence]:
    """The finest first. A bare word such as "plant" may name a kind, so only a subject's id is sure."""
    found = []
    for name in dict.fromkeys(name for cells in columns for name in cells):
        if not (_LIKELY_COLUMN.fullmatch(name) or name.endswith("id")):
            continue
        values = [cells.get(name, "").strip() for cells in columns]
        ids = numbered(None if value.upper() in ("", "NA", "N/A", "NAN") else value for value in values)
        basis, count = f"the column {name!r}", len(np.unique(ids))
        if not 1 < count < len(ids):
            continue
        if _SURE_COLUMN.fullmatch(name):
            found.append(Evidence(basis, "sure", ids))
        elif _LIKELY_COLUMN.fullmatch(name):
            found.append(Evidence(basis, "likely" if count >= LEAST_GROUPS else "possible", ids))
        else:
            found += _unless_the_class(basis, ids, classes)
    return sorted(found, key=lambda each: -len(np.unique(each.ids)))


def _unless_the_class(basis: str, ids: np.ndarray, classes: np.ndarray) -> list[Evidence]:
    """Values that follow the classes, but for some corrected labels, are other names for them."""
    counts = [np.bincount(ids[classes == label]) for label in np.unique(classes)]
    all_name_a_class = {each.argmax() for each in counts} == set(ids)
    is_class = all_name_a_class and sum(map(max, counts)) >= LEAST_AGREEMENT * len(ids)
    return [] if is_class else [Evidence(basis, "possible", ids)]


def _capture_times(moments: Sequence[Moment]) -> Iterator[Evidence]:
    timed = sorted(
        ((each.camera, each.day), each.seconds, row)
        for row, each in enumerate(moments)
        if each.seconds is not None
    )
    bursts = [
        (row, next_row)
        for (occasion, seconds, row), (next_occasion, next_seconds, next_row) in pairwise(timed)
        if occasion == next_occasion and next_seconds - seconds <= BURST_SECONDS
    ]
    yield Evidence("their capture times", "likely", linked(len(moments), bursts))
    yield Evidence("their capture days", "possible", numbered(each.day or None for each in moments))


def _subfolders(examples: Examples) -> Iterator[Evidence]:
    """Each level, such as patients and their visits. Folders of one name are one, whatever their class."""
    names = set(map(class_key, examples.class_names))
    places = [
        item.path and tuple(part for part in item.path.parent.parts if class_key(part) not in names)
        for item in examples.items
    ]
    for depth in range(max(len(each or ()) for each in places), 0, -1):
        ids = numbered(each and each[:depth] for each in places)
        yield from _unless_the_class("their subfolders", ids, examples.classes)
