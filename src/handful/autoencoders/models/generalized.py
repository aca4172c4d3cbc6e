"""The generalized autoencoder (Yang and Sun, 2018): CAE - mu mean_e |J(x) - J(x + e)| / (|f(x)| + delta).

With the paper's sign, a positive mu rewards curvature; a negative one smooths.
"""

import torch
from torch import Tensor

from handful.autoencoders.models.higher_order import Cost, HigherOrder
from handful.autoencoders.network import per_member

DELTA = 1e-3
# Keeps the derivative of a norm finite at zero, which saturated units do reach in float32.
TINY = 1e-12


class Generalized(HigherOrder):
    def cost(self, squared_change: Tensor, codes: Tensor) -> Cost:
        weight = -per_member(self.specs, "mu", codes) / self.specs[0].draws
        change = squared_change.clamp_min(TINY).sqrt_()
        length = torch.linalg.vector_norm(codes, dim=2).unsqueeze(1).clamp_min_(TINY)
        factor = weight / (length + DELTA)
        per_row = factor * change.sum(dim=1, keepdim=True)
        by_length = -per_row / (length + DELTA)
        return Cost(per_row.sum(dim=(1, 2)), factor / (2 * change), codes * (by_length / length).mT)
