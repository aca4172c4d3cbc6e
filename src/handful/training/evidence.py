"""Gathers the signs that images are related: their pictures, capture times, id columns and subfolders."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import pairwise

import numpy as np

from handful.datasets import class_key
from handful.features.registry import SKETCH
from handful.images.capture import UNKNOWN, Capture
from handful.training.examples import Examples, numbered
from handful.trust.related import Evidence, Strength, linked
from handful.trust.same_scene import same_scene_pairs

BURST_SECONDS = 3  # the longest pause within a burst

_SUBJECTS = (
    "patient|subject|participant|person|individual|animal|mouse|specimen|case|lesion|slide|study|series|exam|"
    "sequence|seq|burst|event|video|clip|track|plant|tree"
)
_PLACES = "site|location|deployment|camera|station|plot|field|hospital|session|batch|lot|sample|well|plate"
_ID = "id|uid|instanceuid|no|nr|num|number|code|key|name"
_TIME_COLUMN = re.compile(
    r"(image|capture|photo)?(timestamp|datetime|datetimeoriginal|time)|captured(at)?|takenat"
)


def gather_evidence(examples: Examples) -> list[Evidence]:
    """Groups that the user gave take the place of id columns and subfolders."""
    pairs = same_scene_pairs(examples.extracted.features[SKETCH.name])
    evidence = [Evidence("their pictures", "sure", linked(len(examples.items), pairs))]
    captures = examples.extracted.captures
    if not examples.groups_given:
        patients = numbered(capture.patient for capture in captures)
        if np.ptp(patients):  # anonymised files may all have one id
            evidence.append(Evidence("their DICOM patient ids", "sure", patients))
        evidence += _id_columns(examples.columns, examples.classes)
    stated = map(_stated_capture, examples.columns)
    evidence += _capture_times(
        [own if own.time else other for own, other in zip(captures, stated, strict=True)]
    )
    if not examples.groups_given:
        evidence += _unless_the_class("their subfolders", "possible", _subfolders(examples), examples.classes)
    return evidence


def _id_columns(columns: Sequence[Mapping[str, str]], classes: np.ndarray) -> list[Evidence]:
    """The finest first. Of those that name a subject or a place, only the finest is sure."""
    known, others = [], []
    for name in dict.fromkeys(name for cells in columns for name in cells):
        values = [cells.get(name, "").strip() for cells in columns]
        ids = numbered(None if value.upper() in ("", "NA", "N/A", "NAN") else value for value in values)
        if not 1 < len(np.unique(ids)) < len(ids):
            continue
        if re.fullmatch(rf"(.*[\W_])?({_SUBJECTS}|{_PLACES})[\W_]?({_ID})?", name):
            known.append(Evidence(f"the column {name!r}", "likely", ids))
        elif re.search(r"[\W_]u?id$", name):
            others += _unless_the_class(f"the column {name!r}", "possible", ids, classes)
    known.sort(key=lambda each: -len(np.unique(each.ids)))
    return [*(each._replace(strength="sure") for each in known[:1]), *known[1:], *others]


def _unless_the_class(basis: str, strength: Strength, ids: np.ndarray, classes: np.ndarray) -> list[Evidence]:
    """A value that every class has just one of is another name for the class, or for a set of classes."""
    is_class = len(np.unique(np.column_stack([classes, ids]), axis=0)) == len(np.unique(classes))
    return [] if is_class else [Evidence(basis, strength, ids)]


def _stated_capture(cells: Mapping[str, str]) -> Capture:
    for name, cell in cells.items():
        if _TIME_COLUMN.fullmatch(re.sub(r"[\W_]", "", name)) and ":" in cell:
            try:
                return Capture("", datetime.fromisoformat(cell.strip()).replace(tzinfo=None))
            except ValueError:
                continue
    return UNKNOWN


def _capture_times(captures: Sequence[Capture]) -> Iterator[Evidence]:
    timed = sorted((each.camera, each.time, row) for row, each in enumerate(captures) if each.time)
    bursts = [
        (row, next_row)
        for (camera, time, row), (next_camera, next_time, next_row) in pairwise(timed)
        if camera == next_camera and (next_time - time).total_seconds() <= BURST_SECONDS
    ]
    yield Evidence("their capture times", "likely", linked(len(captures), bursts))
    yield Evidence(
        "their capture days", "possible", numbered(each.time and each.time.date() for each in captures)
    )


def _subfolders(examples: Examples) -> np.ndarray:
    """Folders of one name count as one, whichever class they lie in."""

    def place(row: int) -> Hashable:
        path, name = examples.items[row].path, class_key(examples.class_names[examples.classes[row]])
        return path and tuple(part for part in path.parent.parts if class_key(part) != name)

    return numbered(map(place, range(len(examples.items))))
