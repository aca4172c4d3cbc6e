"""Time the scene descriptor against the same features from scikit-image, and on two threads.

    python benchmarks/descriptor.py DATA

DATA holds the image sets; photos come from its `scenes` folder and are resized to each side length.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.signal import lfilter, lfilter_zi
from skimage import color
from skimage.feature import graycomatrix, graycoprops
from threadpoolctl import threadpool_limits

from handful.features import edges, scene_descriptor, texture

PARTS = {"colour": slice(0, 96), "edges": slice(96, 315), "texture": slice(315, 540)}


def reference_colour(image):
    levels = np.rint(color.rgb2lab(image) * (2.55, 1, 1) + (0, 128, 128)).astype(int).reshape(-1, 3).T
    return np.concatenate([np.bincount(channel // 8, minlength=32) / channel.size for channel in levels])


def reference_edges(image):
    """scikit-image has no Deriche filter, so this runs the recursions through SciPy."""
    alpha, q = edges.ALPHA, np.exp(-edges.ALPHA)
    k, c, feedback = (1 - q) ** 2 / (1 + 2 * alpha * q - q * q), -((1 - q) ** 2), [1, -2 * q, q * q]
    smoothing = ([k, k * q * (alpha - 1), 0], [0, k * q * (alpha + 1), -k * q * q])
    derivative = ([0, c, 0], [0, -c, 0])

    def one_way(plane, taps):
        return lfilter(taps, feedback, plane, zi=plane[:, :1] * lfilter_zi(taps, feedback))[0]

    def along_rows(plane, taps):
        return one_way(plane, taps[0]) + one_way(plane[:, ::-1], taps[1])[:, ::-1]

    grey = np.rint(image @ (0.299, 0.587, 0.114))
    right = along_rows(along_rows(grey.T, smoothing).T, derivative)
    down = along_rows(along_rows(grey.T, derivative).T, smoothing)
    magnitude = np.pad(np.hypot(down, right), 1)
    rows, columns = np.nonzero(magnitude[1:-1, 1:-1] > edges.THRESHOLD)
    angle = np.arctan2(down[rows, columns], right[rows, columns])
    nearest = np.rint(angle / (np.pi / 4)) * np.pi / 4
    dy, dx = np.rint([np.sin(nearest), np.cos(nearest)]).astype(int)
    behind, here, ahead = (magnitude[rows + 1 + n * dy, columns + 1 + n * dx] for n in (-1, 0, 1))
    is_edge, direction = (here > behind) & (here >= ahead), (np.degrees(angle) // 5).astype(int) % 72
    values = []
    for top, bottom in pairwise(round(limit * len(grey)) for limit in (0, *edges.BAND_LIMITS, 1)):
        counts = np.bincount(direction[is_edge & (top <= rows) & (rows < bottom)], minlength=72)
        values += [*counts / max(counts.sum(), 1), 1 - counts.sum() / grey[top:bottom].size]
    return values


def reference_texture(image):
    hsv = (np.rint(color.rgb2hsv(image) * (256, 255, 255)) % 256).astype(np.uint8)
    distances = np.array(texture.DISTANCES)
    closeness = 1 / (1 + abs(np.subtract.outer(np.arange(256), np.arange(256))))
    values = np.empty((3, 5, 3, 5))
    for channel in range(3):
        for index, (down, right) in enumerate(texture.DIRECTIONS.values()):
            lengths, angle = distances * np.hypot(down, right), np.arctan2(down, right)
            matrices = graycomatrix(hsv[..., channel], lengths, [angle], 256, normed=True)
            columns = [graycoprops(matrices, name) for name in ("ASM", "entropy", "contrast", "correlation")]
            columns.insert(3, np.tensordot(closeness, matrices))
            values[channel, :, index] = np.hstack(columns)
    return values.ravel()


def reference(image):
    return np.concatenate([reference_colour(image), reference_edges(image), reference_texture(image)])


def cpu_seconds_each(describe, images):
    start = time.process_time()
    for image in images:
        describe(image)
    return (time.process_time() - start) / len(images)


def wall_seconds(images, threads):
    with ThreadPoolExecutor(threads) as pool:
        start = time.perf_counter()
        list(pool.map(scene_descriptor, images))
        return time.perf_counter() - start


def compare(paths, side, repeats):
    images = [np.asarray(Image.open(path).convert("RGB").resize((side, side))) for path in paths]
    ours, theirs = (np.array(list(map(describe, images))) for describe in (scene_descriptor, reference))
    fast = min(cpu_seconds_each(scene_descriptor, images * 5) for _ in range(repeats))
    slow = min(cpu_seconds_each(reference, images) for _ in range(repeats))
    batch = images * int(0.4 / fast / len(images) + 1)
    one, two = np.min([[wall_seconds(batch, threads) for threads in (1, 2)] for _ in range(repeats)], axis=0)
    print(f"{side} px: {fast * 1e3:.2f} ms against {slow * 1e3:.0f} ms of CPU time, {slow / fast:.0f}x")
    print(f"  a second thread: {one / two:.2f}x")
    for name, part in PARTS.items():
        gap = abs(ours[:, part] - theirs[:, part]).sum() / abs(theirs[:, part]).sum()
        print(f"  {name} differs from the reference by {gap:.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--images", type=int, default=12)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    photos = sorted((options.data / "scenes" / "train").glob("*/*"))
    if not photos:
        parser.error(f"no photos in {options.data / 'scenes' / 'train'}")
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for side in (150, 512):
            compare(photos[:: max(len(photos) // options.images, 1)], side, options.repeats)
