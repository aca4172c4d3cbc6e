import numpy as np
import pytest

from handful.datasets import iter_items
from handful.errors import InputError, UnreadableImageError
from handful.images import learn_intensity

COPIES = {
    "8-bit": lambda image: image,
    "times 257": lambda image: image.astype(np.uint16) * 257,
    "times 256": lambda image: image.astype(np.uint16) * 256,
    "16-bit, same values": lambda image: image.astype(np.uint16),
    "int64": lambda image: image.astype(np.int64),
    "float 0 to 1": lambda image: (image / 255).astype(np.float32),
    "float 0 to 255": lambda image: image.astype(np.float64),
}


def picture(array):
    return next(iter_items([array])).read()


def learned(images):
    return learn_intensity([picture(image) for image in images])


def noise(low, high, dtype, bands=1, seed=0):
    return np.random.default_rng(seed).uniform(low, high, (20, 24, bands)).astype(dtype)


@pytest.mark.parametrize("trained", COPIES)
@pytest.mark.parametrize("given", COPIES)
def test_8_bit_image_saved_another_way_is_the_same_image(photo, trained, given):
    intensity = learned(map(COPIES[trained], [photo, photo // 8]))
    for image in (photo, photo // 8):
        assert np.array_equal(intensity.apply(picture(COPIES[given](image))), image)


@pytest.mark.parametrize("scale", [1, 255, 1023, 4095, 16383, 65535])
def test_8_bit_model_takes_deep_images_on_a_standard_scale(photo, scale):
    exact = (photo + noise(-0.3, 0.3, float)[0, 0]).clip(0, 255) * scale / 255
    deep = exact if scale <= 255 else np.rint(exact).astype(np.uint16)
    assert np.array_equal(learned([photo]).apply(picture(deep)), photo)


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (-2.1, 2.6), (0, 5), (0, 1e6)])
def test_8_bit_model_refuses_other_scales(photo, low, high):
    with pytest.raises(UnreadableImageError, match="not the scale of the training images"):
        learned([photo]).apply(picture(noise(low, high, np.float32, 3)))


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 4095, "u2"),
        (0, 700, "u2"),
        (29000, 30000, "u2"),
        (-900, 900, "i2"),
        (0, 1e-6, "f4"),
        (-30, 5, "f4"),
    ],
)
def test_brightness_differences_survive(low, high, dtype):
    third = (high - low) / 3
    dark, bright = noise(low, low + third, dtype), noise(high - third, high, dtype)
    intensity = learned([dark, bright])
    dark, bright = intensity.apply(picture(dark)), intensity.apply(picture(bright))
    assert bright.mean() - dark.mean() > 120
    assert len(np.unique(dark)) > 50 and len(np.unique(bright)) > 50


def test_nearly_black_frames_stay_dark():
    empty, full = noise(0, 9, np.uint16), noise(0, 4095, np.uint16)
    assert learned([empty, full]).apply(picture(empty)).max() <= 1


def test_one_wild_image_or_unmarked_no_data_does_not_crush_the_rest():
    images = [noise(300, 700, np.uint16, seed=seed) for seed in range(12)]
    images[0] = noise(0, 60000, np.uint16)
    for image in images[1:6]:
        image[:4] = 65535
    assert np.ptp(learned(images).apply(picture(images[-1]))) > 50


def test_each_band_has_its_own_range_but_colours_share_one():
    bands = noise(0, 1, np.float32, 4) * [10, 100, 1000, 9000]
    assert np.ptp(learned([bands]).apply(picture(bands)), axis=(0, 1)).min() > 200
    colour = noise(0, 1, np.float32, 3) * [150, 300, 600]
    means = learned([colour]).apply(picture(colour)).mean(axis=(0, 1))
    assert means / means[0] == pytest.approx([1, 2, 4], rel=0.15)


def test_holes_change_nothing_else():
    whole = noise(5, 9, np.float32)
    holed = whole.copy()
    holed[:5] = np.nan
    mapped = learned([whole, holed]).apply(picture(holed))
    assert np.array_equal(mapped[5:], learned([whole]).apply(picture(whole))[5:])
    assert np.unique(mapped[:5]) == pytest.approx([np.median(mapped[5:])], abs=1)


def test_grey_and_colour_mix(photo):
    grey = photo[..., :1]
    assert learned([grey, grey.repeat(3, axis=2)]).bands == 1
    intensity = learned([grey, grey, photo])
    assert intensity.bands == 3
    assert [intensity.apply(picture(image)).shape[2] for image in (grey, photo)] == [1, 3]


def test_majority_decides_the_band_count(photo):
    intensity = learned([photo, noise(0, 900, "u2", 13), noise(0, 900, "u2", 13)])
    with pytest.raises(UnreadableImageError, match="3 bands, but the training images have 13"):
        intensity.apply(picture(photo))


def test_deep_model_refuses_8_bit_and_other_units(photo):
    intensity = learned([noise(290, 700, np.uint16)])
    for image in (photo, photo * np.uint16(257), noise(0, 1, np.float32), noise(20000, 60000, np.uint16)):
        with pytest.raises(UnreadableImageError, match="training images"):
            intensity.apply(picture(image))


def test_training_set_of_mixed_types_keeps_every_image():
    images = [noise(0, 255, np.uint8), noise(0, 65535, np.uint16), noise(0, 1, np.float32)]
    intensity = learned([*images, images[1]])
    for image in images:
        assert np.abs(intensity.apply(picture(image)).astype(int) - images[0]).max() <= 1


@pytest.mark.parametrize("shape", [(1, 1), (20, 2000), (6, 6, 2)])
@pytest.mark.parametrize("value", [0, 0.3, 700, -4.5])
@pytest.mark.filterwarnings("error")
def test_flat_and_oddly_shaped_images(shape, value):
    mapped = learned([np.full(shape, value)]).apply(picture(np.full(shape, value)))
    assert mapped.shape[:2] == shape[:2] and np.ptp(mapped) == 0


def test_nothing_readable_is_an_error():
    with pytest.raises(InputError, match="None of the images"):
        learn_intensity([])
