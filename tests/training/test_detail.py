"""Patch views on made-up plates, whose flaws are a few pixels wide."""

import csv
import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

import handful
from handful import ImageClassifier, InputError
from handful.cli.main import run
from handful.datasets import collect_images
from handful.features.backbone.weights import DINOV2, find_backbone
from handful.features.detail.patches import PatchReader
from handful.features.detail.views import Detail
from handful.features.machine import Machine
from handful.graphs import Tensor
from handful.graphs.running import open_session
from handful.graphs.tracing import trace
from handful.graphs.vectors import unit
from handful.heads.labels import Labels
from handful.images.geometry import Geometry
from handful.model.export import exported
from handful.model.recipe import Recipe
from handful.model.storage import load_model
from handful.training import detail_trial
from handful.training.detail_recipe import fit_detail
from handful.training.detail_trial import with_detail
from handful.training.pipeline import extract_training_data
from tests.exported import assert_same_answers
from tests.pictures import landscape, plate

KINDS = {"b": None, "a": "scratch", "c": "pit"}  # names that give no hint


def save(folder, seeds, flaw=None):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        Image.fromarray(plate(seed, flaw)[0]).save(folder / f"{seed}.png")


def rows_of(path):
    return list(csv.DictReader(path.open(encoding="utf-8-sig")))


@pytest.fixture(scope="module")
def plates(tmp_path_factory):
    root = tmp_path_factory.mktemp("plates")
    for number, (name, flaw) in enumerate(KINDS.items()):
        save(root / "train" / name, range(100 * number, 100 * number + 5), flaw)
        save(root / "test" / name, range(100 * number + 50, 100 * number + 52), flaw)
    save(root / "good", range(10))
    return root


@pytest.fixture(scope="module")
def detector(plates):
    assert run(["fit", str(plates / "good"), "--normal", "good", "-o", str(plates / "detector.handful")]) == 0
    return plates / "detector.handful"


def test_fit_finds_the_normal_class_by_itself_and_adds_no_column(plates, command, tmp_path, monkeypatch):
    monkeypatch.setattr(detail_trial, "SOLVED_ERROR", 0)  # on plates so even, the whole image would do
    code, output, _ = command("fit", plates / "train", "-o", tmp_path / "m.handful", "--json")
    assert code == 0 and json.loads(output)["normal"] == "b"
    command("predict", tmp_path / "m.handful", plates / "test", "-o", tmp_path / "out.csv")
    rows = rows_of(tmp_path / "out.csv")
    assert [row["label"] for row in rows] == list("aabbcc") and "anomaly" not in rows[0]


def test_a_detector_flags_flaws_and_points_at_them(detector):
    model, flawed = handful.load(detector), [plate(50, "scratch"), plate(51, "pit", (420, 280))]
    answers = model.assess([image for image, _ in flawed] + [plate(52)[0]])
    assert [each.label for each in answers] == ["anomalous", "anomalous", "good"]
    assert [each.anomaly > 1 for each in answers] == [True, True, False]
    assert model.false_alarms_.high > model.false_alarms_.estimate and model.error_.estimate is None
    for heat, (image, place) in zip(model.explain([image for image, _ in flawed]), flawed, strict=True):
        assert heat.shape == image.shape
        assert np.abs(np.subtract(np.unravel_index(heat.argmax(), heat.shape), place)).max() < 20


def test_an_exported_detector_has_its_anomaly_and_its_map(detector, tmp_path):
    model, (image, place) = handful.load(detector), plate(51, "pit", (420, 280))
    (tmp_path / "m.onnx").write_bytes(exported(model._model, Machine()).SerializeToString())
    flawed, _ = assert_same_answers(model, tmp_path / "m.onnx", [image, np.full((90, 200), 128, np.uint8)])
    peak = np.add(np.unravel_index(flawed["map"].argmax(), flawed["map"].shape), 0.5)
    assert np.abs(peak * image.shape / flawed["map"].shape - place).max() < 20 and flawed["anomaly"] > 1


def test_tiles_and_a_subject_are_traced_as_they_are_run(monkeypatch):
    """A stand-in for the backbone gives each patch's pixels as its token."""

    def pixels_as_tokens(images):
        rows, columns = (length // 14 for length in images.shape[1:3])
        tokens = unit(images[:, 3::14, 5::14].astype(np.float32) - 100).reshape(1, rows, columns, 3)
        return {"token": tokens.mean(axis=(1, 2)), "middle": tokens, "deep": tokens}

    monkeypatch.setattr(PatchReader, "_run", staticmethod(pixels_as_tokens))
    reader = PatchReader(find_backbone(DINOV2, 224), Machine(cache=None))

    def views(image):
        look = Detail(3600).look(reader.patches(image, Geometry("whole", 256), 3600), reader.close_up)
        return look.views() | {"map": look.heat()}

    session = open_session(trace(views, [Tensor("image", np.uint8, (None, None, 3))]).SerializeToString())
    for size in ((700, 500), (120, 1900)):
        image = np.asarray(landscape(0).resize(size))
        for found, expected in zip(session.run(None, {"image": image}), views(image).values(), strict=True):
            np.testing.assert_allclose(found, expected, atol=2e-3)


def test_evaluate_gives_a_detector_its_thresholds(detector, plates, command, tmp_path):
    shutil.copytree(plates / "test" / "b", tmp_path / "test" / "good")
    shutil.copytree(plates / "test" / "a", tmp_path / "test" / "scratch")
    found = json.loads(command("evaluate", detector, tmp_path / "test", "--json")[1])
    assert found["classes"].keys() == {"good", "anomalous"} and found["catch"][0]["misses"]["estimate"] == 0
    command("predict", detector, tmp_path / "test", "-o", tmp_path / "out.csv")
    anomalies = [float(row["anomaly"]) for row in rows_of(tmp_path / "out.csv")]
    middle = (max(anomalies[:2]) * min(anomalies[2:])) ** 0.5
    assert [each["threshold"] for each in found["thresholds"]] == pytest.approx(
        sorted([1, middle]), abs=0.002
    )
    assert "Misses against false alarms" in (plates / "detector.evaluation.html").read_text()


def test_the_file_keeps_few_patches_of_any_image_and_none_in_order(detector):
    detail = load_model(detector).extractor.detail
    assert len(detail.bank) <= 10 * detail.patches and detail.bank.dtype == np.float16
    assert (np.diff(detail.bank[:, 0]) >= 0).all()
    assert b"0.png" not in detector.read_bytes()


def test_a_flaw_among_the_good_images_is_named_and_not_learned(plates, command, tmp_path):
    shutil.copytree(plates / "good", tmp_path / "good")
    save(tmp_path / "good", [200], "pit")
    found = json.loads(
        command("fit", tmp_path / "good", "--normal", "good", "-o", tmp_path / "m", "--json")[1]
    )
    assert [each["paths"] for each in found["findings"]] == [[str(tmp_path / "good" / "200.png")]]
    assert handful.load(tmp_path / "m").predict([plates / "train" / "c" / "201.png"]) == ["anomalous"]


def test_a_defect_of_a_new_kind_is_not_passed_as_ok(plates):
    files = sorted((plates / "train").glob("[ab]/*"))
    model = ImageClassifier(normal="b", effort="fast").fit(files, [file.parent.name for file in files])
    for answer in model.assess(plates / "test" / "c"):
        assert answer.anomaly > 1 and (answer.label, answer.status) != ("b", "ok")


def test_no_fold_sees_its_own_images_in_the_bank(plates):
    """If a normal image changes, the answers for the rest of its fold must not."""
    files = sorted((plates / "train").glob("*/*"))
    collection = collect_images(files, [file.parent.name for file in files])
    data = with_detail(
        extract_training_data(collection, Recipe("fast", normal="b"), [], Machine()), Machine(), "cpu"
    )
    labels = Labels(data.examples.classes, 3, np.arange(15), np.arange(15) % 5)
    before = fit_detail(data.detail, data.examples, labels, "cpu")[0].held_out
    swapped = np.arange(15)
    swapped[5] = 0  # the normal image of the first fold becomes a copy of that fold's scratch
    after = fit_detail(data.detail.take(swapped), data.examples, labels, "cpu")[0].held_out
    np.testing.assert_allclose(after[[0, 10]], before[[0, 10]], atol=1e-5)
    assert np.abs(after[[1, 11]] - before[[1, 11]]).max() > 1e-3


def test_classes_that_differ_as_a_whole_pay_nothing_for_detail(monkeypatch):
    monkeypatch.setattr(PatchReader, "patches", lambda *arguments, **options: pytest.fail("It looked."))
    images = [plate(seed)[0] for seed in range(4)] + [landscape(seed, 320).convert("L") for seed in range(4)]
    model = ImageClassifier().fit(images, ["plate"] * 4 + ["land"] * 4)
    assert model.predict(images[3:5]).tolist() == ["plate", "land"]


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        (["good"], [], "Give a folder that holds one folder"),
        (["train"], ["--normal", "good"], "the classes are 'a', 'b', 'c'"),
        (["good", "test/a"], ["--normal", "good"], "Give a folder that holds one folder"),
        (["good"], ["--normal", "good", "--catch", "anomalous=0.9"], "Add a class of defects"),
        (["good"], ["--normal", "good", "--effort", "best"], "does not apply to a detector"),
        (["good"], ["--normal", "good", "--class", "good=a plate"], "--class does not apply"),
        (["train"], ["--catch", "anomalous=0.9"], "name that with --normal"),
        (["train"], ["--catch", "a=95"], "such as 0.95"),
        (["train"], ["--catch", "a"], "CLASS=SHARE"),
        (["train"], ["--normal", "b", "--no-pretrained"], "with its backbone"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_with_the_way_out(
    plates, command, tmp_path, sources, options, message
):
    code, _, errors = command("fit", *(plates / name for name in sources), *options, "-o", tmp_path / "m")
    assert code == 2 and message in errors


def test_two_images_are_too_few_for_a_detector():
    with pytest.raises(InputError, match="at least 3"):
        ImageClassifier(normal="good").fit([plate(0)[0], plate(1)[0]])


def test_a_folder_of_defects_inside_the_good_folder_is_not_taken_for_good(plates, command, tmp_path):
    shutil.copytree(plates / "good", tmp_path / "good")
    shutil.copytree(plates / "test" / "a", tmp_path / "good" / "scratch")
    code, _, errors = command("fit", tmp_path / "good", "--normal", "good", "-o", tmp_path / "m")
    assert code == 2 and "'scratch'" in errors


def test_a_detector_answers_with_the_callers_own_label(plates):
    files = sorted((plates / "good").iterdir())[:4]
    model = ImageClassifier(normal=0).fit(files, [0] * 4)
    assert model.predict([files[0], plates / "train" / "c" / "201.png"]).tolist() == [0, "anomalous"]


def test_a_frame_that_shows_no_part_is_not_passed(detector):
    blank = np.full_like(plate(0)[0], 128)
    for answer in handful.load(detector).assess([blank, cv2.GaussianBlur(plate(52)[0], (0, 0), 12)]):
        assert answer.label == "anomalous" and answer.anomaly > 1
