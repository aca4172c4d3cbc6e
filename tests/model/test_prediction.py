import numpy as np
import pytest
from PIL import Image

from handful import ImageClassifier
from handful.errors import HandfulError
from handful.features.batch import Batch
from handful.model.fitted import Scores
from handful.model.prediction import answers_of
from handful.model.storage import load_model


def reddish(count, seed):
    """Plain images and striped ones, in turn."""
    images = np.random.default_rng(seed).normal((190, 110, 40), 12, (count, 32, 32, 3))
    images[::2, ::4] *= 0.6
    return list(images.clip(0, 255).astype(np.uint8))


@pytest.fixture(scope="module")
def model():
    return ImageClassifier(pretrained=False).fit(reddish(20, 0), ["striped", "plain"] * 10)


def test_only_an_array_that_is_familiar_once_swapped_is_told_of_bgr(model):
    (rgb,) = reddish(1, 1)
    bgr, noise = rgb[..., ::-1], np.random.default_rng(0).integers(0, 256, rgb.shape, np.uint8)
    bgra = np.dstack([bgr, np.full((32, 32), 255, np.uint8)])
    answers = model.assess([rgb, bgr, noise, bgra, Image.fromarray(bgr)])
    assert [each.status == "unfamiliar" for each in answers] == [False, True, True, True, True]
    assert ["BGR" in each.note for each in answers] == [False, True, False, True, False]
    np.testing.assert_allclose(answers[1].probabilities, answers[4].probabilities, atol=1e-6)


def test_files_and_familiar_arrays_are_looked_at_once(model, tmp_path, monkeypatch):
    (rgb,) = reddish(1, 1)
    Image.fromarray(rgb[..., ::-1]).save(tmp_path / "blue.png")
    extract, seen = Batch.extract, []
    monkeypatch.setattr(Batch, "extract", lambda self, *more: seen.extend(self.items) or extract(self, *more))
    assert model.assess([rgb, tmp_path / "blue.png"])[1].status == "unfamiliar"
    assert len(seen) == 2


@pytest.mark.parametrize(("probability", "novelty"), [(np.nan, 0), (1, np.nan), (1, -np.inf)])
def test_a_score_that_is_not_finite_is_no_answer(digit_model, probability, novelty):
    with pytest.raises(HandfulError, match=r"a\.png are not finite"):
        scores = Scores(np.array([[probability, 0, 0]]), np.array([novelty]), np.zeros((1, 3)))
        answers_of(load_model(digit_model), ["a.png"], scores)
