"""The fitted fusion head: a sum of kernel terms, one for each view that earned a weight."""

from collections.abc import Mapping
from functools import cached_property

import msgspec
import numpy as np

from handful.graphs import Array, take
from handful.heads.kernels import Kernel
from handful.heads.names import NameTerm

SAME_IMAGE = (0.85, 0.95)  # the kernel values between which an image comes to count as one of the pool


class KernelTerm(msgspec.Struct, frozen=True, dict=True):
    """One view's part of the class scores: its kernel to the `centres`, times their `dual_coef`."""

    kernel: Kernel
    centres: np.ndarray  # float16 (m, values), of unit length
    dual_coef: np.ndarray  # (m, classes)

    def __post_init__(self) -> None:
        shapes = self.kernel.mean.shape, self.kernel.scale.shape, self.centres.shape[1:]
        if len(set(shapes)) > 1 or self.dual_coef.shape[:-1] != self.centres.shape[:1]:
            raise ValueError("The arrays of a kernel term do not fit together.")

    @cached_property
    def _centres(self) -> np.ndarray:
        return self.centres.astype(np.float32)

    def to_centres(self, rows: Array) -> Array:
        return self.kernel(self.kernel.directions(rows), self._centres).astype(np.float64)


class FusionHead(msgspec.Struct, frozen=True, tag="fusion"):
    terms: dict[str, KernelTerm]
    bias: np.ndarray  # (classes,), makes up for what small classes still lose to large ones
    # (pool, classes) What each unlabelled image's guess adds to its own logits. They are the first centres.
    own_votes: np.ndarray | None = None
    names: NameTerm | None = None

    def __post_init__(self) -> None:
        shapes = [term.dual_coef.shape[1:] for term in self.terms.values()]
        if {*shapes, self.names.offsets.shape if self.names else self.bias.shape} != {self.bias.shape}:
            raise ValueError("The terms of a fusion head do not fit together.")

    @property
    def views(self) -> list[str]:
        return [*self.terms, self.names.view] if self.names else list(self.terms)

    @property
    def class_count(self) -> int:
        return self.bias.size

    def scores(self, views: Mapping[str, Array]) -> Array:
        """Logits of shape (n, classes), from an (n, values) matrix for each of `views`."""
        kernels = [term.to_centres(views[name]) for name, term in self.terms.items()]
        logits = self.bias + sum(
            each @ term.dual_coef for each, term in zip(kernels, self.terms.values(), strict=True)
        )
        if self.names:
            logits = logits + self.names.scores(views[self.names.view])
        if self.own_votes is None:
            return logits
        # An image of the pool, also when saved again, must not vouch for itself.
        to_pool = np.stack([each[:, : len(self.own_votes)] for each in kernels]).mean(axis=0)
        is_itself = ((to_pool.max(axis=1) - SAME_IMAGE[0]) / (SAME_IMAGE[1] - SAME_IMAGE[0])).clip(0, 1)
        return logits - is_itself[:, None] * take(self.own_votes, to_pool.argmax(axis=1))
