"""The fixed draws that every accuracy figure is measured on.

A set is a folder with train/ and test/ class folders. Files are ordered by the SHA-1 of their names,
which shuffles them the same way on every machine.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

TEST_IMAGES = 400
POOL_PER_CLASS = 150
CHIP_SIDE = 88


@dataclass(frozen=True)
class ImageSet:
    folder: Path

    @classmethod
    def all_in(cls, data, names=None):
        return [
            cls(train.parent)
            for train in sorted(data.glob("*/train"))
            if train.parent.name in (names or [train.parent.name])
        ]

    @property
    def name(self):
        return self.folder.name

    def classes(self, part):
        def rank(file):
            return hashlib.sha1(file.name.encode()).digest()

        return [sorted(folder.iterdir(), key=rank) for folder in sorted((self.folder / part).iterdir())]

    def test(self):
        classes = self.classes("test")
        return [file for files in classes for file in files[: TEST_IMAGES // len(classes)]]

    def draw(self, per_class, number):
        """Labelled files, and a pool of others in which the classes are unbalanced up to 4 to 1."""
        labelled, pool = [], []
        classes = self.classes("train")
        for index, files in enumerate(classes):
            first = number * (10 if per_class <= 20 else per_class)
            turned = [files[(first + step) % len(files)] for step in range(len(files))]
            labelled += turned[:per_class]
            others = turned[per_class : per_class + POOL_PER_CLASS]
            share = 1 - 0.75 * ((index + 3 * number) % len(classes)) / (len(classes) - 1)
            pool += others[: round(share * len(others))]
        return labelled, pool

    def images(self, files):
        """MSTAR's chip sizes give the class away, so every method gets the same centre crop of them."""
        return [centre_crop(file, CHIP_SIDE) for file in files] if self.name == "mstar" else list(files)


def centre_crop(file, side):
    with Image.open(file) as image:
        left, top = ((length - side) // 2 for length in image.size)
        return image.crop((left, top, left + side, top + side))


def spread(files, count):
    return [files[len(files) * step // count] for step in range(count)]


def labels_of(files):
    return [file.parent.name for file in files]
