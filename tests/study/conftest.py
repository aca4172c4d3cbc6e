import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits


@pytest.fixture(scope="session")
def write_digits():
    """Writes images `start` to `stop` of three digits as class folders."""
    digits = load_digits()

    def write(folder, start, stop):
        for label in (3, 5, 8):
            (folder / str(label)).mkdir(parents=True)
            for number, image in enumerate(digits.images[digits.target == label][start:stop]):
                Image.fromarray((image * 15).astype(np.uint8)).save(folder / str(label) / f"{number}.png")
        return folder

    return write


@pytest.fixture
def digits(tmp_path, write_digits):
    write_digits(tmp_path / "digits" / "train", 0, 12)
    write_digits(tmp_path / "digits" / "test", 12, 24)
    return tmp_path / "digits"
