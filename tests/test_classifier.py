import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from handful import ImageClassifier, InputError, load, suggest
from handful.datasets import iter_items
from handful.features.transformers import HOG

pytestmark = pytest.mark.filterwarnings("ignore:.*(no better than guessing|too few)")


def plain(**options):
    return ImageClassifier(pretrained=False, **options)


def test_ten_digits_are_learned_from_ten_images_each_and_the_error_is_stated(take_digits):
    model = plain().fit(*take_digits(dict.fromkeys(range(10), 10)))
    images, labels = take_digits(dict.fromkeys(range(10), 40), skip=10)
    error = 1 - model.score(images, labels)
    assert error < 0.06 and model.error_.low <= error <= model.error_.high
    assert model.predict_proba(images).max(axis=1).mean() == pytest.approx(1 - error, abs=0.06)
    assert sum(model.view_weights_.values()) == pytest.approx(1)
    assert np.mean([each.status == "unfamiliar" for each in model.assess(images)]) < 0.08


def test_paths_arrays_and_pil_images_give_one_answer_alone_or_in_a_batch(digit_model, digit_folders):
    model, paths = load(digit_model), sorted(digit_folders.glob("test/*/*"))
    expected = model.predict_proba(paths)
    pictures = [Image.open(path).copy() for path in paths]
    for same in (
        digit_folders / "test",
        pictures,
        np.stack(pictures),
        [each.convert("RGB") for each in pictures],
    ):
        np.testing.assert_allclose(model.predict_proba(same), expected, atol=1e-5)
    np.testing.assert_allclose(
        np.vstack([model.predict_proba([path]) for path in paths]), expected, atol=1e-5
    )


def test_another_kind_of_picture_is_unfamiliar(digit_model):
    noise = np.random.default_rng(0).integers(0, 256, (5, 40, 40), np.uint8)
    assert {each.status for each in load(digit_model).assess(noise)} == {"unfamiliar"}


def test_a_class_of_one_image_is_predicted_and_said_to_be_untested(take_digits):
    model = plain().fit(*take_digits({0: 1, 1: 10, 7: 10}))
    assert np.mean(model.predict(take_digits({0: 30}, skip=5)[0]) == 0) > 0.8
    assert model.error_.high > 1 / 3 and any("leaves out '0'" in note for note in model.notes_)


def test_one_image_in_every_class_gives_labels_but_no_estimate(take_digits):
    with pytest.warns(UserWarning, match="too few"):
        model = plain().fit(*take_digits({0: 1, 1: 1}))
    images, labels = take_digits({0: 10, 1: 10}, skip=1)
    assert model.score(images, labels) > 0.7 and model.error_.estimate is None
    assert "ok" not in {each.status for each in model.assess(images)}


def test_a_class_of_3_against_150_is_predicted(take_digits):
    model = plain(effort="fast").fit(*take_digits({3: 3, 8: 150}))
    assert np.mean(model.predict(take_digits({3: 50}, skip=3)[0]) == 3) > 0.7


def test_repeats_and_groups_cannot_flatter_the_estimate(take_digits):
    images = take_digits({5: 20})[0]
    labels = np.arange(20) % 2
    assert plain().fit(np.tile(images, (2, 1, 1)), np.tile(labels, 2)).error_.estimate > 0.25

    random = np.random.default_rng(0)
    tints = random.integers(20, 200, (20, 1, 1, 3))
    photos = (tints.repeat(3, axis=0) + random.integers(0, 40, (60, 16, 16, 3))).astype(np.uint8)
    alone, grouped = (plain().fit(photos, labels.repeat(3), groups) for groups in (None, np.arange(60) // 3))
    assert alone.error_.estimate < 0.1 and grouped.error_.estimate > 0.25


def test_mirrored_and_turned_copies_are_left_out_with_their_original():
    photos = np.random.default_rng(0).integers(0, 256, (12, 40, 40, 3), np.uint8)
    copies = np.concatenate([photos, photos[:, :, ::-1], np.rot90(photos, axes=(1, 2))])
    model = plain().fit(copies, np.arange(36) % 2)
    assert [len(each.paths) for each in model.findings_ if each.kind == "duplicate"] == [3] * 12
    assert model.error_.estimate > 0.2
    assert "duplicate" not in {each.kind for each in plain().fit(copies[:24], np.arange(24) // 12).findings_}


def test_predict_gives_labels_back_as_they_were_given(take_digits):
    images, labels = take_digits({0: 4, 1: 4})
    names = np.array([" zero", "une\u0301"])[labels]
    assert plain().fit(images, names).score(images, names) == 1


def test_an_array_is_one_image_or_many_by_the_models_bands():
    random = np.random.default_rng(0)
    grey = random.integers(0, 256, (6, 16, 12), np.uint8)
    model = plain().fit(grey, [0, 1] * 3)
    assert (len(model.predict(grey)), len(model.predict(grey[0]))) == (6, 1)
    colour = plain().fit(random.integers(0, 256, (6, 16, 16, 3), np.uint8), [0, 1] * 3)
    for fitted, unclear in ((model, grey.reshape(6, -1)), (colour, grey[:3])):
        with pytest.raises(InputError, match="one image or several"):
            fitted.predict(unclear)


@pytest.mark.parametrize("kind", [np.asarray, torch.as_tensor])
def test_one_image_with_its_bands_first_never_becomes_three(digit_model, take_digits, kind):
    image, model = kind(np.zeros((3, 20, 24), np.uint8)), load(digit_model)
    for call in (
        model.predict,
        model.assess,
        HOG().fit_transform,
        lambda X: list(iter_items(X)),
        lambda X: suggest(X, pretrained=False),
        lambda X: plain().fit(X, [0, 1, 0]),
        lambda X: plain().fit(*take_digits({0: 3, 1: 3}), unlabelled=X),
    ):
        with pytest.raises(InputError, match="one image or several"):
            call(image)
    assert (len(model.predict([image])), len(model.predict(list(image)))) == (1, 3)


@pytest.fixture
def frame(digit_folders):
    paths = sorted(digit_folders.glob("train/[oz]*/*"))
    digits = [int(path.parent.name == "one") for path in paths]
    return pd.DataFrame({"writer": np.arange(16) // 2, "file": paths, "label": digits}, np.arange(16)[::-1])


def test_a_data_frame_is_a_label_table(frame):
    model = ImageClassifier(features="pixels", group_column="writer").fit(frame)
    assert model.classes_.tolist() == [0, 1] and len(set(model._training.examples.groups)) == 8
    assert model._training.examples.columns[2] == {"writer": "1"}
    for same in (frame, frame[["file"]], frame["file"], frame.set_index("file")):
        assert model.predict(same).tolist() == frame["label"].tolist()
    gap = frame.iloc[[0, 0, 1]].assign(file=[*frame["file"].iloc[[0, 0]], None])
    assert [each.status == "unreadable" for each in model.assess(gap)] == [False, False, True]


def test_labels_and_groups_may_come_beside_a_frame(frame):
    letters = frame["label"].map({0: "a", 1: "A"})
    for X, y in (
        (frame[["file"]], letters),
        (frame, letters.to_frame()),
        (frame["file"], letters.to_frame()),
    ):
        model = ImageClassifier(features="pixels").fit(X, y, groups=frame[["writer"]])
        assert model.score(X, y) == 1 and len(set(model._training.examples.groups)) == 8
    with pytest.raises(InputError, match="16 images but 3 labels"):
        plain().fit(frame, letters[:3])


def test_predict_warns_of_files_that_it_passes_over(digit_model, make_images, here):
    make_images("card/1.png")
    (here / "card/2.avi").write_text("film")
    with pytest.warns(UserWarning, match=r"passed over: .*2\.avi"):
        assert len(load(digit_model).predict("card")) == 1


def test_every_band_is_used():
    random = np.random.default_rng(0)
    images, labels = random.integers(0, 150, (24, 16, 16, 13), np.uint8), np.arange(24) % 2
    images[labels == 1, :, :, 11] += 60
    model = plain().fit(images[:12], labels[:12])
    assert model.score(images[12:], labels[12:]) == 1
    assert "13" in model.assess([images[0, :, :, :3]])[0].note


def test_flat_and_tiny_images_give_finite_probabilities():
    images = [
        np.full(shape, level, np.uint8) for level in (10, 200) for shape in ((1, 1), (20, 2000), (9, 9))
    ]
    model = plain().fit(images, [0, 0, 0, 1, 1, 1])
    assert np.isfinite(model.predict_proba(images)).all()
    assert model.predict(images).tolist() == [0, 0, 0, 1, 1, 1]


def test_unlabelled_images_are_used_once_each(take_digits):
    images, labels = take_digits({3: 3, 5: 3, 8: 3})
    pool = take_digits({3: 60, 5: 30, 8: 15}, skip=3)[0]
    model = plain().fit(images, labels, unlabelled=np.concatenate([pool, pool[:5], images]))
    assert any(note.startswith("Of the 105 unlabelled images") for note in model.notes_)
    test = take_digits({3: 80, 5: 80, 8: 80}, skip=70)
    assert model.score(*test) > plain().fit(images, labels).score(*test)


def test_scikit_learns_tools_work(take_digits):
    images, labels = take_digits({0: 6, 1: 6})
    assert cross_val_score(plain(), images, labels, cv=2).min() > 0.8
    pipeline = make_pipeline(FunctionTransformer(np.invert), ImageClassifier(features="pixels"))
    search = GridSearchCV(pipeline, {"imageclassifier__size": [1, 8]}, cv=2).fit(images, labels)
    assert search.best_params_ == {"imageclassifier__size": 8}
    assert pickle.loads(pickle.dumps(search)).predict(images).tolist() == labels.tolist()
    with pytest.raises(NotFittedError):
        clone(search.best_estimator_[-1]).predict(images)


@pytest.mark.parametrize("kind", [np.random.RandomState, np.random.default_rng])
def test_a_generator_may_give_the_seed(take_digits, kind):
    images, labels = take_digits({3: 8, 8: 8})
    options = {"features": "pixels", "size": 8, "encoder": "dae", "hidden": 4, "settings": {"max_steps": 5}}
    first, again, other = (
        ImageClassifier(**options, random_state=kind(seed)).fit(images, labels).predict_proba(images)
        for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_bad_input_gets_a_clear_error(take_digits, digit_model, tmp_path):
    images, labels = take_digits({0: 3, 1: 3})
    for call, cause in (
        (lambda: plain().fit(images), "Give labels"),
        (lambda: plain().fit(images, labels[:4]), "6 images but 4 labels"),
        (lambda: plain().fit(images, [1] * 6), "at least two classes"),
        (lambda: plain(effort="hard").fit(images, labels), "effort"),
        (lambda: load(digit_model).predict([tmp_path / "gone.png"]), "gone.png"),
    ):
        with pytest.raises(InputError, match=cause):
            call()
