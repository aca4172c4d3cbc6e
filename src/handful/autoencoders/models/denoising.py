"""The denoising autoencoder (Vincent et al., 2008): the input is corrupted and the target is clean."""

from torch import Tensor

from handful.autoencoders.models.plain import Plain
from handful.autoencoders.network import Noise


class Denoising(Plain):
    def corrupt(self, rows: Tensor, noise: Noise) -> Tensor:
        spec = self.specs[0]
        if spec.corruption == "gaussian":
            return rows.add(noise.normal(*rows.shape[1:]), alpha=spec.noise)
        # Surviving inputs are scaled up, or clean rows would later drive the units harder than in training.
        return rows * noise.mask(spec.noise, *rows.shape[1:])
