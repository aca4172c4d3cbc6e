"""What one model makes of the pool. Rows are filled in as they are scored."""

from typing import TYPE_CHECKING

import numpy as np

from handful.analysis.selection import doubt_of
from handful.app.journal import NO_LABEL
from handful.features.batch import Extracted
from handful.heads.labels import Labels
from handful.model.status import Status
from handful.trust.doubt import doubtful_rows

if TYPE_CHECKING:
    from handful.analysis.learning_curve import Outlook
    from handful.app.live_fit import LiveFit


class Guesses:
    def __init__(self, fit: "LiveFit") -> None:
        size = len(fit.now.labels)
        self.fit, self.model = fit, fit.model
        self.outlook: Outlook | None = None
        self.doubtful = np.zeros(0, int)  # rows, the most doubtful first
        self.scored = np.zeros(size, bool)
        self.probabilities = np.zeros((size, len(fit.classes)), np.float32)
        self.best = np.full(size, NO_LABEL)  # the book's number of the likeliest class
        self.confidence, self.doubt, self.novelty = np.zeros((3, size))
        if fit.training:  # an image that was learned from must not vouch for its own label
            self._record(fit.rows, fit.training.held_out, np.zeros(len(fit.rows)))

    @property
    def unfamiliar(self) -> np.ndarray:
        return np.asarray(self.novelty > 1)

    @property
    def unsure(self) -> np.ndarray:
        return np.asarray((self.confidence < self.model.calibration.unsure_below) & ~self.unfamiliar)

    def status(self, row: int) -> Status:
        if self.novelty[row] > 1:
            return "unfamiliar"
        return "unsure" if self.confidence[row] < self.model.calibration.unsure_below else "ok"

    def score(self, extracted: Extracted) -> None:
        if len(extracted.rows):
            scores = self.model.scores(extracted.features)
            self._record(extracted.rows, scores.probabilities, scores.novelty)

    def find_doubtful(self) -> None:
        if not (fit := self.fit).training:  # names alone are no ground to doubt a person
            return
        usable = self.scored & np.isin(fit.now.labels, fit.classes)
        usable[fit.rows[~fit.training.labels.testable]] = False
        rows = np.flatnonzero(usable)
        if np.any(self.best[rows] == fit.now.labels[rows]):
            classes = np.searchsorted(fit.classes, fit.now.labels[rows])
            labels = Labels(classes, len(fit.classes), groups=rows, folds=rows)
            self.doubtful = rows[doubtful_rows(self.probabilities[rows].astype(float), labels)]

    def _record(self, rows: np.ndarray, probabilities: np.ndarray, novelty: np.ndarray) -> None:
        self.probabilities[rows], self.novelty[rows] = probabilities, novelty
        self.best[rows] = self.fit.classes[probabilities.argmax(axis=1)]
        self.confidence[rows], self.doubt[rows] = probabilities.max(axis=1), doubt_of(probabilities, novelty)
        self.scored[rows] = True
