"""The papers' classifier: one view, an optional encoder, and logistic regression on top."""

import msgspec
import numpy as np

from handful.autoencoders.encoder import Encoder
from handful.autoencoders.spec import EncoderSpec
from handful.heads.logistic import LogisticHead, fit_logistic


class SingleViewHead(msgspec.Struct, frozen=True):
    encoder: Encoder | None
    logistic: LogisticHead

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Logits, of shape (rows, classes)."""
        return self.logistic.scores(X if self.encoder is None else self.encoder.transform(X))


def fit_single_view(
    X: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray | None = None,
    spec: EncoderSpec | None = None,
    unlabelled: np.ndarray | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> SingleViewHead:
    """Train the encoder, if there is one, and then the logistic layer. Nothing is fine-tuned."""
    encoder = None
    if spec is not None:
        from handful.autoencoders.fitting import fit_encoder

        encoder = fit_encoder(spec, X, y, unlabelled, seed, device)
    return fit_on_encoder(encoder, X, y, groups, seed)


def fit_on_encoder(
    encoder: Encoder | None, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None, seed: int
) -> SingleViewHead:
    codes = X if encoder is None else encoder.transform(X)
    return SingleViewHead(encoder, fit_logistic(codes, y, groups, seed))
