"""The Bernoulli RBM, trained by persistent contrastive divergence (Tieleman, 2008).

Its likelihood cannot be computed, so the losses report the cross-entropy of a mean-field reconstruction.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from handful.autoencoders.models.plain import Plain, sigmoid_derivative
from handful.autoencoders.network import Network, Noise
from handful.autoencoders.spec import EncoderSpec

NEARLY_BINARY = 0.05  # the mean of x (1 - x), which is 0 for bits and at most 0.25


class Boltzmann(Plain):
    # The chains keep up with the model only if it moves slowly.
    learning_rate = 0.004

    def __init__(self, specs: Sequence[EncoderSpec]) -> None:
        super().__init__(specs)
        self.chains: Tensor | None = None
        self.visible = specs[0].visible

    def gradients(self, network: Network, rows: Tensor, noise: Noise) -> list[Tensor]:
        weights = network.narrow(network.weights)

        def hidden_given(visible: Tensor) -> Tensor:
            return network.product(visible, weights.mT).add_(network.hidden_bias).sigmoid_()

        if self.visible == "auto":
            # Coin flips would be far noisier than grey data, and the weights would shrink to ignore them.
            self.visible = "sampled" if sigmoid_derivative(rows).mean() < NEARLY_BINARY else "mean"

        seen = rows - network.input_mean
        seen_codes = hidden_given(seen)
        hidden = sample(seen_codes if self.chains is None else self.chains, noise)
        visible = (
            network.product(hidden.sub_(network.code_mean), weights).add_(network.visible_bias).sigmoid_()
        )
        dreamt = (sample(visible, noise) if self.visible == "sampled" else visible).sub_(network.input_mean)
        self.chains = hidden_given(dreamt)

        gradients = [
            network.outer_sum(
                [(self.chains - network.code_mean, dreamt), (network.code_mean - seen_codes, seen)]
            ),
            (self.chains - seen_codes).sum(dim=1, keepdim=True),
            dreamt.sum(dim=1, keepdim=True) - seen.sum(dim=1, keepdim=True),
        ]
        network.follow_codes(seen_codes)
        return gradients


def sample(probabilities: Tensor, noise: Noise) -> Tensor:
    return torch.gt(
        probabilities, noise.uniform(*probabilities.shape[1:]), out=torch.empty_like(probabilities)
    )
