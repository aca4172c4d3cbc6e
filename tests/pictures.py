"""Made-up pictures that several tests share."""

import cv2
import numpy as np
from PIL import Image


def landscape(seed, side=96):
    """Noise with the spectrum of a photograph."""
    random = np.random.default_rng(seed)
    layers = (cv2.resize(random.normal(size=(n, n, 3)), (side, side)) / n**0.4 for n in (3, 6, 12, 24, 48))
    return Image.fromarray((120 + 50 * sum(layers)).clip(0, 255).astype(np.uint8))
