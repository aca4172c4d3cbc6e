"""These tests download SigLIP 2 once."""

import json

import numpy as np
import pytest

from handful import load
from handful.features.backbone.runner import runner_for
from handful.features.backbone.text import embed_texts
from handful.features.backbone.weights import SIGLIP, find_backbone
from handful.features.machine import Machine
from handful.model.storage import load_model


def test_the_best_effort_fits_reports_and_predicts(command, digit_folders, tmp_path):
    options = ["--effort", "best", "--json", "--unlabelled", digit_folders / "test"]
    code, output, _ = command("fit", digit_folders / "train", "-o", tmp_path / "m", *options)
    assert code == 0 and sum(json.loads(output)["views"].values()) == pytest.approx(1)
    paths = sorted(digit_folders.glob("test/*/*"))
    assert load(tmp_path / "m").score(paths, [path.parent.name for path in paths]) > 0.9


def test_a_teacher_is_no_part_of_the_model(command, digit_folders, tmp_path):
    words = "fit", digit_folders / "train", "-o", tmp_path / "m", "--teacher"
    assert "Give some with --unlabelled" in command(*words)[2]
    assert "cannot be used with" in command(*words, "--effort", "fast")[2]
    code, _, errors = command(*words, "--unlabelled", digit_folders / "test")
    assert code == 0 and "Unlabelled images used" in errors and load(tmp_path / "m").teacher
    assert list(load_model(tmp_path / "m").extractor.backbones) == ["main"]


def test_siglip_gives_the_embedding_that_its_publishers_code_gives():
    """The expected values are from the transformers library's SiglipVisionModel, on the same picture."""
    rows, columns = np.mgrid[:224, :224]
    picture = np.dstack([rows, columns, rows * columns % 256]).astype(np.uint8)
    token = runner_for(find_backbone(SIGLIP, 224), "cpu", None)(picture[None])["token"][0]
    np.testing.assert_allclose(
        token[:8], [-0.1014, 0.0036, 0.3765, -0.1209, 0.1865, 0.038, -0.1211, -0.2714], atol=2e-3
    )


def test_siglip_reads_a_text_as_its_publishers_code_does():
    """The expected values are from the transformers library's tokenizer and SiglipTextModel."""
    short, long = embed_texts(
        ["Ein Foto von einer Katze.", "cat " * 99], find_backbone(SIGLIP, 224), Machine()
    )
    np.testing.assert_allclose(short[:6], [-0.00301, 0.00611, -0.01357, 0.0057, 0.34348, -0.04181], atol=1e-4)
    assert np.linalg.norm(long) == pytest.approx(1)
