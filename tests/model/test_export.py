"""These tests download the default backbone once."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pytest
from msgspec.structs import replace
from PIL import Image

from handful import ImageClassifier, InputError, exporting, load
from handful.features import computing
from handful.graphs.running import graph_errors, open_session
from handful.model.storage import load_model
from tests.docs.conftest import ROOT, Page
from tests.exported import assert_same_answers
from tests.pictures import landscape

EXAMPLES = {block.info: block.content for block in Page(ROOT / "docs" / "export.md").blocks}


def photo(seed, warmth, size=(200, 170)):
    pixels = np.asarray(landscape(seed).resize(size)) * np.array([0.7 + 0.3 * warmth, 0.85, 1 - 0.3 * warmth])
    return pixels.astype(np.uint8)


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    """A default model that takes two looks, and its export, under the names in the manual."""
    folder = tmp_path_factory.mktemp("export")
    images = [photo(seed, seed % 2) for seed in range(10)]
    model = ImageClassifier().fit(images, ["robin", "wren"] * 5)
    model.save(folder / "birds.handful")
    model.export(folder / "birds.onnx")
    Image.fromarray(photo(50, 1)).save(folder / "new.jpg")
    return folder


def test_only_images_in_doubt_get_a_closer_look_and_the_file_follows(birds, monkeypatch):
    model, sizes, runner_for = load(birds / "birds.handful").set_params(cache=False), [], computing.runner_for

    def watched(backbone, *more):
        return lambda images: (
            sizes.extend([backbone.size] * len(images)) or runner_for(backbone, *more)(images)
        )

    monkeypatch.setattr(computing, "runner_for", watched)
    images = [photo(20 + at, at / 6, (90 + 140 * at, 400 - 50 * at)) for at in range(7)]
    assert_same_answers(model, birds / "birds.onnx", [Image.fromarray(each) for each in images])
    assert sizes.count(140) == 7 and 0 < sizes.count(224) < 7


def test_a_batch_that_the_first_look_is_unsure_of_is_said_to_have_shifted(birds):
    with pytest.warns(UserWarning, match="shift:.*more of them are in doubt"):
        load(birds / "birds.handful").assess([photo(seed, 0.5) for seed in range(30, 40)])


def test_the_file_is_standard_and_has_the_promised_names(birds):
    graph = onnx.load(birds / "birds.onnx")
    onnx.checker.check_model(graph, full_check=True)
    assert [each.domain for each in graph.opset_import] == [""]
    session = open_session(birds / "birds.onnx")
    assert [
        (each.name, each.type, each.shape) for each in (*session.get_inputs(), *session.get_outputs())
    ] == [
        ("image", "tensor(uint8)", ["rows", "columns", "bands"]),
        ("probabilities", "tensor(float)", [2]),
        ("status", "tensor(int64)", []),
    ]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["robin", "wren"]
    assert b"/handful/" not in (birds / "birds.onnx").read_bytes()
    for shape in ((9, 9, 4), (3, 50, 50), (0, 9, 3)):
        with pytest.raises(graph_errors(), match=r"1 band \(grey\) or 3"):
            session.run(None, {"image": np.zeros(shape, np.uint8)})


def check_printed(birds, words, **environment):
    done = subprocess.run(
        words, cwd=birds, capture_output=True, encoding="utf-8", env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    (answer,), (label, confidence, status) = (
        load(birds / "birds.handful").assess([birds / "new.jpg"]),
        done.stdout.split(),
    )
    assert (label, status) == (answer.label, answer.status)
    assert float(confidence) == pytest.approx(answer.confidence, abs=0.03)


def test_the_manuals_python_runs_with_nothing_but_its_three_libraries(birds, tmp_path):
    for name in ("numpy", "onnxruntime", "PIL"):
        package = Path(find_spec(name).origin).parent
        for each in (package, package.with_name(f"{name.replace('PIL', 'pillow')}.libs")):
            if each.exists():
                (tmp_path / each.name).symlink_to(each)
    script = f"import importlib.util\nassert not importlib.util.find_spec('handful')\n{EXAMPLES['python']}"
    check_printed(birds, [sys.executable, "-S", "-X", "utf8", "-c", script], PYTHONPATH=str(tmp_path))


def test_the_manuals_javascript_runs_in_node(birds):
    modules = Path(sys.prefix, "node_modules")
    if not (shutil.which("node") and (modules / "onnxruntime-node").is_dir()):
        pytest.skip("needs Node.js and the packages that CONTRIBUTING.md names")
    (birds / "node_modules").symlink_to(modules)
    (birds / "example.mjs").write_text(EXAMPLES["js"], encoding="utf-8")
    check_printed(birds, ["node", "example.mjs"])


def coloured(images):
    return [np.pad(np.dstack([each, each // 2, 255 - each]), ((0, 0), (2, 3), (0, 0))) for each in images]


@pytest.mark.parametrize(
    ("options", "dress"),
    [
        ({"features": "pixels", "encoder": "dae", "columns": "per-class", "hidden": (16, 8)}, list),
        ({"features": "centred-pixels", "crop": 10}, list),
        ({"features": "smooth-pixels"}, coloured),
        ({"features": "hog", "catch": {1: 0.9}}, coloured),
        (
            {"features": "levels", "bands": "4,1"},
            lambda images: [np.dstack([each, each.T] * 2) for each in images],
        ),
        ({"effort": "fast"}, lambda images: [np.dstack([each, each.T] * 2) for each in images]),
    ],
)
def test_each_recipe_answers_as_predict_does(options, dress, take_digits, tmp_path):
    (images, labels), new = take_digits({1: 6, 7: 6}), dress(take_digits({1: 3, 7: 3, 0: 2}, skip=30)[0])
    settings = {"max_steps": 20} if "encoder" in options else None
    pool = dress(take_digits({1: 5, 7: 5}, skip=28)[0]) if "effort" in options else None
    model = ImageClassifier(**options, settings=settings).fit(dress(images), labels, unlabelled=pool)
    assert model.export(tmp_path / "m.onnx", check=new).images == len(new) + 4
    other_sizes = [new[0].repeat(70, axis=0).repeat(45, axis=1), new[1][:1, :1], new[2][1:6]]
    assert_same_answers(model, tmp_path / "m.onnx", [*new, *other_sizes])


def test_the_check_leaves_out_no_image_for_its_shape(take_digits, tmp_path):
    images, labels = take_digits({1: 4, 7: 4})
    cubes = [np.dstack([each.repeat(5, axis=0).repeat(5, axis=1)] * 30) for each in images]
    model = ImageClassifier(features="levels").fit(cubes, labels)
    assert model.export(tmp_path / "m.onnx", check=cubes[:1]).images == 1 + 4


def test_grey_and_colour_models_take_either(take_digits, tmp_path):
    images, labels = take_digits({1: 6, 7: 6})
    for train, new in ((list(images), coloured(images)), (coloured(images), list(images))):
        (model := ImageClassifier(features="pixels").fit(train, labels)).export(tmp_path / "m.onnx")
        assert_same_answers(model, tmp_path / "m.onnx", new)


def test_the_command_checks_on_the_training_images_and_keeps_a_users_file(command, digit_folders, tmp_path):
    command("fit", digit_folders / "train", "-o", tmp_path / "m", "--features", "hog")
    (tmp_path / "m.onnx").write_bytes(b"mine")
    for _ in range(2):
        code, said, _ = command("export", tmp_path / "m", "-o", tmp_path / "m.onnx")
        assert code == 0 and "24 real and 4 made-up images: 100.0% of labels and 100.0% of statuses" in said
    assert [path.read_bytes() for path in tmp_path.glob("m.kept*")] == [b"mine"]
    (tmp_path / "cut.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    for words, cause in (
        (["-o", tmp_path / "x.txt"], ".onnx"),
        (["-o", tmp_path / "x.onnx", "--check", tmp_path / "cut.png"], "could be read"),
    ):
        code, _, said = command("export", tmp_path / "m", *words)
        assert code == 2 and cause in said


def test_a_graph_that_answers_differently_is_not_kept(command, digit_folders, tmp_path, monkeypatch):
    command("fit", digit_folders / "train", "-o", tmp_path / "m", "--features", "hog")
    model, exported = load_model(tmp_path / "m"), exporting.exported
    for change in ({"temperature": 3 * model.calibration.temperature}, {"unsure_below": 1.1}):
        other = replace(model, calibration=replace(model.calibration, **change))
        monkeypatch.setattr(exporting, "exported", lambda _, machine, other=other: exported(other, machine))
        code, _, said = command("export", tmp_path / "m", "-o", tmp_path / "m.onnx")
        assert code == 1 and "answers differently" in said and not (tmp_path / "m.onnx").exists()


def test_what_cannot_be_exported_is_refused_with_the_way_round(digit_model, take_digits, tmp_path):
    images, labels = take_digits({1: 4, 7: 4})
    raw = ImageClassifier(features="pixels").fit(images * np.float32(0.37) + 900, labels)
    paired = ImageClassifier(features="pixels", bands="1+2j,3").fit(
        [each // 2 for each in coloured(images)], labels
    )
    for model, words in (
        (paired, "joins I and Q"),
        (load(digit_model), "scene descriptor.*--features hog"),
        (load(ROOT / "tests" / "formats" / "1-fusion.model"), "scene descriptor"),
        (raw, "Convert the images to 8 bits"),
    ):
        with pytest.raises(InputError, match=words):
            model.export(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_the_agreement_on_large_jpegs_is_with_what_predict_makes_of_the_files(tmp_path):
    for seed in range(6):
        Image.fromarray(photo(seed, seed % 2, (1100, 600))).save(tmp_path / f"{seed}.jpg")
    files = sorted(tmp_path.glob("*.jpg"))
    model = ImageClassifier(features="hog").fit(files, [0, 1] * 3)
    agreement, session = model.export(tmp_path / "m.onnx"), open_session(tmp_path / "m.onnx")
    found = [session.run(None, {"image": np.asarray(Image.open(file))})[0] for file in files]
    assert agreement.reduced == 6 and "large JPEGs" in agreement.describe()
    assert agreement.largest_gap == pytest.approx(np.abs(found - model.predict_proba(files)).max(), rel=0.01)
