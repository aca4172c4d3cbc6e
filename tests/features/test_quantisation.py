import numpy as np
import onnx
import pytest
from msgspec.structs import replace
from PIL import Image
from skimage import data

from handful.features.backbone import quantisation
from handful.features.backbone.runner import cache_key, runner_for
from handful.features.backbone.weights import DINOV2, find_backbone
from handful.graphs import Tensor
from handful.graphs.running import open_session
from handful.graphs.tracing import trace


def test_a_huge_channel_and_a_huge_token_leave_the_others_their_precision(monkeypatch):
    monkeypatch.setattr(quantisation, "FLOAT_PRODUCTS", 0)
    random = np.random.default_rng(0)
    weights, tokens = (random.normal(size=shape).astype(np.float32) for shape in ((256, 128), (1, 50, 256)))
    tokens[..., 5] *= 60
    weights[5] /= 60
    tokens[0, 0] *= 1000
    graph = trace(lambda x: {"y": x @ weights}, [Tensor("x", np.float32, tokens.shape)])
    quantisation.quantise(graph)
    onnx.checker.check_model(graph, full_check=True)
    assert "MatMulInteger" in {node.op_type for node in graph.graph.node}
    found, expected = open_session(graph.SerializeToString()).run(None, {"x": tokens})[0], tokens @ weights
    assert np.median(np.linalg.norm(found - expected, axis=2) / np.linalg.norm(expected, axis=2)) < 0.05


def test_no_pair_of_weights_can_overflow_16_bits():
    levels, _ = quantisation.integer_weights(np.random.default_rng(0).normal(size=(384, 500)))
    pairs = levels.astype(int).reshape(-1, 2, 500)
    assert 255 * np.maximum(pairs.clip(min=0).sum(axis=1), -pairs.clip(max=0).sum(axis=1)).max() < 2**15


def test_the_backbone_keeps_its_features_on_photos_and_on_faint_print():
    page = 255 - (255 - data.page()) // 3
    pictures = data.chelsea(), data.coffee(), data.brick(), np.pad(page, 100, constant_values=255)
    images = np.stack([Image.fromarray(each).convert("RGB").resize((112, 112)) for each in pictures])
    exact = find_backbone(DINOV2, 112)
    expected, found = (
        runner_for(each, "cpu", None)(images) for each in (exact, replace(exact, reduced=True))
    )
    for name, values in expected.items():
        gaps = np.linalg.norm(found[name] - values, axis=1) / np.linalg.norm(values, axis=1)
        assert 0 < gaps.max() < 0.12, name


@pytest.mark.parametrize("reduced", [False, True])
def test_the_cache_tells_precisions_and_devices_apart(reduced):
    backbone = replace(find_backbone(DINOV2, 112), reduced=reduced)
    keys = [cache_key(backbone, device) for device in ("cpu", "cuda", "mps")]
    assert (
        len({*keys, *(cache_key(replace(backbone, reduced=not reduced), each) for each in ("cpu", "cuda"))})
        == 5
    )
