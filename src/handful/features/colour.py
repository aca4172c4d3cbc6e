"""The colour part of the scene descriptor: histograms in CIE Lab."""

import cv2
import numpy as np
from numpy.typing import NDArray

BINS = 32
NAMES = tuple(f"colour_{channel}_{index}" for channel in "Lab" for index in range(BINS))


def colour_histograms(image: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return the 32-bin histograms of L, a and b, each summing to 1, for an (H, W, 3) sRGB image.

    L spans [0, 100]; a and b span [-128, 128). All three are first rounded to 256 levels.
    """
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
    counts = [cv2.calcHist([lab], [channel], None, [BINS], [0, 256]) for channel in range(3)]
    shares: NDArray[np.float32] = np.concatenate(counts, axis=None) / np.float32(lab.size // 3)
    return shares
