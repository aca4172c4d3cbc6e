"""The head of a model that saw only normal images: it compares one score with a limit."""

from collections.abc import Mapping

import msgspec
import numpy as np

from handful.graphs import Array

GROSS_NOVELTY = 5  # good parts of another batch reach about 3


class DetectorHead(msgspec.Struct, frozen=True, tag="detector"):
    """The classes are normal and anomalous. No anomaly was seen, so its logits are a scale, not odds."""

    view: str
    limit: float
    slope: float

    @property
    def views(self) -> list[str]:
        return [self.view]

    @property
    def class_count(self) -> int:
        return 2

    def raised_by(self, novelty: Array, anomalies: Array) -> Array:
        """No patch of a blank or blurred frame stands out, so the frame as a whole must raise the alarm."""
        least = self.limit * np.sqrt(np.where(novelty > GROSS_NOVELTY, novelty, 0) / GROSS_NOVELTY)
        return np.maximum(anomalies, least[:, None])

    def scores(self, views: Mapping[str, Array]) -> Array:
        excess = self.slope * np.log(views[self.view].astype(np.float64) / self.limit)
        return excess * np.array([0, 1])
