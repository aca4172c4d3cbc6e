"""Tests whether something that should not matter, such as the file format, predicts the class by itself."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import pdist, squareform

from handful.heads.labels import Labels
from handful.heads.ridge import ExactFit
from handful.trust.error import balanced_error, beats_guessing

SAMPLE_IMAGES = 600
KERNEL_SCALE = 0.05  # against the head's ridge, this lets several similar images outvote the nearest one
LEAST_GAIN = 0.15  # of the way from guessing to no mistakes
# Several cues and many classes are tested, so the intervals are those of a half or a third of the images.
CUE_CAUTION, CLASS_CAUTION = 2, 3
CORNER = 12  # pixels of the sketch
CENTRED_RATIO = 2.0


class Shortcut(NamedTuple):
    cue: str  # "size", "format" or "background"
    accuracy: float  # cross-validated, as the mean over classes
    chance: float
    given_away: list[int]  # the classes that the cue tells from all the others
    examples: list[int]  # rows that it predicts, one for each class


class Cues(NamedTuple):
    """What is known of each image beside its subject."""

    sizes: np.ndarray
    formats: np.ndarray
    sketches: np.ndarray
    tints: np.ndarray


def find_shortcuts(cues: Cues, labels: Labels, device: str = "cpu") -> list[Shortcut]:
    """The cues that beat guessing by a wide margin or give a class away, strongest first."""
    rows = labels.sample(SAMPLE_IMAGES, least_per_class=5)
    sample = labels.subset(rows)
    tested = np.flatnonzero(sample.testable)
    classes, groups = sample.classes[tested], sample.groups[tested]
    present = np.unique(classes)
    if len(present) < 2:
        return []

    found = []
    for cue, kernel in _kernels(Cues(*(values[rows] for values in cues))):
        if kernel.min() == kernel.max():
            continue
        scores = ExactFit(KERNEL_SCALE * kernel, sample, device).held_out()
        guesses = present[scores[np.ix_(tested, present)].argmax(axis=1)]
        error = balanced_error(guesses != classes, classes, groups, CUE_CAUTION)
        assert error.estimate is not None
        accuracy, chance = 1 - error.estimate, 1 / len(present)
        given_away = [int(each) for each in present if _is_given_away(each, guesses, classes, groups)]
        telling = beats_guessing(error, len(present)) and accuracy - chance >= LEAST_GAIN * (1 - chance)
        if telling or given_away:
            right = tested[(guesses == classes) & (telling | np.isin(classes, given_away))]
            firsts = np.unique(sample.classes[right], return_index=True)[1]
            found.append(Shortcut(cue, accuracy, chance, given_away, rows[right[firsts]].tolist()))
    return sorted(found, key=lambda shortcut: -shortcut.accuracy)


def _is_given_away(label: int, guesses: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> bool:
    member, named = classes == label, guesses == label
    weights = 1 / np.bincount(classes)[classes]
    if named[member].mean() < 0.9 or weights[named & ~member].sum() > 0.15:
        return False
    return beats_guessing(balanced_error(member != named, member.astype(int), groups, CLASS_CAUTION), 2)


def _kernels(cues: Cues) -> Iterator[tuple[str, np.ndarray]]:
    sizes, formats, sketches, tints = cues
    yield "size", ((sizes[:, None] == sizes).all(axis=2) + _nearness(np.log(sizes))) / 2
    yield "format", (formats[:, None] == formats).astype(float)
    if are_centred(sketches):
        yield "background", _nearness(np.array(list(map(_background, sketches, tints))))


def _nearness(values: np.ndarray) -> np.ndarray:
    scaled = values / (values.std(axis=0) + 1e-3)
    return np.asarray(np.exp(-squareform(pdist(scaled, "sqeuclidean")) / values.shape[1]))


def _corners(image: np.ndarray, side: int) -> np.ndarray:
    ends = np.r_[:side, -side:0]
    return np.asarray(image[ends][:, ends])


def are_centred(sketches: np.ndarray) -> bool:
    """Whether most images have four like corners, and something in the middle that stands out from them."""

    def is_centred(sketch: np.ndarray) -> bool:
        cells = cv2.resize(sketch.astype(np.float32), (16, 16), interpolation=cv2.INTER_AREA)
        contrast = np.square(cells - np.median(_corners(cells, 3)))
        return bool(contrast[4:12, 4:12].mean() > CENTRED_RATIO**2 * (_corners(contrast, 3).mean() + 1))

    return bool(np.mean([is_centred(sketch) for sketch in sketches]) > 0.75)


def _background(sketch: np.ndarray, tint: np.ndarray) -> np.ndarray:
    """The corners' level, spread, grain and colour, from quartiles, which a stray limb does not move."""
    corners = _corners(sketch, CORNER).astype(np.float32)
    low, level, high = np.quantile(corners, [0.25, 0.5, 0.75])
    grain = np.median(np.abs(np.diff(corners)))
    colour = np.median(_corners(tint, 1), axis=(0, 1))
    return np.array([level, high - low, grain, *(colour - colour.mean() if len(colour) > 1 else ())])
