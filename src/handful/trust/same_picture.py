"""Decides whether two images are copies of one picture, from their fine detail and their colours.

Distinct images often share an outline: two ones, two aspects of a tank, two tiles of sea. What they do not
share is detail. So every spatial frequency gets an equal vote (phase correlation; Kuglin and Hines, 1975),
and so does every place.
"""

import cv2
import numpy as np

SIDE = 64  # of a sketch
SAME_SPECTRUM = 0.9
SAME_GRAIN = 0.75
FAINTEST_DETAIL = 0.3  # grey levels
BUSY_SHARE = 0.5
LARGEST_MOVE = 0.16  # of any corner, as a share of the side
LARGEST_BRIGHTENING = 45  # grey levels
LARGEST_GAIN = 1.4

_WINDOW = np.outer(*[np.hanning(SIDE) ** 0.5] * 2).astype(np.float32)
_CYCLES = np.hypot(*np.meshgrid(np.fft.fftfreq(SIDE, 1 / SIDE), np.fft.fftfreq(SIDE, 1 / SIDE)))
_BAND = np.flatnonzero((_CYCLES > 3) & (_CYCLES <= 14))  # what survives a reduction to 28 pixels
_NOISE = 0.5 * np.linalg.norm(_WINDOW)  # the amplitude, at any frequency, of half a grey level of noise
_CORNERS = np.array([[0, 0, SIDE, SIDE], [0, SIDE, 0, SIDE], [1, 1, 1, 1]], np.float32)
_ITERATIONS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 1e-3)

Pair = tuple[np.ndarray, np.ndarray]


def is_busy(sketch: np.ndarray) -> bool:
    """Whether the image is more than an outline on a flat or smoothly shaded background."""
    flat = cv2.morphologyEx(sketch, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    detailed = _detail(sketch.astype(np.float32))[1] > FAINTEST_DETAIL
    return bool(np.mean(detailed & ~flat) > BUSY_SHARE)


def same_colours(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare two (rows, columns, bands) tints, allowing for slightly more or less light."""
    first, second = first.astype(np.float32), second.astype(np.float32)
    if abs(first.mean() - second.mean()) > LARGEST_BRIGHTENING:
        return False
    hues = [tint - tint.mean(axis=2, keepdims=True) for tint in (first, second)]
    strength = max(np.linalg.norm(hue) for hue in hues)
    return bool(np.linalg.norm(hues[0] - hues[1]) <= 0.6 * strength + np.sqrt(first.size))


def same_detail(first: np.ndarray, second: np.ndarray, busy: bool, others: np.ndarray) -> bool:
    """Compare two sketches. Only `busy` ones may be aligned first: any two discs can be made to coincide.

    If most of the `others` can be aligned too, they are shots of one kind of part, and the two must agree in
    what is left without it. If many of them even agree, agreement proves nothing.
    """
    first, second = _centred(first), _centred(second)
    low, high = sorted(float(np.linalg.norm(grey)) for grey in (first, second))
    if high > LARGEST_GAIN * low:
        return False
    if not _agree(first, second):
        aligned = _aligned(first, second, any_frame=True) if busy else None
        if aligned is None or not _agree(*aligned):
            return False
        first, second = aligned

    most = max(3, 2 * len(others) / 3)
    alike = [
        pair[1] for other in others if busy and (pair := _aligned(first, _centred(other), any_frame=False))
    ]
    if len(alike) < most:
        return True
    shared = np.median(alike, axis=0)
    return sum(_agree(first, other) for other in alike) < most / 2 and _agree(first - shared, second - shared)


def _centred(sketch: np.ndarray) -> np.ndarray:
    return np.asarray(sketch - np.float32(sketch.mean()))


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    return (
        _cosine(_spectrum(first), _spectrum(second)) >= SAME_SPECTRUM
        and _cosine(_grain(first), _grain(second)) >= SAME_GRAIN
    )


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.vdot(first, second).real / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))


def _spectrum(grey: np.ndarray) -> np.ndarray:
    """The middle frequencies, each brought to about unit size."""
    band = cv2.dft(grey * _WINDOW, flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64).ravel()[_BAND]
    return np.asarray(band / (np.abs(band) + _NOISE))


def _grain(grey: np.ndarray) -> np.ndarray:
    """The detail, brought to about unit size everywhere, so that a background's noise counts too."""
    detail, size = _detail(grey)
    return np.asarray(detail / (size + FAINTEST_DETAIL))


def _detail(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    detail = cv2.GaussianBlur(grey, (5, 5), 0.8) - cv2.GaussianBlur(grey, (7, 7), 1.6)
    return detail, cv2.blur(np.abs(detail), (5, 5))


def _aligned(first: np.ndarray, second: np.ndarray, any_frame: bool) -> Pair | None:
    """Undo a slight crop, from coarse to fine. OpenCV pads with zeros, so both must have a mean of zero."""
    warp: np.ndarray = np.eye(2, 3, dtype=np.float32)
    for side in (SIDE // 4, SIDE // 2):
        one, other = (
            cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA) for grey in (first, second)
        )
        whole = np.ones(one.shape, np.uint8)
        try:
            match, warp = cv2.findTransformECC(one, other, warp, cv2.MOTION_AFFINE, _ITERATIONS, whole, 3)
        except cv2.error:  # how OpenCV says that no alignment was found
            return None
        warp[:, 2] = 2 * warp[:, 2] + 0.5 - 0.5 * warp[:, :2].sum(axis=1)  # for pixels half as wide
        if match < SAME_SPECTRUM:
            return None
    if not np.abs(warp @ _CORNERS - _CORNERS[:2]).max() <= LARGEST_MOVE * SIDE:
        return None
    if any_frame and np.linalg.det(warp[:, :2]) > 1:  # compare in the closer frame, which both images fill
        first, second, warp = second, first, cv2.invertAffineTransform(warp)
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return first, cv2.warpAffine(second, warp, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
