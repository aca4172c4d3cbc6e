"""A data set's feature matrices, each computed once however many methods and experiments use it."""

import numpy as np

from handful.extraction import feature_matrix
from handful.features.views import FIXED_VIEWS
from handful.preparation import Preparation, learn_preparation
from handful.study.data import DataSet
from handful.study.jobs import Matrices
from handful.study.plan import Experiment, View

# The default recipe extracts its own features. This cheap view tells the ledger when its images have changed.
FINGERPRINT = "pixels"


class Views:
    def __init__(self, data: DataSet) -> None:
        self.data = data
        self._preparations: dict[tuple[int | None, int | None], Preparation] = {}
        self._test: dict[tuple[int | None, View], np.ndarray] = {}
        self._train: dict[tuple[int | None, View], dict[int, np.ndarray]] = {}

    def matrices(self, experiment: Experiment, view: View, rows: np.ndarray) -> Matrices:
        """The features of the training images at `rows`, and of all test images."""
        features, size, crop = view.features or FINGERPRINT, view.size, experiment.crop
        if (crop, size) not in self._preparations:
            self._preparations[crop, size] = learn_preparation(self.data.train.items, crop=crop, size=size)
        preparation = self._preparations[crop, size]
        if (crop, view) not in self._test:
            self._test[crop, view] = feature_matrix(self.data.test.items, preparation, features, size)
        known = self._train.setdefault((crop, view), {})
        if new := [row for row in rows if row not in known]:
            found = feature_matrix(self.data.train.take(new).items, preparation, features, size)
            known.update(zip(new, found, strict=True))

        train, test = np.stack([known[row] for row in rows]), self._test[crop, view]
        if not view.is_pixels:
            return Matrices(train, test, None)
        side = size or FIXED_VIEWS[features].default_size
        assert side is not None
        shape = (side, side, train.shape[1] // side**2)
        train, test = (_masked(each, shape, experiment.mask_centre) for each in (train, test))
        return Matrices(train, test, shape)


def _masked(rows: np.ndarray, shape: tuple[int, int, int], share: float) -> np.ndarray:
    """Black out a central square whose side is `share` of the image's."""
    if not share:
        return rows
    margin = int(shape[0] * (1 - share) / 2)
    images = rows.reshape(len(rows), *shape).copy()
    images[:, margin : shape[0] - margin, margin : shape[1] - margin] = 0
    return images.reshape(rows.shape)
