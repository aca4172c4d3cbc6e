"""Lays out scikit-learn's bundled digits as class folders."""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from handful.errors import InputError

PER_CLASS = {"train": 10, "test": 30}
CREDIT = (
    "Handwritten digits by E. Alpaydin and C. Kaynak, as bundled with scikit-learn. Made by handful demo.\n"
)


def write_digits(folder: Path) -> None:
    """Fill `folder` with train/ and test/. It must be new, empty, or left by an earlier demo."""
    credit = folder / "ABOUT.txt"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (credit.is_file() and credit.read_bytes() == CREDIT.encode()):
            raise InputError(f"{folder} already holds other files. Name a new folder for the demo.")
        credit.write_bytes(CREDIT.encode())
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}. Name another folder.") from error

    images, labels = load_digits(return_X_y=True)
    for label in range(10):
        rows = iter(np.random.default_rng(label).permutation(np.flatnonzero(labels == label)))
        for part, count in PER_CLASS.items():
            (folder / part / str(label)).mkdir(parents=True, exist_ok=True)
            for _, row in zip(range(count), rows, strict=False):
                path = folder / part / str(label) / f"{row:04}.png"
                if not path.exists():
                    Image.fromarray(np.rint(images[row].reshape(8, 8) * 255 / 16).astype(np.uint8)).save(path)
