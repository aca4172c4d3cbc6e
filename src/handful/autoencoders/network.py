"""The parameters of several same-sized layers that train side by side, and their random numbers.

Tensors are (members, rows, width). A leading 1 in place of `members` means that all members share it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from handful.autoencoders.encoder import History, Layer
from handful.autoencoders.spec import EncoderSpec

OFFSET_RATE = 0.1
POOL_SLACK = 1 << 16


class Network:
    """`h = sigmoid(W (x - input_mean) + b)` and `r = sigmoid(V' (h - code_mean) + c)`.

    Subtracting the means describes the same models, but takes the one steep direction out of the loss, so
    that one learning rate suits any width. `layer` folds the means back into the biases.
    """

    def __init__(self, input_mean: Tensor, weights: Tensor, tied: bool, product_type: torch.dtype) -> None:
        members, hidden, _ = weights.shape
        self.input_mean = input_mean
        self.code_mean = weights.new_full((members, 1, hidden), 0.5)
        self.weights = weights
        self.decoder = None if tied else weights.clone()
        self.hidden_bias = torch.zeros_like(self.code_mean)
        self.visible_bias = input_mean.logit(eps=1e-3).expand(members, 1, -1).clone()
        self.product_type = product_type

    def parameters(self) -> list[Tensor]:
        tied = [self.weights, self.hidden_bias, self.visible_bias]
        return tied if self.decoder is None else [*tied, self.decoder]

    def narrow(self, factor: Tensor) -> Tensor:
        """Cast a factor to the type in which matrix products run."""
        return factor.to(self.product_type)

    def product(self, left: Tensor, right: Tensor) -> Tensor:
        return (self.narrow(left) @ self.narrow(right)).to(self.weights.dtype)

    def outer_sum(self, pairs: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        """The sum of `left' right` over pairs, as one product so that its large result is written once."""
        members = len(self.weights)
        left, right = (
            torch.cat([self.narrow(factor).expand(members, -1, -1) for factor in side], dim=1)
            for side in zip(*pairs, strict=True)
        )
        return self.product(left.mT, right)

    def follow_codes(self, codes: Tensor) -> None:
        self.code_mean.lerp_(codes.mean(dim=1, keepdim=True), OFFSET_RATE)

    def layer(self, member: int, history: History) -> Layer:
        weights = self.weights[member]
        decoder = weights if self.decoder is None else self.decoder[member]
        input_mean = self.input_mean.expand(len(self.weights), 1, -1)[member, 0]
        return Layer(
            weights=weights.numpy(force=True).copy(),
            hidden_bias=(self.hidden_bias[member, 0] - weights @ input_mean).numpy(force=True),
            visible_bias=(self.visible_bias[member, 0] - self.code_mean[member, 0] @ decoder).numpy(
                force=True
            ),
            decoder_weights=None if self.decoder is None else decoder.numpy(force=True).copy(),
            history=history,
        )


class Noise:
    """Random tensors cut from pools at random offsets, since drawing afresh costs as much as a product.

    The tensors are views of the pools, and must not be written to.
    """

    def __init__(self, seed: int, like: Tensor) -> None:
        self.seed = seed
        self.like = like
        self.pools: dict[tuple[str, int, float], Tensor] = {}
        self.rewind()

    def rewind(self) -> None:
        """Repeat the same tensors from here on."""
        self.offsets = np.random.default_rng(self.seed)

    def normal(self, *shape: int) -> Tensor:
        return self._cut("normal", shape)

    def uniform(self, *shape: int) -> Tensor:
        return self._cut("uniform", shape)

    def mask(self, dropped: float, *shape: int) -> Tensor:
        """Zero with probability `dropped`, and otherwise the value that makes the mean 1."""
        return self._cut("mask", shape, dropped)

    def _cut(self, law: str, shape: tuple[int, ...], dropped: float = 0.0) -> Tensor:
        size = math.prod(shape)
        key = (law, size, dropped)
        if key not in self.pools:
            random = np.random.default_rng([self.seed, size])
            draw = random.standard_normal if law == "normal" else random.random
            pool = torch.from_numpy(draw(size + POOL_SLACK, dtype=np.float32)).to(self.like)
            self.pools[key] = (pool >= dropped).to(pool.dtype) / (1 - dropped) if law == "mask" else pool
        start = self.offsets.integers(POOL_SLACK)
        return self.pools[key][start : start + size].view(shape)


class Losses(NamedTuple):
    """Means over rows, one per member."""

    objective: Tensor
    reconstruction: Tensor


class Model(Protocol):
    """What the trainer needs of a model."""

    learning_rate: float

    def losses(self, network: Network, rows: Tensor, noise: Noise) -> Losses: ...

    def gradients(self, network: Network, rows: Tensor, noise: Noise) -> list[Tensor]:
        """The gradient of the objective summed over rows, in the order of `network.parameters()`."""
        ...


def per_member(specs: Sequence[EncoderSpec], setting: str, like: Tensor) -> Tensor:
    return like.new_tensor([getattr(spec, setting) for spec in specs]).view(-1, 1, 1)


def cross_entropy(logits: Tensor, rows: Tensor) -> Tensor:
    """Summed over inputs and averaged over rows. A mean over inputs would rescale every penalty."""
    return (torch.nn.functional.softplus(logits) - logits * rows).sum(dim=2).mean(dim=1)
