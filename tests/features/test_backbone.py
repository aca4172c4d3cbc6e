"""These tests download the default backbone once."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from handful import ImageClassifier, InputError, load
from handful.errors import DeviceMemoryError
from handful.features.backbone import runner
from handful.features.backbone.network import build_network
from handful.features.backbone.weights import DINOV2, PINNED_REVISIONS, find_backbone, folder_of

IMAGES = np.random.default_rng(0).integers(0, 256, (2, 112, 112, 3), np.uint8)


def in_new_process(script, *arguments, **environment):
    words = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)


@pytest.fixture(scope="module")
def pretrained_model(tmp_path_factory, digit_folders):
    path = tmp_path_factory.mktemp("pretrained") / "m.handful"
    ImageClassifier().fit(digit_folders / "train").save(path)
    return path


@pytest.fixture
def local_copy(tmp_path, monkeypatch):
    """A small network with random weights, in the hub's layout, and no graph of it yet."""
    monkeypatch.setenv("HANDFUL_GRAPHS", str(tmp_path / "graphs"))
    (folder := tmp_path / "copy").mkdir()
    network = timm.create_model("test_resnet")
    save_file(network.state_dict(), folder / "model.safetensors")
    config = {"architecture": "test_resnet", "pretrained_cfg": network.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def test_the_graph_gives_what_pytorch_and_timm_give():
    backbone = find_backbone(DINOV2, 112)
    views = runner.runner_for(backbone, "cpu", None)(IMAGES)
    for name, values in build_network(backbone, folder_of(backbone, None)).run(IMAGES).items():
        np.testing.assert_allclose(views[name], values, atol=2e-3)

    oracle = timm.create_model(
        DINOV2.removeprefix("timm/"), pretrained=True, num_classes=0, img_size=112
    ).eval()
    inputs = (IMAGES / 255 - oracle.pretrained_cfg["mean"]) / oracle.pretrained_cfg["std"]
    with torch.no_grad():
        token = oracle(torch.tensor(inputs, dtype=torch.float32).permute(0, 3, 1, 2))
    np.testing.assert_allclose(views["token"], token, atol=2e-3)


def test_the_default_model_is_right_and_names_its_revision(pretrained_model, digit_folders, command):
    paths = sorted(digit_folders.glob("test/*/*"))
    assert load(pretrained_model).score(paths, [path.parent.name for path in paths]) > 0.95
    assert PINNED_REVISIONS[DINOV2] in command("info", pretrained_model)[1]


def test_predict_works_offline_without_the_heavy_libraries(pretrained_model, digit_folders, tmp_path):
    script = (
        "import sys; from handful.cli.main import run; code = run(sys.argv[1:]);"
        "print(code, {'torch', 'timm', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    offline = {"HF_HUB_OFFLINE": "1", "HANDFUL_CACHE": str(tmp_path)}
    done = in_new_process(script, "predict", pretrained_model, digit_folders / "test" / "zero", **offline)
    assert done.stdout.count(",zero,") == 8 and done.stdout.endswith("0 set()\n")


def test_with_no_network_and_no_copy_the_error_names_the_way_out(digit_folders, tmp_path):
    script = "from handful.cli.main import main; main()"
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = in_new_process(script, "fit", digit_folders / "train", "-o", tmp_path / "m", **offline)
    assert done.returncode == 2 and "--no-pretrained" in done.stderr and not (tmp_path / "m").exists()


def test_a_local_copy_is_pinned_by_content_and_its_graph_is_rebuilt(local_copy, digit_folders, tmp_path):
    fitted = ImageClassifier(backbone=local_copy, features="backbone", size=64).fit(digit_folders / "train")
    fitted.save(tmp_path / "m")
    assert str(local_copy).encode() not in (tmp_path / "m").read_bytes()
    other = shutil.copytree(local_copy, tmp_path / "other")
    save_file(timm.create_model("test_resnet").state_dict(), other / "model.safetensors")

    (graph,) = (tmp_path / "graphs").glob("*-64-*")
    graph.write_bytes(graph.read_bytes()[:1000])
    runner._load.cache_clear()
    for wrong, cause in ((None, "--backbone DIR"), (other, "differ")):
        with pytest.raises(InputError, match=cause):
            load(tmp_path / "m", backbone=wrong).predict(IMAGES)
    answers = load(tmp_path / "m", backbone=local_copy).predict_proba(IMAGES)
    np.testing.assert_allclose(answers, fitted.predict_proba(IMAGES), atol=1e-4)
    assert max(each.stat().st_size for each in (tmp_path / "graphs").glob("*-64-*")) > 1000


def test_an_unknown_backbone_is_an_error(digit_folders, tmp_path):
    for backbone, cause in (("no_such_net", "neither a folder nor"), (tmp_path, "must hold config.json")):
        with pytest.raises(InputError, match=cause):
            ImageClassifier(backbone=backbone).fit(digit_folders / "train")


def test_a_graph_with_damaged_weights_is_never_run(local_copy, digit_folders, tmp_path):
    model = ImageClassifier(backbone=local_copy, features="backbone", size=64, cache=False)
    expected = model.fit(digit_folders / "train").predict_proba(IMAGES)
    (graph,) = (tmp_path / "graphs").glob("*-64-*")
    sound = graph.read_bytes()
    graph.write_bytes(sound[: len(sound) // 2] + b"\xff" * 4096 + sound[len(sound) // 2 + 4096 :])
    damaged = graph.rename(graph.with_name(f"{graph.stem[:-32]}{'0' * 32}.onnx"))
    (mine := graph.with_name(f"{graph.stem}-copy.onnx")).write_bytes(b"mine")
    graph.write_bytes(damaged.read_bytes())
    runner._load.cache_clear()
    np.testing.assert_allclose(model.predict_proba(IMAGES), expected, atol=1e-4)
    assert not damaged.exists() and mine.read_bytes() == b"mine"


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_fit_stops_at_a_backbone_that_gives_no_numbers(local_copy, digit_folders, tmp_path, command, value):
    weights = {name: each.clone() for name, each in load_file(local_copy / "model.safetensors").items()}
    weights["layer4.0.bn2.bias"][0] = value
    save_file(weights, local_copy / "model.safetensors")
    options = ("--backbone", local_copy, "--features", "backbone", "--size", 64)
    code, _, said = command("fit", digit_folders / "train", "-o", tmp_path / "m", *options)
    assert code == 1 and "not finite" in said and not (tmp_path / "m").exists()


def test_a_gpu_too_small_for_the_backbone_is_not_blamed_on_the_backbone(local_copy, monkeypatch):
    def refuse(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")

    monkeypatch.setattr("handful.features.backbone.network.Network.to", refuse)
    with pytest.raises(DeviceMemoryError, match="--device cpu"):
        build_network(find_backbone(str(local_copy), 64), local_copy, "cuda")


@pytest.mark.parametrize("trouble", ["could not be exported", "cannot be kept"])
def test_a_graph_that_cannot_be_made_is_said_so(local_copy, digit_folders, tmp_path, monkeypatch, trouble):
    def refuse(*arguments):
        raise torch.onnx.OnnxExporterError("no such operator")

    if trouble == "cannot be kept":
        (tmp_path / "graphs").touch()
    else:
        monkeypatch.setattr("handful.features.backbone.network.export_graph", refuse)
    with pytest.warns(UserWarning, match=trouble):
        model = ImageClassifier(backbone=local_copy, features="backbone", size=64).fit(
            digit_folders / "train"
        )
    assert np.isfinite(model.predict_proba(IMAGES)).all()


def test_no_cache_leaves_no_features_behind(command, digit_folders, tmp_path, monkeypatch):
    monkeypatch.setenv("HANDFUL_CACHE", str(tmp_path / "cache"))
    for option, kept in (("--no-cache", False), ("--cache", True)):
        assert command("fit", digit_folders, "-o", tmp_path / "m", "--no-pretrained", option)[0] == 0
        assert command("predict", tmp_path / "m", digit_folders / "test", option)[0] == 0
        assert (tmp_path / "cache").exists() == kept
