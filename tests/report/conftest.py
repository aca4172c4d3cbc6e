from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image


class Page(HTMLParser):
    """A report's elements, and the text of each section."""

    def __init__(self, path):
        super().__init__()
        self.source = path.read_text(encoding="utf-8")
        self.elements, self._section, self._texts = [], None, {}
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        if tag == "section":
            self._section = dict(attributes)["id"]
        self.elements.append((self._section, tag, dict(attributes)))

    def handle_data(self, data):
        self._texts.setdefault(self._section, []).append(data)

    @property
    def sections(self):
        return [name for name in self._texts if name]

    def text(self, section):
        return " ".join("".join(self._texts[section]).split())

    def images(self, section=None):
        return [found for where, tag, found in self.elements if tag == "img" and section in (None, where)]


def _striped(kind, random, side=32):
    """Noisy stripes whose direction is the class."""
    rows, columns = np.mgrid[:side, :side]
    wave = np.sin((rows, columns, rows + columns)[kind] * random.uniform(0.5, 0.9) + random.uniform(0, 6))
    return (128 + 60 * wave[..., None] + random.normal(0, 25, (side, side, 3))).clip(0, 255).astype(np.uint8)


def _write_classes(folder, counts, seed=0, **options):
    random = np.random.default_rng(seed)
    for kind, (name, count) in enumerate(counts.items()):
        (folder / name).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(_striped(kind, random)).save(folder / name / f"{number}.jpg", **options)
    return folder


@pytest.fixture(scope="session")
def read_page():
    return Page


@pytest.fixture(scope="session")
def write_classes():
    return _write_classes
