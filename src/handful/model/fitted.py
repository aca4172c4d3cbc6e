"""A fitted model: plain data, and the NumPy code that applies it to features."""

from typing import NamedTuple

import msgspec
import numpy as np

from handful.features.computing import Views
from handful.features.extractor import Extractor, Features, SomeFeatures
from handful.features.registry import ANOMALY, TINT, look_up
from handful.graphs import Array, replaced_rows
from handful.heads.detector_head import DetectorHead
from handful.heads.first_look import FirstLook, margins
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
from handful.trust.novelty import Novelty, Signs
from handful.trust.shift import BRIGHTNESS, DOUBT, ShiftReference, brightness

Head = FusionHead | SingleViewHead | DetectorHead
LabelValue = str | bool | int | float
NAMES_ALONE = (
    "It goes by the class names alone, so there is no estimate of its error, and every answer is unsure. "
    "Label some images drawn at random, and evaluate it on them or fit again."
)


class Scores(NamedTuple):
    probabilities: Array  # (n, classes)
    novelty: Array  # (n,); above 1, an image is unfamiliar
    shift: Array  # (n, signs), for a `ShiftTest`
    anomaly: Array | None = None  # (n,); above 1, an image is abnormal. Only if the user named a normal class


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
    shares: dict[str, float]  # how much each of the heads' views counted, the largest first
    training_digests: np.ndarray  # uint8 (n, 16), of the prepared pixels
    guesses: Guesses | None = None
    held_out: HeldOut | None = None  # None in a model of format 1
    alarm: Alarm | None = None  # if the user named a normal class
    catch: Catch | None = None
    first_look: FirstLook | None = None  # `head` sees only the images that this is unsure of

    def __post_init__(self) -> None:
        heads = self.head, self.first_head
        counts = {
            len(self.classes),
            len(self.values),
            len(self.counts),
            *(head.class_count for head in heads),
        }
        roles = {look_up(key)[0] for key in self.view_keys}
        if (
            len(counts) > 1
            or self.shares.keys() != {view for head in heads for view in head.views}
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

    def decide(self, probabilities: Array) -> Array:
        """The class of each row: the likeliest, unless `catch` moves it."""
        weighted = np.log(probabilities + 1e-300) + self.catch.offsets if self.catch else probabilities
        return weighted.argmax(axis=-1)

    def scores(self, features: SomeFeatures) -> Scores:
        """It asks `features` for no more than each image needs."""
        views = Views(features)
        logits, signs = self._logits(views)
        if self.novelty is None:
            return Scores(self.calibration.probabilities(logits), np.zeros(len(logits)), logits[:, :0])
        signs |= self.novelty.signs(views, logits) | {BRIGHTNESS: brightness(features[TINT.name])}
        novelty, anomaly = self.novelty.scores(signs), None
        if isinstance(self.head, DetectorHead):
            views[ANOMALY.name] = self.head.raised_by(novelty, views[ANOMALY.name])
            logits = self.head.scores(views)
        if self.alarm:
            anomaly = views[ANOMALY.name][:, 0] / self.alarm.limit
        shift = self.shift.excess(signs, logits.argmax(axis=1)) if self.shift else logits[:, :0]
        return Scores(self.calibration.probabilities(logits), novelty, shift, anomaly)

    def anomalies(self, features: SomeFeatures) -> np.ndarray | None:
        return self.scores(features).anomaly if self.alarm else None

    def _logits(self, views: Views) -> tuple[Array, Signs]:
        """With the sign of a shift that a first look gives."""
        if self.first_look is None:
            return self.head.scores(views), {}
        logits = self.first_look.head.scores(views)
        in_doubt = self.first_look.is_in_doubt(logits)
        final = replaced_rows(logits, in_doubt, lambda rows: self.head.scores(views.take(rows)))
        return final, {DOUBT: -margins(logits)}

    def head_for(self, features: SomeFeatures) -> Head:
        """The one that answers the first image."""
        first = self.first_look
        return (
            first.head
            if first and not first.is_in_doubt(first.head.scores(Views(features)))[0]
            else self.head
        )

    def trained_on(self, digests: np.ndarray) -> np.ndarray:
        """(n,) Whether each image's prepared pixels are those of a training image."""
        training = set(map(bytes, self.training_digests))
        return np.array([bytes(digest) in training for digest in digests], bool)

    def resemble_training(self, features: Features) -> np.ndarray:
        """(n,) Whether each image looks like a training image that was saved again."""
        if self.novelty is None:
            return np.zeros(len(features[TINT.name]), bool)
        return self.novelty.are_duplicates(Views(features))

    @property
    def first_head(self) -> Head:
        """The one that sees every image."""
        return self.first_look.head if self.first_look else self.head

    @property
    def view_keys(self) -> set[str]:
        return {*self.shares, *(self.novelty.views if self.novelty else ())}
