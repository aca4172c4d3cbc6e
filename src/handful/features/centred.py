"""Pixels of one object on an even background, freed of the object's position and the sensor's gain."""

import numpy as np

from handful.features.filters import blurred, warped
from handful.features.pixels import smooth_pixels
from handful.graphs import Array, arange

BACKGROUND_LEVEL = 0.25
LEAST_CONTRAST = 0.3


def centred_pixels(image: Array, size: int) -> Array:
    """`smooth_pixels` with the background at a fixed level and the object in the middle.

    The object is whatever differs from the median by more than 30%, so in a radar chip it includes the
    shadow. Position and gain change between collections, and often differ by class within one.
    """
    grey = image.mean(axis=2, dtype=np.float32)
    smooth = blurred(grey, np.maximum(*grey.shape) / 32)
    background = np.median(smooth)
    mass = np.maximum(np.abs(smooth - background) - LEAST_CONTRAST * background, 0).astype(np.float64)
    shift = np.stack([_off_centre(mass.sum(axis=axis)) for axis in (0, 1)])
    affine = np.concatenate([np.eye(2), shift[:, None]], axis=1)
    planes = warped(image.transpose(2, 0, 1).astype(np.float32), affine[None], "reflection")[:, 0]
    # On a black background the median says nothing about the gain.
    level = np.maximum(np.maximum(np.median(grey), grey.mean() / 2), 1) / 255
    centred = np.rint(planes).astype(np.uint8).transpose(1, 2, 0)
    return np.minimum(smooth_pixels(centred, size) * (BACKGROUND_LEVEL / level), 1)


def _off_centre(masses: Array) -> Array:
    """How far their centre lies past the middle; 0 if there are none."""
    length = masses.shape[0]
    return (masses * (arange(length) - (length - 1) / 2)).sum() / (masses.sum() + 1e-30)
