"""ImageJ saves the table that it displays an image with as a TIFF's palette, or as "white is zero"."""

from collections.abc import Sequence

import numpy as np

_WHITE_IS_ZERO, _PALETTE = 0, 3
_SMOOTH = 20  # levels from one entry to the next


def display_table(
    description: object, photometric: object, colormap: Sequence[int] | np.ndarray | None, bits: object
) -> np.ndarray | None:
    """From a TIFF's tags, return (values, 1 or 3): how each stored value is shown.

    None where the tags say what the pixels mean: in other programs' files, and in indexed colour.
    """
    if not str(description).startswith("ImageJ=") or bits not in (8, 16):
        return None
    if photometric == _WHITE_IS_ZERO:
        return np.arange(2**bits, dtype=f"u{bits // 8}")[::-1, None]
    if photometric != _PALETTE or colormap is None:
        return None
    table = np.reshape(colormap, (3, -1)).T.astype(int) >> 8
    return table.astype(np.uint8) if np.diff(table, axis=0).std(axis=0).mean() < _SMOOTH else None
