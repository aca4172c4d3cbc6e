import cv2
import numpy as np
import pytest

from handful.images.resizing import resize


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    ("old", "new"),
    [((375, 500), (256, 341)), ((512, 512), (256, 256)), ((768, 512), (256, 256)), ((1, 900), (1, 8))],
)
def test_shrinking_gives_opencvs_levels_exactly(old, new, bands):
    """Format 1 knows its training images by a hash of these."""
    image = noise(*old, bands)
    assert np.array_equal(
        resize(image, *new), np.atleast_3d(cv2.resize(image, new[::-1], interpolation=cv2.INTER_AREA))
    )


@pytest.mark.parametrize("old", [(28, 28), (1, 1), (300, 100), (3, 500)])
def test_enlarging_is_within_a_level_of_opencvs_cubic(old):
    image = noise(*old, 3)
    shrunk = cv2.resize(image, np.minimum(old, 112)[::-1], interpolation=cv2.INTER_AREA)
    expected = cv2.resize(shrunk, (112, 112), interpolation=cv2.INTER_CUBIC)
    assert np.abs(resize(image, 112, 112).astype(int) - expected).max() <= 1


def test_many_bands_are_resized_each_by_itself():
    image = noise(50, 70, 13)
    assert np.array_equal(resize(image, 9, 80)[..., 7:8], resize(image[..., 7:8], 9, 80))
