import cv2
import numpy as np
import pytest

from handful.features.registry import VIEWS, ImageView
from handful.features.shape import orientation_grid


def stroke(start, end):
    return cv2.line(np.zeros((64, 64), np.uint8), start, end, 255, 5)


def distance(view, first, second):
    rows = VIEWS[view](np.stack([first, second]))[:, 0].astype(float)
    return np.linalg.norm(rows[0] - rows[1])


@pytest.mark.parametrize("direction", range(12))
def test_a_ramp_fills_its_own_direction(direction):
    rows, columns = np.mgrid[:64, :64] / 128
    angle = direction * np.pi / 6
    ramp = (np.cos(angle) * columns + np.sin(angle) * rows).astype(np.float32)
    assert orientation_grid(ramp[None])[0, 4, 4].argmax() == direction


def test_the_grid_ignores_brightness_and_contrast():
    image = np.random.default_rng(0).random((1, 64, 64), np.float32)
    np.testing.assert_allclose(orientation_grid(image / 2 + 0.3), orientation_grid(image), atol=0.01)


def test_the_upright_view_takes_out_slant_and_position():
    straight, slanted = stroke((32, 12), (32, 52)), stroke((36, 10), (18, 50))
    assert distance("upright shape", straight, slanted) < 0.5 * distance(
        "upright shape", straight, straight.T
    )


def test_the_aligned_view_takes_out_any_turn():
    pin = cv2.circle(stroke((32, 12), (32, 52)), (32, 14), 8, 255, -1)
    ring = cv2.circle(np.zeros((64, 64), np.uint8), (32, 32), 20, 255, 4)
    assert distance("aligned shape", pin, np.rot90(pin)) < 0.2 * distance("aligned shape", pin, ring)


@pytest.mark.parametrize("name", [name for name, view in VIEWS.items() if isinstance(view, ImageView)])
@pytest.mark.parametrize("bands", [1, 2, 3, 13])
def test_a_view_is_finite_and_of_one_length_for_awkward_images(name, bands):
    random = np.random.default_rng(0)
    images = [random.integers(0, 256, (*shape, bands), np.uint8) for shape in ((1, 1), (20, 2000))]
    images.append(np.full((30, 30, bands), 77, np.uint8))
    assert np.isfinite(np.stack([VIEWS[name](image) for image in images])).all()


def test_pixels_cover_the_whole_image():
    image = np.zeros((10, 400, 1), np.uint8)
    image[:, :100] = 255
    np.testing.assert_allclose(VIEWS["pixels"](image, 4).reshape(4, 4), [[1, 0, 0, 0]] * 4)
