import colorsys

import cv2
import numpy as np
import pytest
from skimage import data
from skimage.feature import graycomatrix, graycoprops

from handful.features.texture import NAMES, texture_statistics

FLAT = [1, 0, 0, 1, 1]


def named(image):
    return dict(zip(NAMES, texture_statistics(image), strict=True))


def from_scikit_image(image):
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL)
    gaps = abs(np.subtract.outer(np.arange(256), np.arange(256)))
    for channel in range(3):
        for distance in (1, 2, 4, 8, 16):
            for down, right in ((0, 1), (1, 1), (1, 0)):
                length, angle = distance * np.hypot(down, right), np.arctan2(down, right)
                matrix = graycomatrix(hsv[..., channel], [length], [angle], 256, normed=True)
                for name in ("ASM", "entropy", "contrast"):
                    yield graycoprops(matrix, name).item()
                yield (matrix[..., 0, 0] / (1 + gaps)).sum()
                yield graycoprops(matrix, "correlation").item()


def nearly_flat():
    image = np.full((90, 80, 3), 254, np.uint8)
    image[30, 30] = image[31, 31] = (255, 254, 253)
    return image


@pytest.mark.parametrize(
    "image",
    [
        data.astronaut()[::5, ::7],
        np.random.default_rng(0).integers(0, 256, (17, 40, 3), np.uint8),
        nearly_flat(),
    ],
    ids=["photo", "noise", "nearly flat"],
)
def test_agrees_with_scikit_image(image):
    np.testing.assert_allclose(
        texture_statistics(image), list(from_scikit_image(image)), rtol=2e-5, atol=1e-6
    )


def test_large_stripes_have_the_values_worked_out_by_hand():
    image = np.zeros((600, 601, 3), np.uint8)
    image[:, 1::2] = 9
    values = texture_statistics(image).reshape(3, 5, 3, 5)
    np.testing.assert_allclose(values[2, 0, 0], [0.5, np.log(2), 81, 0.1, -1], rtol=1e-6)
    np.testing.assert_allclose(values[2, 1, 0], [0.5, np.log(2), 0, 1, 1], rtol=1e-5)
    assert (values[:2] == FLAT).all()


def test_hsv_has_256_levels_in_each_channel():
    colours = np.array([[(200, 40, 40), (20, 50, 250)]], np.uint8)
    first, second = (np.multiply(colorsys.rgb_to_hsv(*rgb), (256, 255, 255)) for rgb in colours[0] / 255)
    gaps = [named(colours)[f"texture_{channel}_1_right_contrast"] ** 0.5 for channel in "HSV"]
    np.testing.assert_allclose(gaps, abs(first - second), atol=1)


def test_an_offset_that_does_not_fit_reads_as_flat():
    image = np.random.default_rng(0).integers(0, 256, (16, 40, 3), np.uint8)
    longest = texture_statistics(image).reshape(3, 5, 3, 5)[:, 4]
    assert (longest[:, 1:] == FLAT).all()
    assert (longest[:, 0] != FLAT).all()


def test_a_channel_that_is_flat_on_one_side_of_the_pairs_has_correlation_1():
    image = np.full((7, 7, 3), 201, np.uint8)
    image[0, 0] = 3
    assert named(image)["texture_V_1_right_correlation"] == 1
