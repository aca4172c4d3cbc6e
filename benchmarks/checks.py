"""Measures the data checks: planted copies, swapped labels, shortcuts, and their cost.

    python benchmarks/checks.py DATA [copies] [labels] [many_classes] [shortcuts] [scale]

All of it works on the last training images of each class. Times are processor time.
"""

import argparse
import io
import time
from pathlib import Path

import numpy as np
from draws import ImageSet, labels_of
from PIL import Image, ImageEnhance

from handful.analysis.checks import cues_of
from handful.datasets import collect_images, iter_items
from handful.features.extraction import extract
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.features.registry import SKETCH, TINT
from handful.heads.labels import Labels
from handful.images.preparation import learn_preparation
from handful.model.recipe import Recipe
from handful.training.examples import duplicates_among
from handful.training.pipeline import train
from handful.trust.doubt import doubtful_rows
from handful.trust.duplicates import duplicate_sets, find_duplicates
from handful.trust.shortcuts import find_shortcuts

PLANTED = 30
DRAWS = 10


def as_jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=75)
    return Image.open(file)


def cropped(image, left, top, right, bottom):
    return image.crop(np.rint(np.array([left, top, 1 - right, 1 - bottom]) * (image.size * 2)).tolist())


EDITS = {
    "JPEG 75": as_jpeg,
    "x0.6": lambda image: image.resize([round(0.6 * length) for length in image.size]),
    "x2": lambda image: image.resize([2 * length for length in image.size]),
    "15% brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.15),
    "4% off each side": lambda image: cropped(image, 0.04, 0.04, 0.04, 0.04),
    "8% off one side": lambda image: cropped(image, 0.08, 0, 0, 0),
}


def last(image_set, per_class):
    return [file for files in image_set.classes("train") for file in files[-per_class:]]


def extracted(images):
    items = list(iter_items(images))
    return extract(items, learn_preparation(items), Extractor(), Machine())


def copies(data):
    print(f"Copies found, of {PLANTED} planted among 20 images a class; then pairs among 200 a class")
    for image_set in ImageSet.all_in(data):
        files, found = last(image_set, 20), {}
        rows = np.linspace(0, len(files) - 1, PLANTED).astype(int).tolist()
        for name, edit in EDITS.items():
            edited = [edit(Image.open(files[row])) for row in rows]
            sets = duplicate_sets(duplicates_among(extracted(files + edited)))
            planted = [{row, len(files) + at} for at, row in enumerate(rows)]
            found[name] = sum(any(pair <= set(each) for each in sets) for pair in planted)
        untouched = last(image_set, 200)
        pairs = duplicates_among(extracted(untouched))
        print(f"  {image_set.name:9} {found}  {len(pairs)} pairs in {len(untouched)}", flush=True)
        for pair in pairs:
            print(f"    {untouched[pair.first].name} {untouched[pair.second].name} exact: {pair.exact}")


def doubts_about(images, given, recipe):
    training = train(collect_images(images, given), recipe)
    return doubtful_rows(training.held_out, training.labels).tolist(), training.model.error.estimate


def labels(data):
    print("Swapped labels among the first 8 doubtful ones, with 5 of 100 swapped; right ones doubted")
    for image_set in ImageSet.all_in(data, ["cats", "cracks", "eurosat", "plankton", "scenes", "trash"]):
        classes = image_set.classes("train")
        files = last(image_set, min(-(-100 // len(classes)), *map(len, classes)))[:100]
        images, names, hits, false = image_set.images(files), sorted(set(labels_of(files))), [], []
        for seed in range(DRAWS):
            random, given = np.random.default_rng(seed), labels_of(files)
            swapped = set(random.choice(len(files), len(files) // 20, replace=False).tolist())
            for row in swapped:
                given[row] = random.choice([name for name in names if name != given[row]])
            doubts, _ = doubts_about(images, given, Recipe(seed=seed))
            hits.append(len(swapped & set(doubts[:8])) / len(swapped))
            false.append(len(set(doubts) - swapped) / (len(files) - len(swapped)))
        clean, error = doubts_about(images, labels_of(files), Recipe())
        print(
            f"  {image_set.name:9} error {error:.0%}: found {np.mean(hits):.0%}, false {np.mean(false):.1%}; "
            f"with none swapped, {len(clean)} of {len(files)}",
            flush=True,
        )


def many_classes(data):
    print("Right labels doubted among 500 classes of 5: numbers of three handwritten digits")
    digits, random = ImageSet(data / "digits").classes("train"), np.random.default_rng(0)
    given = [f"{number:03}" for number in range(500) for _ in range(5)]
    images = [np.hstack([Image.open(random.choice(digits[int(each)])) for each in name]) for name in given]
    doubts, error = doubts_about(images, given, Recipe(pretrained=False))
    print(f"  error {error:.0%}: {len(doubts)} of {len(given):,}")


def shortcuts(data):
    print("Shortcuts, and their accuracy")
    for image_set in ImageSet.all_in(data):
        for per_class in (10, 40):
            files = last(image_set, per_class)
            classes = np.unique(labels_of(files), return_inverse=True)[1]
            found = find_shortcuts(
                cues_of(extracted(files)), Labels.with_folds(classes, np.arange(len(files)), 0)
            )
            text = ", ".join(f"{each.cue} {each.accuracy:.0%}" for each in found)
            print(f"  {image_set.name:9} {per_class} a class: {text or 'none'}", flush=True)


def scale(data):
    print("Duplicates in MNIST's training images")
    seen = extracted(data / "mnist" / "train-images-idx3-ubyte.gz")
    for count in (15_000, 60_000):
        start = time.process_time()
        pairs = find_duplicates(
            seen.digests[:count], seen.features[SKETCH.name][:count], seen.features[TINT.name]
        )
        print(f"  {count:,} images: {len(pairs)} pairs in {time.process_time() - start:.1f} s")


def main():
    parts = {part.__name__: part for part in (copies, labels, many_classes, shortcuts, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"default: {' '.join(parts)}")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
