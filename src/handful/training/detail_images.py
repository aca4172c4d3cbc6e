"""The patches of the training images, which are too large to hold in memory together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from handful.errors import UnreadableImageError
from handful.features.detail.patches import CloseUp, Lens, Patches, PatchReader, least_side
from handful.features.detail.views import LookCloser
from handful.images import Item
from handful.images.preparation import Preparation
from handful.runtime import progress
from handful.runtime.memory import within_budget
from handful.runtime.spill import Spill
from handful.runtime.threads import map_in_threads


@dataclass(frozen=True)
class DetailImages:
    """Parts made by `take` share what has been read."""

    reader: PatchReader
    count: int  # patches in each image
    numbers: np.ndarray  # each row's place in `_stored`
    _stored: Spill = field(default_factory=Spill)
    _close_ups: dict[tuple[int, int, Lens], CloseUp] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, row: int) -> Patches:
        return Patches(*self._stored[self.numbers[row]])

    def take(self, rows: np.ndarray) -> "DetailImages":
        return replace(self, numbers=self.numbers[rows])

    def read(self, items: Sequence[Item], preparation: Preparation) -> None:
        """`items` has one for each row."""

        def store(row: int) -> None:
            try:
                picture = preparation.read(items[row], least_side(self.count))
            except UnreadableImageError as error:
                raise UnreadableImageError(
                    f"{items[row].name} changed while it was in use: {error}."
                ) from error
            patches = self.reader.patches(
                preparation.toned(picture), preparation.geometry, self.count, keep=True
            )
            self._stored[self.numbers[row]] = patches.frame, patches.middle_grid, patches.deep_grid

        new = [row for row, number in enumerate(self.numbers) if number not in self._stored]
        done = map_in_threads(lambda row: within_budget(partial(store, row), items[row].name), new)
        for _ in progress.track(done, "Looking at the detail", len(new)):
            pass

    def closer(self, row: int) -> LookCloser:
        """Most folds find the same spot, so its close-up is made once."""

        def close_up(patches: Patches, centre: np.ndarray, lens: Lens) -> CloseUp:
            key = self.numbers[row], int(centre), lens
            if key not in self._close_ups:
                self._close_ups[key] = self.reader.close_up(patches, centre, lens)
            return self._close_ups[key]

        return close_up
