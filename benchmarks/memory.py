"""Peak memory of the command on large images, with 16 threads. Linux only.

photos   predict 128 colour PNGs of 50 megapixels
cubes    fit 70 TIFFs of 512 x 512 x 200, in 16 bits, whose classes differ in one band
"""

import argparse
import csv
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

COMMAND = [sys.executable, "-c", "from handful.cli.main import main; main()"]


def measure(arguments, address_space=None):
    """Run the command, and print its exit code, peak resident memory and time."""

    def cap():
        if address_space:
            resource.setrlimit(resource.RLIMIT_AS, (int(address_space * 10**9),) * 2)

    start = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *map(str, arguments), "--threads", "16"], preexec_fn=cap)
    _, status, usage = os.wait4(process.pid, 0)
    print(
        f"{arguments[0]}: exit {os.waitstatus_to_exitcode(status)}, "
        f"peak {usage.ru_maxrss * 1024 / 10**9:.2f} GB resident, {time.perf_counter() - start:.0f} s, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of processor time",
        flush=True,
    )


def photos(folder, count, address_space):
    random = np.random.default_rng(0)
    for label, colour in (("red", (200, 40, 40)), ("blue", (40, 40, 200))):
        (folder / "train" / label).mkdir(parents=True)
        for number in range(5):
            pixels = (colour + random.integers(-30, 30, (64, 64, 3))).astype(np.uint8)
            Image.fromarray(pixels).save(folder / "train" / label / f"{number}.png")
    measure(["fit", folder / "train", "-o", folder / "model"])
    (folder / "new").mkdir()
    Image.new("RGB", (8660, 5774), (200, 40, 40)).save(folder / "large.png", compress_level=1)
    for number in range(count or 128):
        (folder / "new" / f"{number}.png").hardlink_to(folder / "large.png")
    answers = folder / "answers.csv"
    measure(["predict", folder / "model", folder / "new", "-o", answers, "--no-cache"], address_space)
    if answers.exists():
        print(Counter(row["status"] for row in csv.DictReader(answers.read_text().splitlines())))


def cubes(folder, count, address_space):
    random = np.random.default_rng(0)
    for number in range(count or 70):
        coarse = random.integers(1000, 2000, (200, 16, 16), np.uint16)
        coarse[77] += np.uint16(1000 * (number % 2))
        path = folder / "train" / ("plain", "marked")[number % 2] / f"{number}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        cube = coarse.repeat(32, axis=2).repeat(32, axis=1)
        tifffile.imwrite(path, cube, photometric="minisblack", planarconfig="separate", compression="zstd")
    measure(["fit", folder / "train", "-o", folder / "model", "--no-cache"], address_space)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=["photos", "cubes"])
    parser.add_argument("--count", type=int, help="use this many images instead")
    parser.add_argument("--address-space", type=float, metavar="GB", help="cap it, as ulimit -v does")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        {"photos": photos, "cubes": cubes}[options.case](
            Path(temporary), options.count, options.address_space
        )
