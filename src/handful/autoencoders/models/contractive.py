"""The contractive autoencoder (Rifai et al., 2011): penalises the squared Frobenius norm of the Jacobian.

Row j of the Jacobian is a_j w_j, so that norm is sum_j a_j^2 |w_j|^2 and the Jacobian is never built.
"""

import torch
from torch import Tensor

from handful.autoencoders.models.plain import Pass, Penalty, Plain, sigmoid_second_derivative
from handful.autoencoders.network import Network, Noise, per_member


class Contractive(Plain):
    def penalty(self, network: Network, forward: Pass, noise: Noise) -> Penalty:
        return self.contraction(forward, squared_norms(network))

    def contraction(self, forward: Pass, norms: Tensor) -> Penalty:
        weight = per_member(self.specs, "contraction", norms)
        by_norms = weight * forward.derivatives.square().sum(dim=1, keepdim=True)
        by_drive = (
            sigmoid_second_derivative(forward.codes, forward.derivatives)
            .mul_(forward.derivatives)
            .mul_(2 * weight * norms)
        )
        return Penalty((by_norms * norms).sum(dim=(1, 2)), by_drive, by_norms)


def squared_norms(network: Network) -> Tensor:
    """|w_j|^2, as (members, 1, hidden)."""
    norms: Tensor = torch.linalg.vector_norm(network.weights, dim=2)
    return norms.square_().unsqueeze(1)
