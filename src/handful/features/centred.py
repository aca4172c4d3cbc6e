"""Pixels of one object on an even background, freed of the object's position and the sensor's gain."""

import cv2
import numpy as np

from handful.features.pixels import smooth_pixels

BACKGROUND_LEVEL = 0.25
LEAST_CONTRAST = 0.3


def centred_pixels(image: np.ndarray, size: int) -> np.ndarray:
    """`smooth_pixels` with the background at a fixed level and the object in the middle.

    The object is whatever differs from the median by more than 30%, so in a radar chip it includes the
    shadow. Position and gain change between collections, and often differ by class within one.
    """
    rows, columns, _ = image.shape
    grey = image.mean(axis=2, dtype=np.float32)
    blurred = cv2.GaussianBlur(grey, (0, 0), max(rows, columns) / 32)
    background = np.median(blurred)
    moments = cv2.moments(np.maximum(np.abs(blurred - background) - LEAST_CONTRAST * background, 0))

    shift = np.eye(2, 3)
    if moments["m00"] > 0:
        shift[0, 2] = (columns - 1) / 2 - moments["m10"] / moments["m00"]
        shift[1, 2] = (rows - 1) / 2 - moments["m01"] / moments["m00"]
    bands = [
        cv2.warpAffine(band, shift, (columns, rows), borderMode=cv2.BORDER_REFLECT)
        for band in np.ascontiguousarray(image.transpose(2, 0, 1))
    ]
    # On a black background the median says nothing about the gain.
    level = max(float(np.median(grey)), float(grey.mean()) / 2, 1) / 255
    gain = np.float32(BACKGROUND_LEVEL / level)
    return np.asarray(np.minimum(smooth_pixels(np.dstack(bands), size) * gain, 1))
