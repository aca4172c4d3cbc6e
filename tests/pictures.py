"""Made-up pictures that several tests share."""

import cv2
import numpy as np
from PIL import Image
from skimage import data


def landscape(seed, side=96):
    """Noise with the spectrum of a photograph."""
    random = np.random.default_rng(seed)
    layers = (cv2.resize(random.normal(size=(n, n, 3)), (side, side)) / n**0.4 for n in (3, 6, 12, 24, 48))
    return Image.fromarray((120 + 50 * sum(layers)).clip(0, 255).astype(np.uint8))


def plate(seed, flaw=None, shape=(300, 380)):
    """Brushed metal, and the (row, column) of its flaw: a hairline "scratch" or a small "pit"."""
    random = np.random.default_rng(seed)
    grain = cv2.GaussianBlur(random.normal(size=shape), (0, 0), sigmaX=6, sigmaY=0.8)
    image = (random.uniform(120, 150) + 45 * grain).clip(0, 255).astype(np.uint8)
    row, column = (int(random.integers(40, length - 40)) for length in shape)
    if flaw == "scratch":
        cv2.line(image, (column - 5, row - 12), (column + 5, row + 12), 50, 1, cv2.LINE_AA)
    elif flaw == "pit":
        cv2.circle(image, (column, row), 4, 230, -1, cv2.LINE_AA)
    return image, (row, column)


def write_photos(folder):
    """Three of scikit-image's sample photos, each under the name of what it shows."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, photo in (("cat", data.chelsea), ("coffee", data.coffee), ("rocket", data.rocket)):
        Image.fromarray(photo()).resize((256, 192)).save(folder / f"{name}-0.png")
    return sorted(folder.iterdir())
