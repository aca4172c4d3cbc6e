import numpy as np
import pytest
import timm
import torch

from handful.features.backbone.runner import runner_for
from handful.features.backbone.weights import DINOV2, find_backbone
from handful.features.detail.focus import Matches, coreset
from handful.features.detail.patches import PASS_PATCHES, PatchReader, grid_shape, patch_count
from handful.features.machine import Machine
from handful.graphs.vectors import unit
from handful.runtime.threads import thread_limit


def test_the_graph_gives_timms_tokens_at_any_shape_and_on_any_number_of_threads():
    image = np.random.default_rng(0).integers(0, 256, (1, 56, 154, 3), np.uint8)
    run = runner_for(find_backbone(DINOV2, 224), "cpu", None, by_patch=True)
    oracle = timm.create_model(DINOV2.removeprefix("timm/"), pretrained=True, dynamic_img_size=True).eval()
    inputs = (image / 255 - oracle.pretrained_cfg["mean"]) / oracle.pretrained_cfg["std"]
    with torch.no_grad():
        layers = oracle.get_intermediate_layers(
            torch.tensor(inputs, dtype=torch.float32).permute(0, 3, 1, 2), [5, 9, 11], norm=True
        )
    middle, late, last = (unit(each.numpy().reshape(1, 4, 11, -1)) for each in layers)
    with thread_limit(1):
        alone = run(image)
    np.testing.assert_allclose(alone["middle"], middle, atol=1e-4)
    np.testing.assert_allclose(alone["deep"], unit(late + last), atol=1e-4)
    with thread_limit(2):
        np.testing.assert_allclose(run(image)["deep"], alone["deep"], atol=1e-6)


@pytest.mark.parametrize("shape", [(1500, 2000), (90, 20_000), (2600, 700)])
def test_tiles_cover_a_large_frame_once_and_no_pass_is_large(shape):
    passes = []

    def mean_of_each_patch(images):
        rows, columns = images.shape[1] // 14, images.shape[2] // 14
        passes.append(rows * columns)
        return dict.fromkeys(
            ("middle", "deep"), images.reshape(1, rows, 14, columns, 14, 3).mean(axis=(2, 4))
        )

    reader = PatchReader(find_backbone(DINOV2, 224), Machine(cache=None))
    vars(reader)["_run"] = mean_of_each_patch
    count = patch_count(np.prod(shape))
    rows, columns = grid_shape(np.empty((*shape, 0)), count)
    colours = np.random.default_rng(0).integers(0, 256, (rows, columns, 3), np.uint8)
    _, deep = reader._tiled(colours.repeat(14, 0).repeat(14, 1), count)
    assert np.array_equal(deep, colours)
    assert len(passes) > 1 and max(passes) < 1.5 * PASS_PATCHES
    assert rows / columns == pytest.approx(shape[0] / shape[1], rel=0.1) or rows == 4


def test_a_coreset_keeps_the_rare_kinds():
    random = np.random.default_rng(0)
    kinds = np.repeat(np.arange(5), [300, 100, 3, 1, 1])
    tokens = unit(np.eye(8)[kinds] + 0.02 * random.normal(size=(len(kinds), 8)))
    assert sorted(coreset(tokens, 5).argmax(axis=1)) == [0, 1, 2, 3, 4]


def test_matches_are_those_of_a_plain_search_among_the_allowed_parts():
    random = np.random.default_rng(0)
    tokens, bank = unit(random.normal(size=(900, 6))), unit(random.normal(size=(4, 30, 6)))
    allowed = np.array([True, False, True, False])
    matches, known = Matches.of(tokens, bank), bank[allowed].reshape(-1, 6)
    np.testing.assert_allclose(matches.distances(allowed), 1 - (tokens @ known.T).max(axis=1))
    assert np.array_equal(matches.nearest(allowed, np.arange(900)), known[(tokens @ known.T).argmax(axis=1)])
