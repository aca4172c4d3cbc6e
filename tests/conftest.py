import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from handful.cli.main import run  # before any test module, so that no library's telemetry starts

pytest_plugins = ["tests.cluster_fixture", "tests.file_fixtures"]


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HANDFUL_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv(
            "HANDFUL_GRAPHS", os.environ.get("HANDFUL_TEST_GRAPHS") or str(tmp_path_factory.mktemp("graphs"))
        )
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("HANDFUL_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real image sets are absent; set HANDFUL_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def digit_images():
    """scikit-learn's digits as (uint8 images, labels), shuffled."""
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    return (digits.images[order] * 15).astype(np.uint8), digits.target[order]


@pytest.fixture(scope="session")
def take_digits(digit_images):
    """`take_digits({3: 5, 8: 2}, skip=10)` gives five threes and two eights, after the first ten of each."""
    images, labels = digit_images

    def take(counts, skip=0):
        rows = np.concatenate(
            [np.flatnonzero(labels == digit)[skip : skip + n] for digit, n in counts.items()]
        )
        return images[rows], labels[rows]

    return take


@pytest.fixture(scope="session")
def digit_folders(tmp_path_factory, take_digits):
    """train/ and test/, each with the class folders zero, one and seven."""
    root = tmp_path_factory.mktemp("digits")
    names = {0: "zero", 1: "one", 7: "seven"}
    for part, skip in (("train", 0), ("test", 50)):
        for number, (image, digit) in enumerate(
            zip(*take_digits(dict.fromkeys(names, 8), skip), strict=True)
        ):
            (root / part / names[digit]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(root / part / names[digit] / f"{number:02}.png")
    return root


@pytest.fixture(scope="session")
def digit_model(tmp_path_factory, digit_folders):
    path = tmp_path_factory.mktemp("model") / "digits.handful"
    assert run(["fit", str(digit_folders / "train"), "-o", str(path), "--no-pretrained"]) == 0
    return path


@pytest.fixture
def command(capsys):
    """Run `handful` in this process, and return its exit code, output and messages."""

    def call(*words):
        capsys.readouterr()
        code = run([str(word) for word in words])
        return code, *capsys.readouterr()

    return call
