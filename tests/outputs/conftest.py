import shutil

import pytest

from handful.cli.main import run


@pytest.fixture
def digits(here, digit_folders):
    """A working folder with a copy of train/ and test/."""
    shutil.copytree(digit_folders, here, dirs_exist_ok=True)
    return here


@pytest.fixture(scope="session")
def swapped_model(tmp_path_factory, digit_folders):
    """It calls a zero "one", and a one "zero"."""
    root = tmp_path_factory.mktemp("swapped")
    for name, new in {"zero": "one", "one": "zero", "seven": "seven"}.items():
        shutil.copytree(digit_folders / "train" / name, root / "train" / new)
    assert run(["fit", str(root / "train"), "-o", str(root / "m"), "--no-pretrained"]) == 0
    return root / "m"
