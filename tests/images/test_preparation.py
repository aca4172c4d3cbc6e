import numpy as np
import pytest
from PIL import Image

from handful.datasets import iter_items
from handful.images.preparation import learn_preparation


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
