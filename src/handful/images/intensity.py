"""One mapping from stored values to 8 bits, learned from the training set and used for every image.

Stretching each image by itself would erase real differences in brightness, so none is.
"""

from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from handful.errors import InputError, UnreadableImageError
from handful.images.picture import Picture
from handful.images.scales import (
    FAINTEST_FRACTIONS,
    FULL_SCALES,
    OVERSHOOT,
    eight_bit_original,
    foreign_scale,
    guess_full_scale,
    is_whole,
    sample,
)

_TAIL = 0.001  # the share of an image's pixels, at each end, that may be hot or dead
_HEADROOM = 0.1  # new images may be a little brighter or darker than any in training
_DARK = 1 / 8  # a typical pixel below this share of the range calls for compression


class Intensity(msgspec.Struct, frozen=True):
    """How stored values become 8-bit: 255 * ((value - black) / (white - black)) ** exponent."""

    bands: int  # 1 if all training images were grey, 3 for colour or a mix, else their band count
    radar: bool = False
    black: tuple[float, ...] = ()  # one value, or one for each band; none if all images were 8-bit
    white: tuple[float, ...] = ()
    exponent: float = 1.0
    standard: bool = True  # the scale is a standard one, so images on any other standard scale convert
    takes_8_bit: bool = True
    dimmest: float = 0.0  # the peak of the darkest training image, as a share of white
    stretched: bool = False  # most training images peak near white, so each may have been stretched

    def apply(self, picture: Picture) -> np.ndarray:
        """Return uint8 (rows, columns, bands), with one band for a grey picture and three for colour."""
        pixels = _filled(picture.pixels)
        self._check_bands(pixels.shape[2])
        if picture.radar and self.standard:
            raise UnreadableImageError(
                "it holds raw radar magnitudes, but the training images were stretched for display; "
                "give it in that form, or train on raw files"
            )
        original = None if picture.radar else _eight_bit(pixels, beyond_doubt=bool(self.white))
        if original is not None:
            if not self.takes_8_bit:
                raise self._stretched()
            return _grey_if_so(original)
        pixels = _grey_if_so(pixels)
        if self.standard:
            return _to_8_bit(pixels, np.zeros(1), np.array([self._full_scale(pixels)]), 1.0)
        if self.radar and not picture.radar and pixels.max() in (1, 255):
            raise self._stretched()
        self._check_scale(pixels)
        return _to_8_bit(pixels, np.array(self.black), np.array(self.white), self.exponent)

    def describe(self) -> str:
        kinds = {1: "Grey", 3: "Colour"} if len(self.white) <= 1 else {}
        kind = kinds.get(self.bands, f"{self.bands}-band")
        if not self.white:
            return f"{kind} images with 8-bit values, used as they are."
        return (
            f"{kind} {'radar magnitudes' if self.radar else 'images'}; values from {min(self.black):.5g} to "
            f"{max(self.white):.5g} are mapped to black and white "
            f"{'linearly' if self.exponent == 1 else 'by their square root'}"
            f"{', each band on its own range' if len(self.white) > 1 else ''}."
        )

    def _check_bands(self, count: int) -> None:
        if _family(count) != _family(self.bands):
            raise UnreadableImageError(
                f"it has {count} band{'s' * (count > 1)}, but the training images have {self.bands}; "
                "give an image with the same bands, or choose common ones with --bands when training"
            )

    def _stretched(self) -> UnreadableImageError:
        return UnreadableImageError(
            "it is 8-bit or stretched for display, but the training images were "
            f"{'raw radar magnitudes' if self.radar else 'raw values'} from {min(self.black):.4g} to "
            f"{max(self.white):.4g}; give the raw file, or train on images like this one"
        )

    def _full_scale(self, pixels: np.ndarray) -> float:
        """Return the training images' white if the picture is on their scale, or else its own."""
        if self.white and _fits(pixels, self.white[0]):
            white, peak = self.white[0], pixels.max()
            fractions = white == 255 and not is_whole(pixels)
            if peak >= (FAINTEST_FRACTIONS if fractions else white / 250):
                return white
            # So faint a picture is on a smaller scale, unless training had such dark frames too.
            if peak >= white * self.dimmest / 4 and (white <= 255 or pixels.dtype.kind != "f"):
                if fractions and 0.25 < peak <= 1:  # or is it a 0 to 1 image in a mixed set?
                    raise foreign_scale(pixels)
                return white
        return guess_full_scale(pixels, self.dimmest, self.stretched)

    def _check_scale(self, pixels: np.ndarray) -> None:
        """Refuse values in other units, which would come out all black or all white."""
        black, white = min(self.black), max(self.white)
        low, peak, margin = float(pixels.min()), float(pixels.max()), 4 * (white - black)
        too_dark = peak < black - margin or (black >= 0 and peak < self.dimmest * white / 30)
        if low < peak and (too_dark or np.median(sample(pixels)) > white + margin):
            raise foreign_scale(pixels)


def learn_intensity(pictures: Sequence[Picture]) -> Intensity:
    """Learn the mapping from a sample of the training pictures.

    Where they disagree on the band count, or raw radar is mixed with 8-bit images, the majority
    decides, and `apply` refuses the others.
    """
    if not pictures:
        raise InputError("None of the images could be read.")
    family = Counter(_family(picture.pixels.shape[2]) for picture in pictures).most_common(1)[0][0]
    pictures = [picture for picture in pictures if _family(picture.pixels.shape[2]) == family]
    filled = [_grey_if_so(_filled(picture.pixels)) for picture in pictures]
    bands = max(pixels.shape[2] for pixels in filled)

    radar = [pixels for pixels, picture in zip(filled, pictures, strict=True) if picture.radar]
    others = [pixels for pixels, picture in zip(filled, pictures, strict=True) if not picture.radar]
    if len(radar) > len(others):
        return _stretch(radar, bands, radar=True, colour=False, takes_8_bit=False)
    peaks = [int(original.max()) for original in map(eight_bit_original, others) if original is not None]
    if len(peaks) == len(others):
        return _on_standard_scale(bands, peaks, None)
    deep = [pixels for pixels in others if _eight_bit(pixels, beyond_doubt=True) is None]
    colour = bands == 3 and 2 * sum(picture.channels for picture in pictures) <= len(pictures)
    return _stretch(deep, bands, radar=False, colour=colour, takes_8_bit=len(deep) < len(others))


def _on_standard_scale(bands: int, peaks: Sequence[float], scale: int | None) -> Intensity:
    """`scale` is None where every image was 8-bit or an exact copy of one."""
    shares = np.array(peaks) / (scale or 255)
    return Intensity(
        bands,
        black=(0.0,) if scale else (),
        white=(float(scale),) if scale else (),
        dimmest=float(shares.min()),
        stretched=bands == 1 and bool(np.median(shares) > 0.8),
    )


def _stretch(
    images: list[np.ndarray], bands: int, *, radar: bool, colour: bool, takes_8_bit: bool
) -> Intensity:
    spreads = np.stack([np.broadcast_to(_spread(pixels), (bands, 3)) for pixels in images])
    lows, middles, highs = np.moveaxis(spreads, 2, 0)  # each (images, bands)
    # A band that a shared range would leave with a few levels is a dim stain, though no tag says so.
    widths = highs.max(0) - lows.min(0)
    has_dim_band = not takes_8_bit and bool(((widths > 0) & (widths < _DARK * widths.max())).any())
    if colour and not has_dim_band:  # one range for all three, or the hues would shift
        lows, middles, highs = (lows.min(1)[:, None], middles.mean(1)[:, None], highs.max(1)[:, None])
    # A few wild images must not set the range for all: each end moves by at most twice the others' range.
    wild = len(images) // 50 + (len(images) >= 10)
    usual_low, usual_high = np.sort(lows, axis=0)[wild], np.sort(highs, axis=0)[-1 - wild]
    reach = np.where(usual_high > usual_low, 2 * (usual_high - usual_low), np.inf)
    low, high = np.maximum(lows.min(0), usual_low - reach), np.minimum(highs.max(0), usual_high + reach)
    span = np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    dark = bool((np.median(middles, axis=0) - low < _DARK * span).any())
    peaks = [max(0.0, float(pixels.max())) for pixels in images]

    filled = 0.0 if dark else float((usual_high - usual_low).min())
    scale = None if radar else _standard_scale(images, low.min(), high.max(), filled)
    if scale is not None:
        return _on_standard_scale(bands, peaks, scale)
    black, white = low - _HEADROOM * span * (not dark), high + _HEADROOM * span
    black = np.zeros_like(low) if radar else np.where(low >= 0, np.maximum(black, 0), black)
    return Intensity(
        bands,
        radar,
        black=tuple(black.tolist()),
        white=tuple(white.tolist()),
        exponent=0.5 if radar or dark else 1.0,
        standard=False,
        takes_8_bit=takes_8_bit,
        dimmest=min(peaks) / float(white.max()) if white.max() > 0 else 0.0,
    )


def _standard_scale(images: list[np.ndarray], low: float, high: float, filled: float) -> int | None:
    """Return the standard scale that holds `low` to `high`, if the images fill enough of it."""
    peak = max(float(pixels.max()) for pixels in images)
    if low >= 0 and 64 <= peak <= 255 and all(is_whole(sample(pixels)) for pixels in images):
        return 255  # 8-bit values in a wider type
    for scale in FULL_SCALES:
        if -0.02 * scale <= low and high <= 1.02 * scale:
            return scale if filled >= scale / 3 else None
    return None


def _spread(pixels: np.ndarray) -> np.ndarray:
    """Return (bands, 3): each band's low end, typical value above its background, and high end."""
    rows = []
    for values in sample(pixels).T:
        saturated = values == 65535  # also the usual mark for no data in 16 bits
        if not saturated.all() and values[~saturated].max() < 2**14:
            values = values[~saturated]
        low, high = np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")
        high = high if high > low else values.max()  # a few bright spots on an even background
        above = values[values > low]
        rows.append((low, np.median(above) if above.size else low, high))
    return np.array(rows)


def _fits(pixels: np.ndarray, white: float) -> bool:
    low, _, high = _spread(pixels).T
    return bool(-OVERSHOOT * white <= low.min() and high.max() <= (1 + OVERSHOOT) * white)


def _family(bands: int) -> int:
    return 3 if bands == 1 else bands


def _eight_bit(pixels: np.ndarray, *, beyond_doubt: bool) -> np.ndarray | None:
    """A flat or two-valued deep image can look like an 8-bit copy by chance; `beyond_doubt` leaves it."""
    original = eight_bit_original(pixels)
    if original is None or original is pixels or not beyond_doubt:
        return original
    return original if ((original > original.min()) & (original < original.max())).any() else None


def _grey_if_so(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] != 3:
        return pixels
    for part in (pixels[len(pixels) // 2], pixels):  # one row settles it for most colour images
        if not (np.array_equal(part[..., 0], part[..., 1]) and np.array_equal(part[..., 0], part[..., 2])):
            return pixels
    return np.ascontiguousarray(pixels[..., :1])


def _filled(pixels: np.ndarray) -> np.ndarray:
    """Put each band's median in place of NaN, so that a hole makes as weak an edge as it can."""
    if pixels.dtype.kind != "f" or not (missing := np.isnan(pixels)).any():
        return pixels
    filled = pixels.copy()
    for band in range(pixels.shape[2]):
        known = pixels[..., band][~missing[..., band]]
        filled[..., band][missing[..., band]] = np.quantile(known, 0.5, method="lower") if known.size else 0
    return filled


def _to_8_bit(pixels: np.ndarray, black: np.ndarray, white: np.ndarray, exponent: float) -> np.ndarray:
    mapped = np.empty((*pixels.shape[:2], max(pixels.shape[2], len(black))), np.uint8)
    rows = max(1, 2**17 // mapped[0].size)
    for start in range(0, len(pixels), rows):  # in strips, to keep the float copies small
        share = ((pixels[start : start + rows] - black) / (white - black)).clip(0, 1)
        mapped[start : start + rows] = np.rint(255 * share**exponent)
    return mapped
