"""The scene descriptor of Potapov, Batishcheva and Peterson: colour, edges and texture in one vector."""

import cv2
import numpy as np
from numpy.typing import NDArray

from handful.errors import InputError
from handful.features import colour, edges, texture


def scene_descriptor(
    image: NDArray[np.uint8],
    *,
    reduced: bool = False,
    alpha: float = edges.ALPHA,
    threshold: float = edges.THRESHOLD,
    band_limits: tuple[float, float] = edges.BAND_LIMITS,
) -> NDArray[np.float32]:
    """Describe an image by 96 colour, 219 edge and 225 texture values.

    Parameters
    ----------
    image : uint8 array of shape (H, W, 3) or (H, W, 1)
        RGB or grey, of any size.
    reduced : bool
        Leave out the texture values.
    alpha : float
        Sharpness of the Deriche filter; a smaller value smooths more.
    threshold : float
        The height, in grey levels, that a step must exceed to be an edge.
    band_limits : (float, float)
        Where the top and middle bands end, as fractions of the height.

    Returns
    -------
    float32 array of shape (540,), or (315,) if `reduced`, in the order of `scene_feature_names`.

    Examples
    --------
    >>> scene_descriptor(np.zeros((40, 60, 3), np.uint8), reduced=True).shape
    (315,)
    """
    if image.dtype != np.uint8 or image.shape[2:] not in ((1,), (3,)) or image.size == 0:
        raise InputError(
            "The scene descriptor takes a non-empty uint8 array of shape (H, W, 3) or (H, W, 1), "
            f"not {image.dtype} of shape {image.shape}."
        )
    rgb = image if image.shape[2] == 3 else np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2RGB), np.uint8)
    grey = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
    parts = [
        colour.colour_histograms(rgb),
        edges.edge_histograms(grey, alpha=alpha, threshold=threshold, band_limits=band_limits),
    ]
    if not reduced:
        parts.append(texture.texture_statistics(rgb))
    return np.concatenate(parts)


def scene_feature_names(*, reduced: bool = False) -> tuple[str, ...]:
    """Name each value of `scene_descriptor`."""
    return colour.NAMES + edges.NAMES + (() if reduced else texture.NAMES)
