"""A fitted model: plain data, and the NumPy code that applies it to features."""

import msgspec
import numpy as np

from handful.extraction import SKETCH, Extractor, Features, single_view
from handful.features.shape import SHAPE_VIEWS
from handful.features.views import FIXED_VIEWS
from handful.heads.fusion import FusionHead
from handful.preparation import Preparation
from handful.recipes import Recipe
from handful.single_view import SingleViewHead
from handful.trust.calibration import Calibration
from handful.trust.error import ErrorEstimate
from handful.trust.familiarity import Familiarity

SCENE_PARTS = ("colour", "edges", "texture")


class Model(msgspec.Struct, frozen=True):
    classes: tuple[str, ...]
    values: tuple[str | bool | int | float, ...]  # the classes as a Python caller gave them
    counts: tuple[int, ...]
    recipe: Recipe
    preparation: Preparation
    extractor: Extractor
    fusion: FusionHead | None  # exactly one of the two heads is set
    single_view: SingleViewHead | None
    calibration: Calibration
    familiarity: Familiarity
    error: ErrorEstimate
    shares: dict[str, float]  # how much each view counted, under the names that users see
    training_digests: np.ndarray  # uint8 (n, 16), of the prepared pixels

    def __post_init__(self) -> None:
        counts = {len(self.classes), len(self.values), len(self.counts)}
        if self.fusion is not None:
            counts |= {self.fusion.bias.size, *(t.coefficients.shape[1] for t in self.fusion.terms.values())}
        one_head = (self.fusion is None) != (self.single_view is None)
        if len(counts) > 1 or not one_head or not set(self.extractor.fixed) <= FIXED_VIEWS.keys():
            raise ValueError("The parts of the model do not fit together.")

    def logits(self, features: Features) -> np.ndarray:
        if self.fusion is not None:
            return self.fusion.scores({name: view_values(name, features) for name in self.fusion.terms})
        assert self.single_view is not None and self.recipe.features is not None
        return self.single_view.scores(single_view(self.recipe.features, features))

    def probabilities(self, features: Features) -> np.ndarray:
        return self.calibration.probabilities(self.logits(features))

    def strangeness(self, features: Features) -> np.ndarray:
        """(n,) How unlike the training images each one is; above 1 it is unfamiliar."""
        return self.judge(features)[1]

    def judge(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """`probabilities` and `strangeness` together, for the price of one."""
        logits = self.logits(features)
        strangeness = self.familiarity.strangeness(self._familiar_views(features), logits)
        return self.calibration.probabilities(logits), strangeness

    def resemble_training(self, features: Features) -> np.ndarray:
        """(n,) Whether each image looks like a training image that was saved again."""
        return self.familiarity.are_copies(self._familiar_views(features))

    def _familiar_views(self, features: Features) -> Features:
        return {name: view_values(name, features) for name in self.familiarity.views}


def view_values(name: str, features: Features) -> np.ndarray:
    """The (n, values) matrix of a view. Some are derived from what was extracted."""
    if name in SHAPE_VIEWS:
        return SHAPE_VIEWS[name](features[SKETCH])[:, 0]
    if name in SCENE_PARTS:
        from handful.features.scene_views import parts

        return parts(features["scene"])[name]
    return features[name]
