"""The papers' classifier: one view, an optional encoder, and logistic regression on top.

See Potapov, Batishcheva and Peterson, and Yang and Sun (2018). Nothing below the top layer is fine-tuned.
"""

from collections.abc import Mapping

import msgspec
import numpy as np

from handful.autoencoders.encoder import Encoder
from handful.heads.logistic import LogisticHead, fit_logistic


class SingleViewHead(msgspec.Struct, frozen=True, tag="single-view"):
    view: str
    encoder: Encoder | None
    logistic: LogisticHead

    @classmethod
    def fit(
        cls,
        view: str,
        encoder: Encoder | None,
        X: np.ndarray,
        y: np.ndarray,
        groups: np.ndarray | None,
        seed: int,
    ) -> "SingleViewHead":
        """Fit the logistic layer above an encoder that is already trained."""
        return cls(
            view, encoder, fit_logistic(X if encoder is None else encoder.transform(X), y, groups, seed)
        )

    @property
    def views(self) -> list[str]:
        return [self.view]

    @property
    def class_count(self) -> int:
        return self.logistic.bias.size

    def logits(self, X: np.ndarray) -> np.ndarray:
        """(rows, classes), from the view's matrix."""
        return self.logistic.scores(X if self.encoder is None else self.encoder.transform(X))

    def scores(self, views: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.logits(views[self.view])
