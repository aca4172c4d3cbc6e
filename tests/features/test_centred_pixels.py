import numpy as np
import pytest

from handful.features.registry import VIEWS

view = VIEWS["centred-pixels"]


def chip(row, column, gain):
    image = np.full((64, 64, 1), 60.0)
    image[row : row + 8, column : column + 16] = 180
    image[row - 10 : row, column : column + 16] = 10
    return (image * gain).astype(np.uint8)


def test_position_and_gain_do_not_matter():
    one, other = view(chip(30, 24, 1), 24), view(chip(35, 20, 1.3), 24)
    assert np.ptp(one) > 0.5
    np.testing.assert_allclose(one, other, atol=0.02)


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("shape", [(1, 1, 1), (20, 33, 3), (9, 9, 7)])
def test_a_flat_image_of_any_shape_stays_flat(shape, level):
    values = view(np.full(shape, level, np.uint8), 8)
    assert values.dtype == np.float32
    np.testing.assert_allclose(values, np.full(64 * shape[2], 0.25 * level / 255), atol=1e-6)
