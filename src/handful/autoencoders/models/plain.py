"""The plain autoencoder, whose forward and backward passes all the others share.

Gradients are written out rather than left to autograd, so that every contribution to the gradient of the
weights goes through one matrix product. The tests hold them against autograd on the explicit Jacobian.
"""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from handful.autoencoders.network import Losses, Network, Noise, cross_entropy
from handful.autoencoders.spec import EncoderSpec


class Pass(NamedTuple):
    """One forward pass. `derivatives` is h (1 - h): that of the codes by their `drive`, W x + b."""

    weights: Tensor
    decoder: Tensor
    inputs: Tensor
    drive: Tensor
    codes: Tensor
    derivatives: Tensor
    centred_codes: Tensor
    logits: Tensor


class Penalty(NamedTuple):
    """A penalty summed over rows, one value per member, with its partial derivatives.

    `by_norms` is by each squared row norm of W. `by_shifts` pairs the derivative by W e with the draws e.
    """

    value: Tensor
    by_drive: Tensor
    by_norms: Tensor | None = None
    by_shifts: tuple[Tensor, Tensor] | None = None


class Plain:
    """Reconstructs its input under cross-entropy. Subclasses corrupt the input or add a penalty."""

    learning_rate = 0.02

    def __init__(self, specs: Sequence[EncoderSpec]) -> None:
        self.specs = specs

    def corrupt(self, rows: Tensor, noise: Noise) -> Tensor:
        return rows

    def penalty(self, network: Network, forward: Pass, noise: Noise) -> Penalty | None:
        return None

    def forward(self, network: Network, rows: Tensor, noise: Noise) -> Pass:
        weights = network.narrow(network.weights)
        decoder = weights if network.decoder is None else network.narrow(network.decoder)
        inputs = network.narrow(self.corrupt(rows, noise) - network.input_mean)
        drive = network.product(inputs, weights.mT).add_(network.hidden_bias)
        codes = drive.sigmoid()
        centred_codes = network.narrow(codes - network.code_mean)
        logits = network.product(centred_codes, decoder).add_(network.visible_bias)
        return Pass(weights, decoder, inputs, drive, codes, sigmoid_derivative(codes), centred_codes, logits)

    def losses(self, network: Network, rows: Tensor, noise: Noise) -> Losses:
        forward = self.forward(network, rows, noise)
        reconstruction = cross_entropy(forward.logits, rows)
        penalty = self.penalty(network, forward, noise)
        added = 0 if penalty is None else penalty.value / rows.shape[1]
        return Losses(reconstruction + added, reconstruction)

    def gradients(self, network: Network, rows: Tensor, noise: Noise) -> list[Tensor]:
        forward = self.forward(network, rows, noise)
        residuals = forward.logits.sigmoid_().sub_(rows)
        by_logits = network.narrow(residuals)
        by_drive = network.product(by_logits, forward.decoder.mT).mul_(forward.derivatives)

        penalty = self.penalty(network, forward, noise)
        if penalty is not None:
            by_drive += penalty.by_drive
        encoding = [(by_drive, forward.inputs)]
        decoding = [(forward.centred_codes, by_logits)]
        if penalty is not None and penalty.by_shifts is not None:
            encoding.append(penalty.by_shifts)
        by_weights = network.outer_sum(encoding + decoding if network.decoder is None else encoding)
        if penalty is not None and penalty.by_norms is not None:
            by_weights.addcmul_(network.weights, penalty.by_norms.mT, value=2)

        network.follow_codes(forward.codes)
        gradients = [by_weights, by_drive.sum(dim=1, keepdim=True), residuals.sum(dim=1, keepdim=True)]
        return gradients if network.decoder is None else [*gradients, network.outer_sum(decoding)]


def sigmoid_derivative(codes: Tensor) -> Tensor:
    return codes.addcmul(codes, codes, value=-1)


def sigmoid_second_derivative(codes: Tensor, derivatives: Tensor) -> Tensor:
    """a (1 - 2 h), where a is the first derivative."""
    return derivatives.addcmul(derivatives, codes, value=-2)
