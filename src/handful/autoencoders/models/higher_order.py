"""CAE+H (Rifai et al., 2011): also penalises how much the Jacobian changes under noise e.

The squared change is sum_j (a_j(x) - a_j(x + e))^2 |w_j|^2. Since W (x + e) = W x + W e, a batch shares its
draws of e, and the only further matrix product has one row per draw.
"""

from typing import NamedTuple

from torch import Tensor

from handful.autoencoders.models.contractive import Contractive, squared_norms
from handful.autoencoders.models.plain import Pass, Penalty, sigmoid_derivative, sigmoid_second_derivative
from handful.autoencoders.network import Network, Noise, per_member


class Cost(NamedTuple):
    """A function of the squared changes, which are (members, draws, rows), and its partial derivatives."""

    value: Tensor
    by_change: Tensor
    by_codes: Tensor | None = None


class HigherOrder(Contractive):
    def cost(self, squared_change: Tensor, codes: Tensor) -> Cost:
        weight = per_member(self.specs, "gamma", codes) / self.specs[0].draws
        return Cost((weight * squared_change).sum(dim=(1, 2)), weight.expand_as(squared_change))

    def penalty(self, network: Network, forward: Pass, noise: Noise) -> Penalty:
        spec = self.specs[0]
        norms = squared_norms(network)
        first_order = self.contraction(forward, norms)
        assert first_order.by_norms is not None

        draws = spec.sigma * noise.normal(1, spec.draws, forward.inputs.shape[2])
        shifts = network.product(draws, forward.weights.mT)
        # From here on the large tensors are (members, draws, rows, hidden).
        moved_codes = (forward.drive.unsqueeze(1) + shifts.unsqueeze(2)).sigmoid_()
        moved_derivatives = sigmoid_derivative(moved_codes)
        gaps = moved_derivatives - forward.derivatives.unsqueeze(1)
        squared_gaps = gaps.square().flatten(1, 2)
        cost = self.cost((norms @ squared_gaps.mT).view(gaps.shape[:3]), forward.codes)
        by_norms = cost.by_change.reshape(len(norms), 1, -1) @ squared_gaps

        # The factor 2 |w_j|^2 that these two lack is applied once they have been summed.
        by_gaps = gaps.mul_(cost.by_change.unsqueeze(3))
        by_moved = moved_derivatives.addcmul_(moved_derivatives, moved_codes, value=-2).mul_(by_gaps)
        by_drive = by_moved.sum(dim=1).addcmul_(
            by_gaps.sum(dim=1), sigmoid_second_derivative(forward.codes, forward.derivatives), value=-1
        )
        by_drive = first_order.by_drive.addcmul_(by_drive, norms, value=2)
        if cost.by_codes is not None:
            by_drive.addcmul_(cost.by_codes, forward.derivatives)
        by_shifts = 2 * norms * by_moved.sum(dim=2)
        return Penalty(
            first_order.value + cost.value, by_drive, first_order.by_norms + by_norms, (by_shifts, draws)
        )
