import numpy as np
import pytest
from PIL import Image

from handful import read_image
from handful.datasets import Collection, collect, iter_items
from handful.features.machine import Machine
from handful.images.geometry import centre_square
from handful.images.preparation import learn_preparation
from handful.images.surround import structure_outside
from handful.model.recipe import Recipe
from handful.training.pipeline import plan_extraction


def chip(side, seed):
    random = np.random.default_rng(seed)
    level = np.full((side, side), 15.0)
    level[side // 2 - 8 : side // 2 + 8, side // 2 - 14 : side // 2 + 14] = 110
    return (level * random.rayleigh(size=level.shape)).clip(0, 255).astype(np.uint8)


def prepare(preparation, image):
    return preparation.apply(preparation.read(next(iter_items([image]))))


def learn(images, **options):
    return learn_preparation(list(iter_items(images)), **options)


def test_radar_chips_are_cropped_so_that_their_size_says_nothing():
    preparation = learn([chip(side, side) for side in (96, 128, 158, 192)])
    assert preparation.speckled and preparation.geometry.mode == "crop"
    assert 32 <= preparation.geometry.side <= 64
    large = chip(192, 1)
    np.testing.assert_array_equal(prepare(preparation, large), prepare(preparation, large[48:-48, 48:-48]))
    assert "cropped to" in " ".join(preparation.describe())


def test_chips_are_known_as_floats_and_as_large_jpegs(tmp_path):
    assert learn([chip(side, side) * np.float32(0.004) for side in (96, 128, 158)]).geometry.side <= 64
    for seed in range(3):
        Image.fromarray(chip(512, seed)).save(tmp_path / f"{seed}.jpg", quality=95)
    assert learn(tmp_path).geometry.side <= 64


def test_spots_all_over_a_noisy_field_are_not_cropped():
    random = np.random.default_rng(0)
    spots = (random.random((6, 64, 64)) < 0.004).repeat(4, axis=1).repeat(4, axis=2)
    assert learn(random.poisson(4 + 40 * spots).astype(np.uint8)).geometry.mode == "whole"


def test_noise_without_a_target_is_not_cropped():
    images = [np.random.default_rng(seed).rayleigh(40, (90, 120)).astype(np.uint8) for seed in range(4)]
    assert prepare(learn(images), images[0]).shape == (90, 120, 1)


def test_objects_on_a_plain_ground_keep_their_shape():
    images = [np.pad(np.zeros((rows, 10), np.uint8), 5, constant_values=255) for rows in (20, 50)]
    prepared = prepare(learn(images), images[1])
    assert prepared.shape == (60, 60, 1) and (prepared == 0).sum() == 500 and prepared[0, 0] == 255


def test_a_crop_is_taken_about_the_centre_and_pads_smaller_images():
    image = np.arange(100, dtype=np.uint8).reshape(10, 10)
    preparation = learn([image], crop=4)
    np.testing.assert_array_equal(prepare(preparation, image)[..., 0], image[3:7, 3:7])
    assert prepare(preparation, image[:2]).shape == (4, 4, 1)


@pytest.mark.parametrize(
    ("name", "mode"), [("mstar", "crop"), ("plankton", "pad"), ("steel", "whole"), ("digits", "whole")]
)
def test_the_geometry_of_real_sets(real_data, name, mode):
    geometry = learn(real_data / name / "train").geometry
    assert geometry.mode == mode and (mode != "crop" or geometry.side <= 128)


def dim_object(seed, outer=None):
    """A bright core in photon noise, alone or with a faint membrane or a companion far from it."""
    random = np.random.default_rng(seed)
    down, across = np.mgrid[-64:64, -64:64] + random.normal(0, 2, (2, 1, 1))
    radius, angle = np.hypot(down, across), random.uniform(0, 7)
    light = 6 + 90 * np.exp(-(radius**2) / 60)
    if outer == "membrane":
        light += 3 * np.exp(-((radius - random.uniform(38, 46)) ** 2) / 8)
    if outer == "companion":
        light += 15 * np.exp(-((down - 42 * np.sin(angle)) ** 2 + (across - 42 * np.cos(angle)) ** 2) / 32)
    return (2 * random.poisson(light)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("outer", ["membrane", "companion"])
def test_images_stay_whole_if_a_class_differs_outside_the_crop(outer):
    labels = ["a", "b", outer] * 5
    collection = Collection()
    for item, label in zip(
        iter_items([dim_object(*pair) for pair in enumerate(labels)]), labels, strict=True
    ):
        collection.add(item, label)
    assert learn_preparation(collection.items).speckled
    preparation, _ = plan_extraction(collection, Recipe(pretrained=False), Machine())
    assert preparation.geometry.mode == "whole" and not preparation.speckled


@pytest.mark.parametrize("labels", [[None] * 8, ["a"] * 8, ["a"] * 4 + [None] * 4, list("abcdefgh")])
def test_labels_that_cannot_compare_classes_leave_the_crop(labels):
    images = [dim_object(seed, "membrane" if seed < 4 else None) for seed in range(8)]
    assert learn(images, labels=labels) == learn(images) and learn(images).speckled


def test_a_crop_that_was_asked_for_is_kept():
    labels = ["plain", "membrane"] * 4
    assert (
        learn([dim_object(*pair) for pair in enumerate(labels)], labels=labels, crop=40).geometry.side == 40
    )


def test_clutter_level_and_chip_size_do_not_overrule_the_crop(tmp_path):
    images = [chip(96, seed) for seed in range(5)] + [chip(160, seed) // 2 for seed in range(5)]
    images.append(tmp_path / "missing.png")
    assert learn(images, labels=["a"] * 5 + ["b"] * 6) == learn(images) and learn(images).speckled


def test_a_chip_with_nothing_outside_the_crop_counts_as_plain_clutter():
    plain = np.median([structure_outside(chip(128, seed)[..., None], 64) for seed in range(9)], axis=0)
    assert structure_outside(chip(64, 0)[..., None], 64) == pytest.approx(plain, abs=0.2)


@pytest.mark.parametrize("per_class", [5, 10])
@pytest.mark.parametrize("side", [None, 88])
def test_the_labels_confirm_the_crop_of_mstar(real_data, per_class, side):
    chips = collect([real_data / "mstar"], split="train")
    labels = np.array(chips.labels)
    rows = np.concatenate([np.flatnonzero(labels == label)[::20][:per_class] for label in np.unique(labels)])
    images = [read_image(chips.items[row].path) for row in rows]
    preparation = learn(images := [centre_square(image, side) if side else image for image in images])
    assert preparation.speckled and learn(images, labels=labels[rows].tolist()) == preparation
