import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from handful.errors import InputError
from handful.features.edges import deriche_gradient, edge_histograms


def convolved_gradient(grey, alpha):
    """Direct convolution with Deriche's impulse responses, in float64."""
    n, q = np.arange(-300, 301), np.exp(-alpha)
    smoothing = (alpha * abs(n) + 1) * q ** abs(n)
    smoothing /= smoothing.sum()
    derivative = -((1 - q) ** 2 / q) * n * q ** abs(n)

    def convolve(vertical, horizontal):
        half = ndimage.convolve1d(grey.astype(float), vertical, axis=0, mode="nearest")
        return ndimage.convolve1d(half, horizontal, axis=1, mode="nearest")

    return convolve(derivative, smoothing), convolve(smoothing, derivative)


def bands(grey, **parameters):
    return edge_histograms(np.asarray(grey, np.uint8), **parameters).reshape(3, 73)


def step(height=200):
    return np.repeat([[20] * 15 + [20 + height] * 15], 30, axis=0)


@pytest.mark.parametrize("alpha", [0.1, 0.5, 1.0, 3.0])
@pytest.mark.parametrize("shape", [(37, 52), (1, 9), (9, 1), (2, 2)])
def test_the_recursion_equals_direct_convolution(alpha, shape):
    grey = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    np.testing.assert_allclose(deriche_gradient(grey, alpha), convolved_gradient(grey, alpha), atol=2e-4)


@pytest.mark.parametrize(("alpha", "threshold", "limits"), [(1, 16, (1 / 3, 2 / 3)), (0.5, 5, (0.1, 0.8))])
def test_a_photo_agrees_with_a_plain_pixel_loop(alpha, threshold, limits):
    grey = data.camera()[::9, ::7]
    down, right = convolved_gradient(grey, alpha)
    magnitude, angle = np.pad(np.hypot(down, right), 1), np.degrees(np.arctan2(down, right))
    starts = np.rint(np.array([0, *limits, 1]) * len(grey))
    counts = np.zeros((3, 73))
    for row, column in np.ndindex(grey.shape):
        nearest = np.radians(45 * round(angle[row, column] / 45))
        dy, dx = round(np.sin(nearest)), round(np.cos(nearest))
        behind, here, ahead = (magnitude[row + 1 + k * dy, column + 1 + k * dx] for k in (-1, 0, 1))
        is_edge = here > max(threshold, behind) + 1e-3 and here >= ahead - 1e-3
        direction = int((angle[row, column] + 0.005) % 360 // 5)
        counts[np.searchsorted(starts, row, "right") - 1, direction if is_edge else 72] += 1
    edges = counts[:, :72].sum(axis=1, keepdims=True)
    expected = np.hstack([counts[:, :72] / edges, counts[:, 72:] / (edges + counts[:, 72:])])
    np.testing.assert_allclose(
        bands(grey, alpha=alpha, threshold=threshold, band_limits=limits), expected, atol=1e-6
    )


@pytest.mark.parametrize("alpha", [0.3, 1.0, 4.0])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_a_step_is_one_pixel_wide_and_points_to_the_light(alpha, quarter_turns):
    result = bands(np.rot90(step(), -quarter_turns), alpha=alpha)
    assert result[1, 18 * quarter_turns] == 1
    assert (1 - result[:, 72]).sum() * 300 == pytest.approx(30, abs=1e-3)


@pytest.mark.parametrize("alpha", [0.3, 1.0, 4.0])
def test_the_threshold_is_a_step_height(alpha):
    assert bands(step(21), alpha=alpha, threshold=20)[:, 0].tolist() == [1, 1, 1]
    assert not bands(step(20), alpha=alpha, threshold=20)[:, :72].any()


def test_a_diagonal_step_falls_in_the_45_degree_bin():
    rows, columns = np.indices((150, 150))
    assert bands(200 * (rows + columns > 150))[1, 9] == 1


@pytest.mark.parametrize("level", [0, 137, 255])
def test_the_border_is_not_an_edge(level):
    assert bands(np.full((20, 31), level), threshold=0).tolist() == [[0] * 72 + [1]] * 3


@pytest.mark.parametrize(
    ("name", "value"),
    [("alpha", 0), ("alpha", np.nan), ("threshold", -1), ("band_limits", (0.7, 0.3)), ("band_limits", 0.5)],
)
def test_a_meaningless_parameter_is_named(name, value):
    with pytest.raises(InputError, match=name):
        bands(step(), **{name: value})
