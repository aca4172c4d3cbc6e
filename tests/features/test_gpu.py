"""These tests need an NVIDIA GPU, and download the default backbone once."""

import numpy as np
import pytest
import torch

from handful import ImageClassifier
from handful.features.backbone.runner import runner_for
from handful.features.backbone.weights import DINOV2, find_backbone
from handful.runtime.threads import map_in_threads, thread_limit

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


def test_batches_of_any_length_from_many_threads_give_the_processors_views(take_digits):
    digits = take_digits(dict.fromkeys(range(10), 8))[0]
    images = np.stack([np.resize(np.asarray(digit, np.uint8), (112, 112, 3)) for digit in digits])
    on_cpu, on_gpu = (runner_for(find_backbone(DINOV2, 112), device, None) for device in ("cpu", "cuda"))
    expected = on_cpu(images)
    lengths = [1, 32, 32, 69]
    batches = [slice(start, start + length) for start, length in enumerate(lengths)]
    with thread_limit(4):
        found = list(map_in_threads(lambda rows: on_gpu(images[rows]), batches))
    for rows, views in zip(batches, found, strict=True):
        for name, values in expected.items():
            gaps = np.linalg.norm(views[name] - values[rows], axis=1)
            assert (gaps < 0.01 * np.linalg.norm(values[rows], axis=1)).all(), name


def test_a_long_run_in_half_precision_gives_the_processors_labels(digit_images):
    images, labels = digit_images
    model = ImageClassifier(effort="fast", device="cpu", cache=False).fit(images[:100], labels[:100])
    new = np.concatenate([images, images[:, ::-1]])
    expected = model.predict(new)
    assert np.mean(model.set_params(device="cuda").predict(new) == expected) > 0.98


def test_a_model_fitted_on_the_gpu_gives_the_processors_probabilities(take_digits):
    train, new = take_digits({3: 20, 5: 20, 8: 20}), take_digits({3: 30, 5: 30, 8: 30}, skip=20)[0]
    on_cpu, on_gpu = (
        ImageClassifier(effort="fast", float32=True, device=device, cache=False)
        .fit(*train)
        .predict_proba(new)
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=0.02)
