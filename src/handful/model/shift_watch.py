"""Follows a run's answers, and says when its images differ as a whole from the training images."""

import numpy as np

from handful.model.fitted import Model
from handful.model.prediction import Assessment
from handful.model.recipe import ANOMALOUS
from handful.trust.shift import BRIGHTNESS, DOUBT, ShiftTest

_HOW = {
    "picture": "they look different",
    "surface": "their fine detail differs",
    "weakness": "they match their classes less well",
    DOUBT: "more of them are in doubt",
}


class ShiftWatch:
    def __init__(self, model: Model) -> None:
        self._test = model.shift and ShiftTest(model.shift)
        self._is_detector = model.is_detector

    def add(self, answer: Assessment) -> None:
        if self._is_detector and answer.label == ANOMALOUS:  # it differs by its defect
            return
        if self._test and answer.probabilities is not None:
            self._test.add(int(answer.probabilities.argmax()), np.array(answer.shift_signs))

    def message(self) -> str | None:
        """One line that starts with "shift:", or None if the images are like the training images."""
        effects = self._test.effects() if self._test else {}
        if not effects:
            return None
        how = _HOW | {BRIGHTNESS: f"they are {'darker' if effects.get(BRIGHTNESS, 0) < 0 else 'brighter'}"}
        signs = "; ".join(how[name] for name in effects)
        return (
            f"shift: these images differ as a whole from the training images ({signs}), "
            "so the model's stated error may not hold for them. Label a few of them, drawn at random: "
            "`handful evaluate` then measures the error, and `handful fit` can learn from them too."
        )
