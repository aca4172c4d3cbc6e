"""Draws a heat map over its image."""

import cv2
import numpy as np

_GLOW = np.array([255, 150, 0], np.float32)
_STRIP_ROWS = 256


def overlay(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """RGB `image` with a glow from the (rows, columns) `heat`, which leaves what lies under it visible."""
    shown = np.empty_like(image)
    for start in range(0, len(image), _STRIP_ROWS):  # to keep the float copies small
        strip = slice(start, start + _STRIP_ROWS)
        # In grey, so that no colour of the image's own is taken for heat.
        grey = cv2.cvtColor(image[strip], cv2.COLOR_RGB2GRAY)[..., None].astype(np.float32)
        glow = 0.7 * heat[strip, :, None]
        shown[strip] = 0.85 * grey * (1 - glow) + glow * _GLOW * (0.75 + grey / 1020)
    return shown
