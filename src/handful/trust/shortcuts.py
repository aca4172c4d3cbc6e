"""Tests whether something that should not matter, such as the file format, predicts the class by itself."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from handful.heads.labels import Labels
from handful.heads.ridge import ExactFit
from handful.trust.cues import are_centred, background, border_regions, global_cues
from handful.trust.error import balanced_error, beats_guessing

SAMPLE_IMAGES = 600
KERNEL_SCALE = 0.05  # against the head's ridge, this lets several similar images outvote the nearest one
LEAST_GAIN = 0.15  # of the way from guessing to no mistakes
SETTLING_GAIN = 0.7
# Several cues and many classes are tested, so the intervals are those of a half or a third of the images.
CUE_CAUTION, CLASS_CAUTION = 2, 3


class Shortcut(NamedTuple):
    cue: str
    accuracy: float  # cross-validated, as the mean over classes
    chance: float
    given_away: list[int]  # the classes that the cue tells from all the others
    examples: list[int]  # rows that it predicts, one for each class
    kind: str = ""  # "light", "border", or the cue itself

    @property
    def gain(self) -> float:
        """The share of the way from guessing to no mistakes."""
        return (self.accuracy - self.chance) / (1 - self.chance)


class Cues(NamedTuple):
    """What is known of each image beside its subject."""

    sizes: np.ndarray
    formats: np.ndarray
    sketches: np.ndarray
    tints: np.ndarray


def find_shortcuts(cues: Cues, labels: Labels, device: str = "cpu") -> list[Shortcut]:
    """The cues that beat guessing by a wide margin or give a class away, strongest first."""
    rows = labels.sample(SAMPLE_IMAGES, least_per_class=5)
    sample, (sizes, formats, sketches, tints) = labels.subset(rows), (values[rows] for values in cues)
    if len(np.unique(sample.classes[sample.testable])) < 2:
        return []

    def tried(cue: str, kernel: np.ndarray, least_gain: float = LEAST_GAIN) -> Shortcut:
        found = _tried(cue, kernel, sample, least_gain, device)
        return found._replace(examples=rows[found.examples].tolist(), kind=cue)

    found = [
        tried("size", ((sizes[:, None] == sizes).all(axis=2) + _nearness(np.log(sizes))) / 2),
        tried("format", (formats[:, None] == formats).astype(float)),
    ]
    if are_centred(sketches):
        found.append(tried("background", _nearness(np.array(list(map(background, sketches, tints))))))

    # Light and borders often show part of a real class. They count only where they all but settle it.
    borders = []
    for cue, border, inside in border_regions(sketches):
        if (outer := tried(cue, _nearness(border), SETTLING_GAIN)).examples:
            inner = tried(cue, _nearness(inside))
            if inner.gain < outer.gain / 2 and not set(outer.given_away) & set(inner.given_away):
                borders.append(outer)
    found += _strongest(borders, "border")
    # A background or a strip changes the light of the whole image too.
    if not any(each.examples for each in found if each.kind in ("background", "border")):
        overall = (tried(cue, _nearness(each), SETTLING_GAIN) for cue, each in global_cues(sketches, tints))
        found += _strongest((each for each in overall if each.gain >= SETTLING_GAIN), "light")
    return sorted((each for each in found if each.examples), key=lambda shortcut: -shortcut.accuracy)


def _strongest(shortcuts: Iterable[Shortcut], kind: str) -> list[Shortcut]:
    """One speaks for its kind, since a strip also shows in its corners, and light in several measures."""
    telling = (each._replace(kind=kind) for each in shortcuts if each.examples)
    return sorted(telling, key=lambda each: -each.accuracy)[:1]


def _tried(cue: str, kernel: np.ndarray, labels: Labels, least_gain: float, device: str) -> Shortcut:
    """Cross-validate a small classifier on the cue. One that tells nothing has no `examples`."""
    tested = np.flatnonzero(labels.testable)
    classes, groups = labels.classes[tested], labels.groups[tested]
    present = np.unique(classes)
    chance = 1 / len(present)
    if kernel.min() == kernel.max():
        return Shortcut(cue, chance, chance, [], [])
    scores = ExactFit(KERNEL_SCALE * kernel, labels, device).held_out()
    guesses = present[scores[np.ix_(tested, present)].argmax(axis=1)]
    error = balanced_error(guesses != classes, classes, groups, CUE_CAUTION)
    assert error.estimate is not None
    given_away = [int(each) for each in present if _is_given_away(each, guesses, classes, groups)]
    found = Shortcut(cue, 1 - error.estimate, chance, given_away, [])
    telling = beats_guessing(error, len(present)) and found.gain >= least_gain
    right = tested[(guesses == classes) & (telling | np.isin(classes, given_away))]
    return found._replace(examples=right[np.unique(labels.classes[right], return_index=True)[1]].tolist())


def _is_given_away(label: int, guesses: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> bool:
    member, named = classes == label, guesses == label
    weights = 1 / np.bincount(classes)[classes]
    if named[member].mean() < 0.9 or weights[named & ~member].sum() > 0.15:
        return False
    return beats_guessing(balanced_error(member != named, member.astype(int), groups, CLASS_CAUTION), 2)


def _nearness(values: np.ndarray) -> np.ndarray:
    scaled = values / (values.std(axis=0) + 1e-3)
    return np.asarray(np.exp(-squareform(pdist(scaled, "sqeuclidean")) / values.shape[1]))
