import numpy as np
import pytest
from skimage import color, data

from handful.features.colour import colour_histograms


@pytest.mark.parametrize(
    ("rgb", "lab"),
    [
        ((0, 0, 0), (0, 0, 0)),
        ((255, 255, 255), (100, 0, 0)),
        ((255, 0, 0), (53.2, 80.1, 67.2)),
        ((0, 255, 0), (87.7, -86.2, 83.2)),
        ((0, 0, 255), (32.3, 79.2, -107.9)),
    ],
)
def test_a_primary_fills_the_bins_of_its_published_lab_value(rgb, lab):
    histograms = colour_histograms(np.full((3, 5, 3), rgb, np.uint8)).reshape(3, 32)
    levels = np.rint([lab[0] * 2.55, lab[1] + 128, lab[2] + 128]).astype(int)
    np.testing.assert_array_equal(histograms, np.eye(32)[levels // 8])


def test_every_grey_is_neutral():
    greys = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    assert colour_histograms(greys).reshape(3, 32)[1:, 16].tolist() == [1, 1]


def test_a_photo_agrees_with_scikit_image():
    image = data.astronaut()[::3, ::3]
    levels = np.rint(color.rgb2lab(image) * (2.55, 1, 1) + (0, 128, 128)).reshape(-1, 3).T
    expected = [np.histogram(channel, 32, (0, 256))[0] / channel.size for channel in levels]
    histograms = colour_histograms(image).reshape(3, 32)
    np.testing.assert_allclose(histograms.sum(axis=1), 1, rtol=1e-6)
    # OpenCV's fixed-point Lab can be one level off, which moves a few pixels to the next bin.
    np.testing.assert_allclose(histograms, expected, atol=0.01)
