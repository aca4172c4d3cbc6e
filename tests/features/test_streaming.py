"""No GPU is needed: the processor's graph stands in for it."""

import multiprocessing
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from handful import ImageClassifier
from handful.errors import DeviceMemoryError
from handful.features import computing, machine, streaming
from handful.features.backbone.embedding import backbone_input
from handful.features.backbone.weights import DINOV2, find_backbone
from handful.features.batch import Batch
from handful.features.cache import FILE_NAME
from handful.features.extractor import Extractor
from handful.features.on_device import resized_on
from handful.images.geometry import Geometry
from handful.runtime.threads import thread_limit
from tests.pictures import landscape

GPU = "cpu:0"  # PyTorch takes it, and it is not "cpu"


@pytest.fixture(scope="module")
def model(digit_folders):
    return ImageClassifier(effort="fast").fit(digit_folders / "train")


@pytest.fixture
def passes(monkeypatch):
    """The device and the number of images of each call to a backbone."""
    calls, runner_for = [], computing.runner_for

    def stand_in(backbone, device, local_copy):
        return lambda images: (
            calls.append((device, len(images))) or runner_for(backbone, "cpu", None)(np.asarray(images))
        )

    monkeypatch.setattr(computing, "runner_for", stand_in)
    monkeypatch.setattr(machine, "has_gpu_driver", lambda: True)
    monkeypatch.setattr(machine, "resolve_device", lambda name: name.replace("auto", GPU))
    return calls


def test_arrays_and_the_rest_of_a_long_run_stay_out_of_the_cache(
    model, digit_folders, take_digits, tmp_path, monkeypatch
):
    monkeypatch.setenv("HANDFUL_CACHE", str(tmp_path))
    monkeypatch.setattr(streaming, "KEPT_IMAGES", 8)
    model.predict(take_digits({0: 4}, skip=100)[0])
    model.predict(digit_folders / "test")
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as cache:
        assert cache.execute("SELECT count(*) FROM entries").fetchone() == (8,)


def test_a_small_job_never_starts_the_gpu(passes, digit_folders, monkeypatch):
    monkeypatch.setattr(machine, "resolve_device", lambda name: name if name == "cpu" else pytest.fail(name))
    ImageClassifier(effort="fast", cache=False).fit(digit_folders / "train").predict(
        digit_folders / "test" / "one"
    )
    assert {device for device, _ in passes} == {"cpu"}


def test_a_large_job_is_read_in_other_processes_and_gives_the_same_rows(
    model, passes, digit_folders, monkeypatch
):
    files = sorted((digit_folders / "test").glob("*/*"))[::2]
    # The last would need more memory than a reader has.
    images = ["absent.png", *files, np.zeros((13_000, 13_000), np.uint8)]
    expected = model.set_params(cache=False).assess(images)
    model.set_params(cache=True)
    passes.clear()
    for module, name, value in (
        (streaming, "LEAST_FED_IMAGES", 5),
        (streaming, "GPU_BATCH", 13),
        (machine, "GPU_START_SECONDS", 0),
    ):
        monkeypatch.setattr(module, name, value)
    see, read_here = Batch._see, []
    monkeypatch.setattr(
        Batch, "_see", lambda self, item, *more: read_here.append(item) or see(self, item, *more)
    )
    with thread_limit(2):
        found = model.assess(iter(images))
    assert (GPU, 12) in passes and len(read_here) == 1
    assert [(each.path, each.label, each.status) for each in found] == [
        (each.path, each.label, each.status) for each in expected
    ]
    np.testing.assert_allclose(found[5].probabilities, expected[5].probabilities, atol=0.02)


def test_a_pools_worker_reads_a_large_job_itself(model, passes, digit_folders, monkeypatch):
    monkeypatch.setattr(streaming, "LEAST_FED_IMAGES", 2)
    monkeypatch.setattr(machine, "GPU_START_SECONDS", 0)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    assert len(model.predict(sorted((digit_folders / "test").glob("*/*"))[:3])) == 3


def test_picking_the_images_in_doubt_counts_as_work_on_the_device():
    class OnFullDevice:
        def __getitem__(self, rows):
            raise RuntimeError("CUDA out of memory")

    known = {computing.input_key("closer"): OnFullDevice()}
    with pytest.raises(DeviceMemoryError):
        computing.ImageFeatures([], Extractor(), machine.Machine(GPU), known).take(np.arange(2))


@pytest.mark.parametrize(("mode", "bands"), [("whole", 3), ("pad", 1), ("crop", 3)])
def test_the_device_resizes_as_the_processor_does(mode, bands):
    geometry, extractor = Geometry(mode, 256), Extractor(backbones={"main": find_backbone(DINOV2, 140)})
    sizes = (500, 375), (90, 200), (500, 375), (20, 20)
    images = [np.asarray(landscape(seed).resize(size))[..., :bands] for seed, size in enumerate(sizes)]
    prepared = list(map(geometry.apply, images))
    found = resized_on("cpu", images if mode == "whole" else prepared, geometry, extractor)
    expected = dict(computing.ImageFeatures(prepared, Extractor(), machine.Machine(cache=None)))
    expected[computing.input_key("main")] = np.stack([backbone_input(each, 140) for each in prepared])
    for key, values in expected.items():
        gaps = np.abs(np.asarray(found[key]).astype(int) - values)
        assert found[key].shape == values.shape and gaps.max() <= 1 and gaps.mean() < 0.05, key
