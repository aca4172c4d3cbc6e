import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from handful import InputError
from handful.autoencoders import ContractiveAutoencoder
from handful.features import HOG, CentredPixels, Pixels, SmoothPixels


@pytest.mark.parametrize("kind", [Pixels, SmoothPixels, CentredPixels, HOG])
def test_a_transformer_gives_what_the_command_gives(kind, command, digit_folders, tmp_path):
    words = ["--features", kind.view, "--size", 16, "--crop", 6, "-o", tmp_path / "f.npz"]
    assert command("features", digit_folders / "train", *words)[0] == 0
    written, transformer = np.load(tmp_path / "f.npz"), clone(kind(16, crop=6))
    np.testing.assert_array_equal(transformer.fit_transform(iter(written["paths"])), written["features"])
    assert len(transformer.get_feature_names_out()) == written["features"].shape[1]


def test_a_papers_pipeline_starts_from_files(digit_folders):
    train, test = (sorted(digit_folders.glob(f"{part}/*/*")) for part in ("train", "test"))
    encoder = ContractiveAutoencoder(16, max_steps=100, random_state=0)
    search = GridSearchCV(
        make_pipeline(Pixels(), encoder, LogisticRegression()), {"pixels__size": [1, 8]}, cv=2
    )
    search.fit(train, [path.parent.name for path in train])
    assert search.best_params_ == {"pixels__size": 8}
    assert pickle.loads(pickle.dumps(search)).score(test, [path.parent.name for path in test]) > 0.9


def test_bad_input_gets_a_clear_error(digit_folders, tmp_path):
    for call, cause in (
        (lambda: HOG().fit([]), "at least one image"),
        (lambda: Pixels().fit_transform(np.zeros((100, 64), np.uint8)), "a row for each"),
        (lambda: Pixels().fit(digit_folders, ["a", "b"]), "but 2 labels"),
        (lambda: Pixels(0).fit(digit_folders), "size must be"),
        (lambda: Pixels().fit(digit_folders).transform([tmp_path / "gone.png"]), "gone.png"),
    ):
        with pytest.raises(InputError, match=cause):
            call()


def test_labels_keep_the_crop_from_cutting_off_what_tells_classes_apart():
    random, radius = np.random.default_rng(0), np.hypot(*np.mgrid[-64:64, -64:64])
    core, membrane = 6 + 90 * np.exp(-(radius**2) / 60), 3 * np.exp(-((radius - 42) ** 2) / 8)
    y = np.arange(12) % 2
    images = [(2 * random.poisson(core + label * membrane)).clip(0, 255).astype(np.uint8) for label in y]
    assert Pixels().fit(images).preparation_.geometry.mode == "crop"
    pipeline = make_pipeline(Pixels(), LogisticRegression()).fit(images, y)
    assert pipeline[0].preparation_.geometry.mode == "whole"
