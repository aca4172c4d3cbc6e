"""These tests download SigLIP 2 and ResNet-18 once."""

import json

import numpy as np
import pytest

from handful import load
from handful.datasets import collect
from handful.features.backbone.runner import runner_for
from handful.features.backbone.text import embed_texts
from handful.features.backbone.weights import RESNET, SIGLIP, find_backbone
from handful.features.machine import Machine
from handful.images.preparation import learn_preparation
from handful.training.fusion_recipe import RESNET_SIZE, choose_extractor
from handful.training.recipes import make_recipe


def test_the_best_effort_fits_reports_and_predicts(command, digit_folders, tmp_path):
    options = ["--effort", "best", "--json", "--unlabelled", digit_folders / "test"]
    code, output, _ = command("fit", digit_folders / "train", "-o", tmp_path / "m", *options)
    assert code == 0 and sum(json.loads(output)["views"].values()) == pytest.approx(1)
    paths = sorted(digit_folders.glob("test/*/*"))
    assert load(tmp_path / "m").score(paths, [path.parent.name for path in paths]) > 0.9


@pytest.mark.parametrize(("size", "backbones"), [(None, 3), (RESNET_SIZE, 2)])
def test_a_backbone_that_is_there_twice_keeps_its_views_apart(digit_folders, size, backbones):
    preparation = learn_preparation(collect([digit_folders], split="train").items)
    recipe, machine = make_recipe(effort="best", size=size), Machine(backbone=RESNET)
    extractor = choose_extractor(recipe, preparation, machine)
    keys = [key for family in extractor.families() for key in family]
    assert len(extractor.backbones) == backbones
    assert len(set(map(extractor.shown_name, keys))) == len(keys)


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
