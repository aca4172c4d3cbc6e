import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance

from handful.datasets import collect_images, iter_items
from handful.features.extraction import extract
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.images.preparation import learn_preparation
from handful.training.examples import duplicates_among, read_examples
from handful.trust import neighbours
from handful.trust.duplicates import Duplicate, duplicate_sets
from tests.pictures import landscape


def disc(colour, centre=(32, 32), radius=14, noise=0, seed=0):
    image = cv2.circle(np.full((64, 64, 3), 230, np.uint8), centre, radius, colour, -1, cv2.LINE_AA)
    return (image + np.random.default_rng(seed).normal(0, noise, (64, 64, 1))).clip(0, 255).astype(np.uint8)


def pairs_in(images, labels=None):
    items = list(iter_items(images))
    seen = extract(items, learn_preparation(items[:20]), Extractor(), Machine())
    return duplicates_among(seen, labels)


def as_jpeg(image, quality=70):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


EDITS = {
    "re-encoded": as_jpeg,
    "reduced": lambda image: image.resize((56, 56)),
    "enlarged": lambda image: image.resize((300, 300)),
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.15),
    "cropped": lambda image: image.crop((4, 4, 92, 92)),
    "cropped on one side": lambda image: as_jpeg(image.crop((7, 3, 96, 96)), 85),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edited_copy_is_paired_with_its_original(edit):
    images = [landscape(seed) for seed in range(12)]
    assert pairs_in([*images, edit(images[5])]) == [Duplicate(5, 12, False)]


def test_a_repeat_is_exact():
    assert pairs_in([landscape(0), landscape(1), landscape(0)]) == [Duplicate(0, 2, True)]


def test_many_copies_make_one_set():
    original = landscape(0)
    copies = [edit(as_jpeg(original, quality)) for edit in EDITS.values() for quality in (90, 92, 94, 96)]
    images = [*map(landscape, range(1, 5)), *copies]
    assert duplicate_sets(pairs_in(images, "aaaa" + "b" * 24)) == [list(range(4, 28))]


def test_colour_tells_apart_what_is_the_same_in_grey():
    red, green = disc((200, 0, 0)), disc((0, 102, 0))
    greys = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(int) for image in (red, green)]
    assert np.abs(greys[0] - greys[1]).max() <= 1
    assert pairs_in([red, green]) == []


def test_one_shape_in_many_places_is_no_copy():
    assert pairs_in([disc((40, 40, 40), (x, y)) for x in range(32, 40, 2) for y in (18, 20, 22)]) == []


def test_one_shape_under_fresh_noise_is_no_copy():
    assert pairs_in([disc((40, 40, 40), noise=4, seed=seed) for seed in range(12)]) == []


def test_shots_of_one_aligned_part_are_no_copies():
    part, random = np.array(landscape(0), float), np.random.default_rng(0)
    shots = [(part + random.normal(0, 3, part.shape)).clip(0, 255).astype(np.uint8) for _ in range(20)]
    assert pairs_in(shots, "ab" * 10) == []


def test_flat_tiles_are_no_copies():
    noisy = np.random.default_rng(0).normal(60, 1, (20, 64, 64)).astype(np.uint8)
    assert pairs_in([*noisy, *(np.full((64, 64), level, np.uint8) for level in range(55, 65))]) == []


def test_a_slow_fade_does_not_chain_its_ends_together():
    start, end = landscape(0), landscape(1)
    sets = duplicate_sets(pairs_in([Image.blend(start, end, step / 40) for step in range(41)]))
    assert sets
    assert max(rows[-1] - rows[0] for rows in sets) < 30


def test_copies_are_found_when_the_search_is_by_leaves(monkeypatch):
    monkeypatch.setattr(neighbours, "LEAF_IMAGES", 16)
    images = [landscape(seed, 64) for seed in range(100)]
    sets = duplicate_sets(pairs_in(images + [as_jpeg(image, 90) for image in images[:10]]))
    assert sets == [[row, 100 + row] for row in range(10)]


def test_copies_join_their_groups():
    images = [landscape(0), landscape(1), as_jpeg(landscape(1)), landscape(2), landscape(3)]
    collection = collect_images(images, "aabbb", ["x", "x", "y", "y", "z"])
    examples = read_examples(collection, learn_preparation(collection.items), Extractor(), Machine())
    assert examples.groups.tolist() == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    "folder", ["digits/train/1", "mstar/train/T72", "eurosat/train/SeaLake", "eurosat/train/Forest"]
)
def test_real_images_that_look_alike_are_no_copies(real_data, folder):
    files = sorted((real_data / folder).iterdir())[:120]
    assert len(files) == 120
    assert pairs_in(files) == []
