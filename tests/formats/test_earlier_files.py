"""Files saved in each released format must give the answers that they gave then. Never write them again.

The fusion file has a term for every view, so a change in any view's values shows here.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

from handful import load

FOLDER = Path(__file__).parent
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


@pytest.mark.parametrize("name", ANSWERS)
def test_an_earlier_file_gives_its_answers(name):
    answers = load(FOLDER / name).assess((load_digits().images[20:26] * 15).astype(np.uint8))
    np.testing.assert_allclose(
        [each.probabilities for each in answers], ANSWERS[name]["probabilities"], atol=3e-3
    )
    assert [each.status for each in answers] == ANSWERS[name]["statuses"]
