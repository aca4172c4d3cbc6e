import cv2
import numpy as np
import pytest

from handful.features.detail.focus import _lab
from handful.features.filters import blurred, principal_axes, warped

PLANE = np.random.default_rng(0).random((20, 31), np.float32)
BORDERS = {"reflect": cv2.BORDER_REFLECT_101, "repeat": cv2.BORDER_REPLICATE, "zero": cv2.BORDER_CONSTANT}


@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("sigma", [0.7, 1.75, 4])
def test_a_blur_is_opencvs(sigma, border):
    expected = cv2.GaussianBlur(PLANE, (0, 0), sigma, borderType=BORDERS[border])
    np.testing.assert_allclose(blurred(PLANE, sigma, border), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("border", "mode"), [("border", cv2.BORDER_REPLICATE), ("reflection", cv2.BORDER_REFLECT)]
)
def test_a_warp_is_opencvs(border, mode):
    affine = np.array([[0.75, -0.5, 3.25], [0.25, 1.125, -4]])  # in steps that OpenCV 4 holds exactly
    expected = cv2.warpAffine(
        PLANE, affine, (31, 20), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=mode
    )
    np.testing.assert_allclose(warped(PLANE[None], affine[None], border)[0, 0], expected, atol=1e-4)


@pytest.mark.parametrize("matrix", [[[3, 1], [1, 2]], [[1, -2], [-2, 9]], [[5, 0], [0, 1]], [[2, 0], [0, 2]]])
def test_principal_axes_are_lapacks_but_for_their_signs(matrix):
    (variances, axes), expected = principal_axes(np.array(matrix, float)), np.linalg.eigh(matrix)
    np.testing.assert_allclose(variances, expected[0])
    np.testing.assert_allclose(np.abs(axes.T @ expected[1]), np.eye(2), atol=1e-5)


def test_differences_of_colour_are_those_of_opencvs_lab():
    colours = np.random.default_rng(0).integers(0, 256, (200, 3), np.uint8)
    gaps = _lab(colours) - cv2.cvtColor(colours[None], cv2.COLOR_RGB2LAB)[0]
    assert np.abs(gaps - gaps.mean(axis=0)).max() < 2
