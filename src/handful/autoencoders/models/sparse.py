"""The sparse autoencoder: L1 or Student-t, log(1 + h^2), on the codes (Olshausen and Field, 1996)."""

from handful.autoencoders.models.plain import Pass, Penalty, Plain
from handful.autoencoders.network import Network, Noise, per_member


class Sparse(Plain):
    def penalty(self, network: Network, forward: Pass, noise: Noise) -> Penalty:
        codes = forward.codes
        weight = per_member(self.specs, "sparsity", codes)
        if self.specs[0].prior == "l1":
            cost, by_codes = codes, weight
        else:
            spread = codes.square().add_(1)
            cost, by_codes = spread.log(), (2 * weight * codes).div_(spread)
        return Penalty(weight.flatten() * cost.sum(dim=(1, 2)), by_codes * forward.derivatives)
