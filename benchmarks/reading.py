"""Times reading a 12-megapixel JPEG down to a backbone's input, against a full Pillow decode and resize.

    python benchmarks/reading.py DATA

The photograph is a mosaic of DATA/scenes at their own resolution, so it has real detail in every pixel.
Times are processor time, the least of several runs.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from handful.datasets import iter_items
from handful.images import Intensity

WIDTH, HEIGHT, TILE, SIDE = 4032, 3024, 150, 224


def mosaic(data: Path) -> Image.Image:
    photo = Image.new("RGB", (WIDTH, HEIGHT))
    corners = [(x, y) for y in range(0, HEIGHT, TILE) for x in range(0, WIDTH, TILE)]
    for corner, path in zip(corners, sorted((data / "scenes" / "test").glob("*/*"))[::2], strict=False):
        with Image.open(path) as tile:
            photo.paste(tile.resize((TILE, TILE)), corner)
    return photo


def in_full(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def with_handful(path: Path) -> np.ndarray:
    pixels = Intensity(bands=3).apply(next(iter_items(path)).read(at_least=SIDE))
    return np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def milliseconds(read: Callable[[Path], np.ndarray], path: Path) -> float:
    times = []
    for _ in range(7):
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    photo = mosaic(parser.parse_args().data)
    print("JPEG | MB | Pillow, ms | handful, ms | ratio | mean difference, grey levels")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "photo.jpg"
        for quality, progressive in ((75, False), (90, False), (95, False), (90, True)):
            photo.save(path, quality=quality, progressive=progressive)
            slow, fast = milliseconds(in_full, path), milliseconds(with_handful, path)
            difference = np.abs(in_full(path).astype(int) - with_handful(path)).mean()
            print(
                f"quality {quality}{', progressive' * progressive} | {path.stat().st_size / 1e6:.1f} | "
                f"{slow:.0f} | {fast:.0f} | {slow / fast:.1f} | {difference:.1f}"
            )


if __name__ == "__main__":
    main()
