"""Cheap measures of an image that should not tell its class: its light, its background and its borders."""

from collections.abc import Iterator

import cv2
import numpy as np

CORNER = 12  # pixels of the sketch
EDGE = 6
CENTRED_RATIO = 2.0
VISIBLE_CAST = 0.03


def _corners(image: np.ndarray, side: int) -> np.ndarray:
    ends = np.r_[:side, -side:0]
    return np.asarray(image[ends][:, ends])


def are_centred(sketches: np.ndarray) -> bool:
    """Whether most images have four like corners, and something in the middle that stands out from them."""

    def is_centred(sketch: np.ndarray) -> bool:
        cells = cv2.resize(sketch.astype(np.float32), (16, 16), interpolation=cv2.INTER_AREA)
        contrast = np.square(cells - np.median(_corners(cells, 3)))
        return bool(contrast[4:12, 4:12].mean() > CENTRED_RATIO**2 * (_corners(contrast, 3).mean() + 1))

    return bool(np.mean([is_centred(sketch) for sketch in sketches]) > 0.75)


def background(sketch: np.ndarray, tint: np.ndarray) -> np.ndarray:
    """The corners' level, spread, grain and colour, from quartiles, which a stray limb does not move."""
    corners = _corners(sketch, CORNER).astype(np.float32)
    low, level, high = np.quantile(corners, [0.25, 0.5, 0.75])
    grain = np.median(np.abs(np.diff(corners)))
    colour = np.median(_corners(tint, 1), axis=(0, 1))
    return np.array([level, high - low, grain, *(colour - colour.mean() if len(colour) > 1 else ())])


def global_cues(sketches: np.ndarray, tints: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each cue's name and (n, values)."""
    grey = sketches.astype(np.float32)
    fine, coarse = (
        np.abs(grey[:, step:, step:] - grey[:, :-step, :-step]).mean(axis=(1, 2)) for step in (1, 4)
    )
    yield "brightness", np.median(grey, axis=(1, 2))[:, None]
    yield "contrast", np.log(grey.std(axis=(1, 2)) + 1)[:, None]
    yield "sharpness", np.log((fine + 0.1) / (coarse + 0.1))[:, None]
    colour = np.median(tints, axis=(1, 2))
    level = colour.mean(axis=1, keepdims=True)
    # In steps that an eye can see, since a coloured subject moves the median a little.
    yield "colour cast", np.rint((colour - level) / (level + 10) / VISIBLE_CAST)


def border_regions(sketches: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each edge and corner by name, with its values and those of a like region just inside it."""
    sketches = sketches.astype(np.float32)
    turned = [np.rot90(sketches, turns, axes=(1, 2)) for turns in range(4)]
    for edge, each in zip(("top", "right", "bottom", "left"), turned, strict=True):
        yield f"{edge} edge", _profile(each[:, :EDGE]), _profile(each[:, 2 * EDGE : 3 * EDGE])
    inside = slice(CORNER, 2 * CORNER)
    for corner, each in zip(("top left", "top right", "bottom right", "bottom left"), turned, strict=True):
        yield f"{corner} corner", _cells(each[:, :CORNER, :CORNER]), _cells(each[:, inside, inside])


def _profile(strips: np.ndarray) -> np.ndarray:
    """The level and the roughness of each line of a strip."""
    return np.hstack([np.median(strips, axis=2), np.log(np.abs(np.diff(strips)).mean(axis=2) + 1)])


def _cells(squares: np.ndarray) -> np.ndarray:
    """The level and the roughness of 3 x 3 cells."""
    cells = squares.reshape(len(squares), 3, CORNER // 3, 3, CORNER // 3)
    return np.hstack([cells.mean(axis=(2, 4)), np.log(cells.std(axis=(2, 4)) + 1)]).reshape(len(squares), -1)
