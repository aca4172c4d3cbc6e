"""A fitted model: plain data, and the NumPy code that applies it to features."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from handful.features.extractor import Extractor, Features, view_values
from handful.features.registry import ANOMALY, TINT, look_up
from handful.heads.detector_head import DetectorHead
from handful.heads.fusion_head import FusionHead
from handful.heads.single_view import SingleViewHead
from handful.images.preparation import Preparation
from handful.model.recipe import Recipe
from handful.trust.alarm import Alarm
from handful.trust.calibration import Calibration
from handful.trust.catch import Catch
from handful.trust.error import ErrorEstimate, verdict
from handful.trust.guesses import Guesses
from handful.trust.held_out import HeldOut
from handful.trust.novelty import Novelty
from handful.trust.shift import BRIGHTNESS, ShiftReference, brightness

Head = FusionHead | SingleViewHead | DetectorHead
LabelValue = str | bool | int | float
NAMES_ALONE = (
    "It goes by the class names alone, so there is no estimate of its error, and every answer is unsure. "
    "Label some images drawn at random, and evaluate it on them or fit again."
)
GROSS_NOVELTY = 5  # good parts of another batch reach about 3


class Scores(NamedTuple):
    probabilities: np.ndarray  # (n, classes)
    novelty: np.ndarray  # (n,); above 1, an image is unfamiliar
    shift: np.ndarray  # (n, signs), for a `ShiftTest`


class Model(msgspec.Struct, frozen=True):
    classes: tuple[str, ...]
    values: tuple[LabelValue, ...]  # the classes as a Python caller gave them
    counts: tuple[int, ...]
    recipe: Recipe
    preparation: Preparation
    extractor: Extractor
    head: Head
    calibration: Calibration
    novelty: Novelty | None  # None if it has seen no image
    shift: ShiftReference | None  # None in a model of format 1
    error: ErrorEstimate
    shares: dict[str, float]  # how much each of the head's views counted, the largest first
    training_digests: np.ndarray  # uint8 (n, 16), of the prepared pixels
    guesses: Guesses | None = None
    held_out: HeldOut | None = None  # None in a model of format 1
    alarm: Alarm | None = None  # if the user named a normal class
    catch: Catch | None = None

    def __post_init__(self) -> None:
        counts = {len(self.classes), len(self.values), len(self.counts), self.head.class_count}
        roles = {look_up(key)[0] for key in self._view_keys}
        if (
            len(counts) > 1
            or self.shares.keys() != set(self.head.views)
            or roles - {"", *self.extractor.backbones}
        ):
            raise ValueError("The parts of the model do not fit together.")

    @property
    def shown_shares(self) -> dict[str, float]:
        """`shares` under the names that users see."""
        return {self.extractor.shown_name(key): share for key, share in self.shares.items()}

    @property
    def is_detector(self) -> bool:
        """Whether it saw only normal images."""
        return isinstance(self.head, DetectorHead)

    @property
    def by_names(self) -> bool:
        """Whether it has seen no labelled image, and goes by the class names alone."""
        return not any(self.counts)

    @property
    def normal(self) -> int | None:
        """The normal class, whether the user named it or `fit` found it."""
        name = self.extractor.detail and self.extractor.detail.normal
        return self.classes.index(name) if name else None

    def verdicts(self) -> list[str]:
        """How far to trust it, in sentences."""
        if self.by_names:
            return [NAMES_ALONE]
        sentences = [] if self.is_detector else [verdict(self.error, len(self.classes))]
        if self.alarm and self.normal is not None:
            sentences.append(self.alarm.describe(self.classes[self.normal]))
        if self.is_detector:
            sentences.append("It saw no defect, so it is not known how many it catches: evaluate it on some.")
        return sentences + [outcome.describe() for outcome in (self.catch.outcomes if self.catch else ())]

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The class of each row: the likeliest, unless `catch` moves it."""
        weighted = np.log(probabilities + 1e-300) + self.catch.offsets if self.catch else probabilities
        return np.asarray(weighted.argmax(axis=-1))

    def anomalies(self, features: Features) -> np.ndarray | None:
        """(n,) Above 1, an image is abnormal. None unless the user named a normal class."""
        if self.alarm is None:
            return None
        return np.asarray(self._views([ANOMALY.name], features)[ANOMALY.name][:, 0] / self.alarm.limit)

    def logits(self, features: Features) -> np.ndarray:
        return self.head.scores(self._views(self.head.views, features))

    def probabilities(self, features: Features) -> np.ndarray:
        return self.calibration.probabilities(self.logits(features))

    def scores(self, features: Features) -> Scores:
        views = self._views(self._view_keys, features)
        logits = self.head.scores(views)
        if self.novelty is None:
            return Scores(self.calibration.probabilities(logits), np.zeros(len(logits)), logits[:, :0])
        signs = self.novelty.signs(views, logits) | {BRIGHTNESS: brightness(features[TINT.name])}
        shift = self.shift.excess(signs, logits.argmax(axis=1)) if self.shift else np.zeros((len(logits), 0))
        return Scores(self.calibration.probabilities(logits), self.novelty.scores(signs), shift)

    def trained_on(self, digests: np.ndarray) -> np.ndarray:
        """(n,) Whether each image's prepared pixels are those of a training image."""
        training = set(map(bytes, self.training_digests))
        return np.array([bytes(digest) in training for digest in digests], bool)

    def resemble_training(self, features: Features) -> np.ndarray:
        """(n,) Whether each image looks like a training image that was saved again."""
        if self.novelty is None:
            return np.zeros(len(features[TINT.name]), bool)
        return self.novelty.are_duplicates(_matrices(self.novelty.references, features))

    @property
    def _view_keys(self) -> set[str]:
        return {*self.head.views, *(self.novelty.views if self.novelty else ())}

    def _views(self, keys: Iterable[str], features: Features) -> Features:
        views = _matrices(keys, features)
        if isinstance(self.head, DetectorHead) and self.novelty:
            # No patch of a blank or blurred frame stands out, so the frame as a whole must raise the alarm.
            unscored = np.zeros((len(views[ANOMALY.name]), 2))
            novelty = self.novelty.scores(
                self.novelty.signs(_matrices(self.novelty.views, features), unscored)
            )
            least = self.head.limit * np.sqrt(novelty.clip(0) / GROSS_NOVELTY) * (novelty > GROSS_NOVELTY)
            views[ANOMALY.name] = np.maximum(views[ANOMALY.name], least[:, None])
        return views


def _matrices(keys: Iterable[str], features: Features) -> Features:
    return {key: view_values(key, features) for key in keys}
