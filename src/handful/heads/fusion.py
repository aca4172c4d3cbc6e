"""The fitted fusion head: a sum of kernel terms, one for each view that earned a weight."""

from collections.abc import Mapping

import msgspec
import numpy as np

from handful.heads.kernels import KernelTerm


class FusionHead(msgspec.Struct, frozen=True):
    terms: dict[str, KernelTerm]
    bias: np.ndarray  # (classes,), makes up for what small classes still lose to large ones

    def scores(self, views: Mapping[str, np.ndarray]) -> np.ndarray:
        """Logits of shape (n, classes), from an (n, values) matrix for each name in `terms`."""
        return np.asarray(sum(term.scores(views[name]) for name, term in self.terms.items()) + self.bias)
