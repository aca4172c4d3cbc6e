import io

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

from handful import ImageClassifier, InputError, load
from handful.model import storage

RECIPES = [
    {"pretrained": False},
    {"features": "scene-315"},
    {"features": "pixels", "size": 8, "encoder": "cae", "hidden": (12, 6), "settings": {"max_steps": 60}},
    {
        "features": "hog",
        "size": 16,
        "encoder": "rbm",
        "columns": "per-class",
        "hidden": (8,),
        "settings": {"max_steps": 60},
    },
]


@pytest.mark.parametrize("seed", range(8))
def test_a_loaded_model_answers_as_the_fitted_one(tmp_path, take_digits, seed):
    random = np.random.default_rng(seed)
    digits = random.choice(10, random.integers(2, 5), replace=False)
    images, labels = take_digits({digit: random.integers(3, 6) for digit in digits})
    names = np.array(["=1+1", "007", "NA", "größe", "../x", "猫", 'a"b', "<b>", "None", "c d"])
    labels = [labels, names[labels], labels / 2][seed % 3]
    fitted = ImageClassifier(**RECIPES[seed % 4], random_state=seed).fit(images, labels)
    fitted.save(tmp_path / "m")
    loaded, new = load(tmp_path / "m"), take_digits(dict.fromkeys(range(10), 2), skip=20)[0]
    np.testing.assert_allclose(loaded.predict_proba(new), fitted.predict_proba(new), atol=1e-6)
    assert [each.status for each in loaded.assess(new)] == [each.status for each in fitted.assess(new)]
    assert loaded.error_ == fitted.error_
    assert loaded.classes_.tolist() == sorted(set(labels.tolist()))

    loaded.fit(images, labels).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "m").read_bytes()


def test_the_file_holds_no_path_exif_or_picture(tmp_path):
    random = np.random.default_rng(0)
    exif = Image.Exif()
    exif[0x010F] = "SecretCamera"
    pictures = random.integers(0, 256, (6, 64, 64), np.uint8)
    for number, pixels in enumerate(pictures):
        (folder := tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(folder / f"patient{number}.png", exif=exif)
    ImageClassifier(pretrained=False).fit(tmp_path).save(tmp_path / "m")
    contents = (tmp_path / "m").read_bytes()
    for secret in (b"SecretCamera", b"patient", str(tmp_path).encode(), pictures[0, 0].tobytes()):
        assert secret not in contents
    assert all(array.shape[-1] not in (64, 64 * 64) for array in load_file(tmp_path / "m").values())


def test_any_flipped_byte_or_cut_is_noticed(tmp_path, digit_model):
    sound = digit_model.read_bytes()
    header = 8 + int.from_bytes(sound[:8], "little")
    random = np.random.default_rng(0)
    for place in [*random.integers(0, header - 8, 60), *random.integers(header, len(sound), 10)]:
        for damaged in (sound[:place], sound[:place] + bytes([sound[place] ^ 0x10]) + sound[place + 1 :]):
            (tmp_path / "m").write_bytes(damaged)
            with pytest.raises(InputError, match=r"damaged|format"):
                load(tmp_path / "m")


def test_other_files_are_refused_by_name(tmp_path):
    save_file({"weights": np.zeros(3)}, tmp_path / "other")
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    (tmp_path / "pickle").write_bytes(pickled.getvalue())
    for name, cause in (
        ("other", "not a handful"),
        ("pickle", "not a handful"),
        ("gone", "No such"),
        (".", "cannot be read"),
    ):
        with pytest.raises(InputError, match=cause):
            load(tmp_path / name)


def test_a_newer_format_asks_for_an_upgrade(tmp_path, digit_model, monkeypatch):
    model = load(digit_model)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        model.save(tmp_path / "m")
    with pytest.raises(InputError, match="Upgrade handful"):
        load(tmp_path / "m")


def test_a_full_disk_leaves_the_earlier_model_whole(tmp_path, digit_model, monkeypatch):
    (tmp_path / "m").write_bytes(digit_model.read_bytes())

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        load(digit_model).save(tmp_path / "m")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [digit_model.read_bytes()]
