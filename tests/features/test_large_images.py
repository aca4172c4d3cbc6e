import subprocess
import sys
import tracemalloc

import msgspec
import numpy as np
import pytest
from PIL import Image

from handful.analysis.occlusion import find_evidence
from handful.datasets import collect_images, iter_items
from handful.features.cache import FeatureCache
from handful.features.computing import ImageFeatures
from handful.features.extraction import extract
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.features.pixels import merged_bands
from handful.images import sampling
from handful.images.preparation import learn_preparation
from handful.model.prediction import assess_items
from handful.model.recipe import Recipe
from handful.model.storage import encode_model, load_model
from handful.runtime.threads import thread_limit
from handful.training.fusion_recipe import choose_extractor
from handful.training.pipeline import train

UNCACHED = Machine("cpu", cache=None)

CAPPED = """
import resource, sys
from handful.cli.main import run

model, small, large, room = sys.argv[1:]
run(["predict", model, small, "--threads", "1"])  # so that every library is loaded
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + int(room) * 10**6,) * 2)
sys.exit(run(["predict", model, large, "--threads", "16"]))
"""

RESIDENT = """
import re, sys
from handful.datasets import iter_items
from handful.images.sampling import sample_pictures
from handful.runtime.threads import thread_limit

for threads in (1, 16):
    with thread_limit(threads):
        sample_pictures(list(iter_items(sys.argv[1:] * threads)), None)
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def noise(*shape, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape).astype(dtype)


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 10**6
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
@pytest.mark.parametrize(
    ("name", "room", "code"), [("large.png", 400, 0), ("large.png", 70, 1), ("large.jpg", 30, 1)]
)
def test_a_sound_image_is_never_unreadable_for_want_of_memory(here, digit_model, name, room, code):
    Image.new("L", (28, 28)).save("small.png")
    Image.new("RGB", (5000, 4000)).save(name, compress_level=1, progressive=True)
    arguments = [sys.executable, "-c", CAPPED, digit_model, "small.png", name, str(room)]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == code and "unreadable" not in done.stdout
    assert (f"not enough memory for {name}" in done.stderr) == bool(code)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the resident size as Linux gives it")
def test_what_a_thread_frees_does_not_stay_resident(here, monkeypatch):
    Image.new("RGB", (3000, 3000)).save("large.png", compress_level=1)
    monkeypatch.setenv("HANDFUL_MEMORY", "120")
    one, sixteen = map(int, subprocess.check_output([sys.executable, "-c", RESIDENT, "large.png"]).split())
    assert sixteen - one < 200_000  # kilobytes


def test_threads_do_not_multiply_the_memory_of_large_images(here, monkeypatch):
    np.save("cube.npy", noise(320, 320, 40))  # 4 MB, and 2.6 MB once prepared
    items = list(iter_items(["cube.npy"] * 64))
    preparation = learn_preparation(items[:1])
    monkeypatch.setenv("HANDFUL_MEMORY", "40")
    with thread_limit(8):
        assert peak_megabytes(lambda: extract(items, preparation, Extractor(), UNCACHED)) < 30


def test_large_and_small_images_keep_their_rows(monkeypatch):
    images = [noise(side, side, 3, seed=seed) for seed, side in enumerate((20, 60, 60, 20, 20, 60))]
    items = list(iter_items([*images[:2], "absent.png", *images[2:]]))
    monkeypatch.setattr("handful.features.batch.BATCHED_IMAGE_BYTES", 5000)
    extracted = extract(items, learn_preparation(items), Extractor(), UNCACHED)
    assert extracted.rows.tolist() == [0, 1, 3, 4, 5, 6]
    assert np.array_equal(extracted.features["tint"], ImageFeatures(images, Extractor(), UNCACHED)["tint"])


def test_the_sample_is_thinned_by_bytes_but_never_for_colour(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_BYTES", 1000)
    items = list(iter_items([noise(640, 640, 3, dtype=np.float32), noise(640, 640, 16)]))
    shapes = [picture.pixels.shape for picture in sampling.sample_pictures(items, None)]
    assert shapes == [(640, 640, 3), (320, 320, 16)]


def test_every_band_counts_in_the_mean_of_its_neighbours():
    image = np.array([[[0, 10, 255, 255, 1, 2, 9]]], np.uint8)
    assert merged_bands(image, 3).tolist() == [[[5, 255, 4]]]
    assert merged_bands(image, 7) is merged_bands(image, None) is image


@pytest.mark.parametrize(("bands", "passes"), [(3, 1), (13, 5), (40, 5)])
def test_new_models_make_at_most_five_passes(bands, passes):
    image = noise(48, 48, bands)
    preparation = learn_preparation([next(iter_items([image]))])
    extractor = choose_extractor(Recipe(pretrained=False), preparation, UNCACHED)
    features = ImageFeatures([image], extractor, UNCACHED)
    assert (features["scene"].size, features["levels"].size) == (540 * passes, 14 * bands)
    assert (extractor.most_bands is None) == (bands <= 13)


def test_an_earlier_model_sees_every_band_though_it_shares_the_cache(tmp_path):
    earlier = msgspec.convert({"fixed": ["scene"], "size": None, "backbones": {}}, Extractor)
    machine, images = Machine("cpu", cache=FeatureCache(tmp_path)), [noise(32, 32, 21)]
    for extractor, passes in [(earlier, 7), (Extractor(("scene",), most_bands=15), 5)] * 2:
        assert ImageFeatures(images, extractor, machine)["scene"].size == 540 * passes


def test_a_class_that_shows_in_one_band_of_200_is_learned(here):
    def cube(number):
        pixels = np.random.default_rng(number).normal(1000, 50, (24, 24, 200))
        pixels[..., 77] += 100 * (number % 2)
        np.save(f"{number}.npy", pixels.astype(np.uint16))
        return f"{number}.npy"

    files, labels = list(map(cube, range(40))), ["plain", "marked"] * 20
    model = train(collect_images(files[:20], labels[:20]), Recipe(pretrained=False), machine=UNCACHED).model
    (here / "model").write_bytes(encode_model(model))
    model = load_model(here / "model")
    assert [each.label for each in assess_items(model, iter_items(files[20:]), UNCACHED)] == labels[20:]

    image = noise(192, 192, 200)  # 7 MB, of which a heat map makes 37 copies
    with thread_limit(2), pytest.MonkeyPatch.context() as patch:
        patch.setenv("HANDFUL_MEMORY", "100")
        assert peak_megabytes(lambda: find_evidence(model, image, 0, UNCACHED)) < 150
