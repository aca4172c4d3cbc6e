import numpy as np
import pytest

from handful import ImageClassifier
from handful.analysis import heat_maps
from handful.errors import UnreadableImageError


def marked_images():
    images = np.random.default_rng(0).integers(100, 140, (25, 48, 72, 3), np.uint8)
    images[::2, 16:24:2, 40:48] = 255
    return images, ["marked", "plain"] * 12


@pytest.mark.parametrize(
    "options", [{"pretrained": False}, {"features": "pixels"}, {"features": "pixels", "crop": 40}]
)
def test_the_map_finds_the_one_patch_that_tells_the_class(options):
    images, labels = marked_images()
    (heat,) = ImageClassifier(**options).fit(images[:24], labels).explain(images[24:])
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    assert heat.shape == (48, 72) and heat.dtype.kind == "f" and heat.min() == 0 and 0.9 < heat.max() <= 1
    assert 16 <= row < 24 and 40 <= column < 48
    if "crop" in options:
        assert not heat[:, :16].any() and not heat[:, 56:].any()


def test_a_padded_image_gets_only_its_own_part_of_the_map():
    cells = np.zeros((6, 6))
    cells[2, 4] = 1
    heat = heat_maps.Heat(cells, (-1, 0, 3, 1), (40, 120)).at(40, 120)
    assert np.allclose(np.unravel_index(heat.argmax(), heat.shape), (9.5, 89.5), atol=0.5)


def test_evidence_that_is_everywhere_does_not_glow(monkeypatch):
    images, labels = marked_images()
    monkeypatch.setattr(heat_maps, "find_evidence", lambda *arguments: np.full((4, 4), 2.0))
    assert not ImageClassifier(features="pixels").fit(images[:24], labels).explain(images[24:])[0].any()


def test_an_unreadable_image_is_named(tmp_path):
    images, labels = marked_images()
    (tmp_path / "torn.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    with pytest.raises(UnreadableImageError, match=r"torn\.png"):
        ImageClassifier(features="pixels").fit(images[:24], labels).explain([tmp_path / "torn.png"])
