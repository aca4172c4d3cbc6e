"""Times whole `handful` processes beside a baseline script, each with an empty feature cache.

python benchmarks/speed.py DATA BASELINE.py [predict] [one] [fit] [wide] [cluster] [growth] [memory]

The baseline takes `fit FOLDERS MODEL` and `predict MODEL FOLDER`. Run it on an idle machine.
"""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from draws import ImageSet
from PIL import Image, ImageChops

HANDFUL = Path(sys.executable).with_name("handful")
RECIPES = {
    "default": [],
    "best": ["--effort", "best"],
    "fast": ["--effort", "fast"],
    "float32": ["--float32"],
}
RUN_FILE = """
import sys, pathlib, numpy, onnxruntime, PIL.Image
session = onnxruntime.InferenceSession(sys.argv[1])
for file in pathlib.Path(sys.argv[2]).glob("*/*"):
    session.run(None, {"image": numpy.asarray(PIL.Image.open(file).convert("RGB"))})
"""
# Linux carries a parent's peak memory over to its child, so a small process starts each one.
MEASURED = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(*words, cache=None):
    """Seconds and peak gigabytes."""
    with tempfile.TemporaryDirectory() as empty:
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", MEASURED, *map(str, words)],
            env=os.environ | {"HANDFUL_CACHE": str(cache or empty), "ORT_DISABLE_TELEMETRY": "1"},
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, int(done.stdout) / 1e6


def lay_out(image_set, files, folder):
    """Copy into class folders. A repeated file is shifted by a few pixels, so that no cache can know it."""
    repeats = {}
    for file, image in zip(files, image_set.images(files), strict=True):
        turn = repeats[file] = repeats.get(file, -1) + 1
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        place = folder / file.parent.name / f"{turn}-{file.parents[1].name}-{file.name}"
        if image is file and not turn:
            shutil.copyfile(file, place)
        else:
            picture = Image.open(file) if image is file else image
            ImageChops.offset(picture, turn % 8, turn // 8).save(place, quality=90)
    return folder


def many(image_set, count, folder):
    files = [file for part in ("test", "train") for files in image_set.classes(part) for file in files]
    return lay_out(image_set, list(itertools.islice(itertools.cycle(files), count)), folder)


def predict(options, work):
    ratios = {name: [] for name in options.recipes}
    for each in options.sets:
        train = lay_out(each, each.draw(10, 0)[0], work / each.name / "train")
        new = many(each, options.images, work / each.name / "new")
        if each is options.sets[0]:  # what it has learned does not change its time
            timed(*options.baseline, "fit", train, work / "peer")
        theirs = timed(*options.baseline, "predict", work / "peer", new)[0]
        line = f"predict {options.images} {each.name}: baseline {theirs:.1f} s"
        for effort, found in ratios.items():
            timed(HANDFUL, "fit", train, "-o", work / "m", *RECIPES[effort], cache=options.fit_cache)
            seconds, peak = timed(HANDFUL, "predict", work / "m", new, "-o", work / "out.csv")
            found.append(theirs / seconds)
            line += f"; {effort} {seconds:.1f} s, {found[-1]:.1f}x, {peak:.2f} GB"
        print(line, flush=True)
    print({effort: round(statistics.geometric_mean(found), 2) for effort, found in ratios.items()})


def one(options, work):
    each = ImageSet(options.data / "trash")
    train, new = lay_out(each, each.draw(5, 0)[0], work / "train"), many(each, 1, work / "new")
    timed(*options.baseline, "fit", train, work / "peer")
    timed(HANDFUL, "fit", train, "-o", work / "m")
    python = f"import handful; handful.load({str(work / 'm')!r}).predict({str(new)!r})"
    for name, words in (
        ("baseline", (*options.baseline, "predict", work / "peer", new)),
        ("command", (HANDFUL, "predict", work / "m", new)),
        ("Python", (sys.executable, "-c", python)),
        ("--help", (HANDFUL, "--help")),
    ):
        print(f"one image, {name}: {statistics.median(timed(*words)[0] for _ in range(3)):.2f} s", flush=True)


def fit(options, work):
    for each in ImageSet.all_in(options.data, ["eurosat", "scenes", "trash"]):
        files, spare = each.draw(round(100 / len(each.classes("train"))), 0)
        train, cache = lay_out(each, files, work / each.name), work / f"{each.name}-cache"
        first = timed(HANDFUL, "fit", train, "-o", work / "m", cache=cache)[0]
        lay_out(each, spare[:: len(spare) // 5][:5], train)
        again = timed(HANDFUL, "fit", train, "-o", work / "m", cache=cache)[0]
        print(f"fit {len(files)} {each.name}: first {first:.1f} s", end="; ")
        print(f"again with 5 more {again:.1f} s", flush=True)


def growth(options, work):
    from handful.datasets import collect

    mnist = collect([options.data / "mnist"], split="train")
    images, labels = (
        np.stack([item.read().pixels[..., 0] for item in mnist.items]),
        np.array(mnist.labels, int),
    )
    # Pairs of digits, with the first upright or upside down, make 200 classes.
    first, second = slice(0, 2000), slice(2000, 4000)
    turned = np.arange(2000) % 2
    left = np.where(turned[:, None, None], images[first, ::-1], images[first])
    sets = {
        "200 classes": (np.dstack([left, images[second]]), 100 * turned + 10 * labels[first] + labels[second])
    }
    sets |= {f"{count} images": (images[:count], labels[:count]) for count in options.counts}
    for name, (x, y) in sets.items():
        np.savez(work / "set.npz", images=x, labels=y)
        print(
            "fit {}: {:.0f} s, {:.2f} GB".format(
                name, *timed(HANDFUL, "fit", work / "set.npz", "-o", work / "m")
            ),
            flush=True,
        )


def fit_scenes(options, work, *words, cache=None):
    """Leaves a model of 10 scenes a class in `work / "m"`, and gives the set."""
    each = ImageSet(options.data / "scenes")
    train = lay_out(each, each.draw(10, 0)[0], work / "train")
    timed(HANDFUL, "fit", train, "-o", work / "m", *words, cache=cache)
    return each


def memory(options, work):
    each = fit_scenes(options, work, "--effort", "fast")
    for count in (2000, 20_000):
        measured = timed(
            HANDFUL, "predict", work / "m", many(each, count, work / str(count)), "-o", work / "out.csv"
        )
        print("predict {} at fast effort: {:.0f} s, {:.2f} GB".format(count, *measured), flush=True)


def wide(options, work):
    """Each feature through the command and Python, on 1 or 20 images and on many or large ones."""
    each = ImageSet(options.data / "documents")
    train, model = lay_out(each, each.draw(10, 0)[0], work / "train"), work / "m.handful"
    small, large, photos = (
        many(each, 20, work / "small"),
        many(each, 300, work / "large"),
        work / "photos" / "a",
    )
    photos.mkdir(parents=True)
    for number, file in enumerate(sorted(small.glob("*/*"))[:4]):
        Image.open(file).convert("RGB").resize((4000, 3000)).save(photos / f"{number}.jpg")
    one_image = many(each, 1, work / "one")
    timed(HANDFUL, "fit", train, "-o", model, cache=options.fit_cache)

    def both(name, folder, words, call):
        script = (
            f"import handful; model, images = handful.load({str(model)!r}), {str(folder)!r}; model.{call}"
        )
        command, python = timed(HANDFUL, *words)[0], timed(sys.executable, "-c", script)[0]
        print(f"{name}, {folder.name}: command {command:.1f} s; Python {python:.1f} s", flush=True)

    for folder in (small, large):
        both("count", folder, ("count", model, folder, "-o", work / "counts.csv"), "count(images)")
    for folder in (one_image, photos.parent):
        both("explain", folder, ("explain", model, folder, "-o", work / "why"), "explain(images)")
    onnx = work / "m.onnx"
    both("export", small, ("export", model, "-o", onnx, "--check", small), f"export({str(onnx)!r}, images)")
    for folder in (one_image, large, photos.parent):
        ours, theirs = (
            timed(HANDFUL, "predict", model, folder)[0],
            timed(sys.executable, "-c", RUN_FILE, onnx, folder)[0],
        )
        print(f"predict, {folder.name}: command {ours:.1f} s; the exported file {theirs:.1f} s", flush=True)
    timed(HANDFUL, "fit", next(train.iterdir()), "--normal", "good", "-o", model)
    for folder in (one_image, photos.parent):
        both("patches", folder, ("predict", model, folder), "predict(images)")


def cluster(options, work):
    from distributed import LocalCluster

    each = fit_scenes(options, work, cache=options.fit_cache)
    new, few = many(each, options.images, work / "new"), many(each, 128, work / "few")
    for workers in (1, 2):
        with LocalCluster(n_workers=workers, threads_per_worker=1, dashboard_address=None) as running:
            words = HANDFUL, "predict", work / "m", "--no-cache", "--scheduler", running.scheduler_address
            timed(*words, few)  # workers outlive a run, so their first imports are left out
            print(f"predict {options.images} on {workers} workers: {timed(*words, new)[0]:.1f} s", flush=True)


def main():
    parts = {part.__name__: part for part in (predict, one, fit, wide, cluster, growth, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("baseline")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--python", default=sys.executable, help="the interpreter for the baseline")
    parser.add_argument(
        "--recipes", nargs="+", choices=RECIPES, default=["default", "best"], help="for predict"
    )
    parser.add_argument("--sets", nargs="+", help="for predict; default: all")
    parser.add_argument("--images", type=int, default=2000, help="for predict")
    parser.add_argument("--fit-cache", type=Path, help="a warm feature cache for predict's untimed fits")
    parser.add_argument("--counts", type=int, nargs="+", default=[600, 6000, 60_000], help="for growth")
    options = parser.parse_args()
    options.baseline = options.python, options.baseline
    options.sets = ImageSet.all_in(options.data, options.sets)
    for name in options.parts:
        with tempfile.TemporaryDirectory() as work:
            parts[name](options, Path(work))


if __name__ == "__main__":
    main()
