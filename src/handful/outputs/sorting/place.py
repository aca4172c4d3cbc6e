"""Refuses a folder in which guesses would mix with the user's own images."""

import os
import warnings
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from handful.datasets import iter_items
from handful.datasets.listing import walk
from handful.datasets.origins import LEDGER
from handful.errors import InputError, UnreadableImageError
from handful.features.cache import digest_of
from handful.images import Item
from handful.model import Model
from handful.outputs.sorting.ledger import Ledger, files_in
from handful.outputs.sorting.names import folder_names
from handful.outputs.sorting.sorter import Sorter
from handful.runtime.files import check_writable_folder, file_digest, numbered, path_from
from handful.runtime.memory import within_budget

SAMPLED_IMAGES = 40
TRAINED_SHARE = 0.9  # of a training folder's images; a few may have been added since


def open_sorter(folder: Path, model: Model, model_digest: str, inputs: Sequence[str]) -> Sorter:
    """Check, before the long work, that `folder` is new, empty or one that handful has sorted into."""
    _check_surroundings(folder, model, inputs)
    if _is_the_users(folder):
        folder = _instead_of(folder, inputs)
    ledger = Ledger(folder)
    if _became_training_data(ledger, model, model_digest, inputs):
        raise _mixing(folder, "holds the images that this model was trained on")
    return Sorter(ledger, model.classes, model_digest)


def _mixing(folder: Path, cause: str, remedy: str = "Name a new folder.") -> InputError:
    return InputError(f"--sort-into {folder} {cause}, so guesses would mix with your own images. {remedy}")


def _check_surroundings(folder: Path, model: Model, inputs: Sequence[str]) -> None:
    real, outside = Path(os.path.realpath(folder)), "Choose a folder outside it."
    for source in inputs:
        place = Path(os.path.realpath(source))
        if real.is_relative_to(place):
            raise _mixing(folder, f"lies inside {source}", outside)
        if place.is_relative_to(real) and place.is_dir():
            raise _mixing(folder, f"holds the input {source}")
    nearest = next(place for place in (real, *real.parents) if os.path.lexists(place))
    check_writable_folder(nearest, f"Images cannot be sorted into {folder}")
    names = folder_names(model.classes).values()
    for parent in real.parents:
        if all((parent / name).is_dir() for name in names):
            raise _mixing(folder, f"lies inside {parent}, which has a folder for each class", outside)


def _is_the_users(folder: Path) -> bool:
    """Loose files that are not images, such as a results table, do not make it so."""
    if not folder.is_dir() or (folder / LEDGER).is_file():
        return False
    return any(path.parent != folder for path in files_in(folder)) or any(walk(str(folder), []))


def _instead_of(folder: Path, inputs: Sequence[str]) -> Path:
    """A folder of nothing but copies of the inputs is an earlier sorting, though no one can say whose."""
    images = [item.path for item in walk(str(folder), []) if item.path and item.path.is_file()]
    if not (images and _are_copies(images, inputs)):
        raise _mixing(folder, "holds files that handful has no record of putting there")
    real = folder.resolve()
    other = next(
        place
        for place in numbered(real.parent, real.name, "")
        if not os.path.lexists(place) or (place / LEDGER).is_file()
    )
    warnings.warn(
        f"{folder} may have been sorted by hand, so it stays as it is. The copies go to {other}.",
        stacklevel=1,
    )
    return other


def _are_copies(images: list[Path], inputs: Sequence[str]) -> bool:
    files = {item.path.resolve() for item in iter_items(inputs) if item.path and item.path.is_file()}
    files -= {image.resolve() for image in images}
    sizes = {image.stat().st_size for image in images}
    alike = [file for file in files if file.stat().st_size in sizes and os.access(file, os.R_OK)]
    if not sizes <= {file.stat().st_size for file in alike}:
        return False
    digests = set(map(file_digest, alike))
    return all(file_digest(image) in digests for image in images)


def _became_training_data(ledger: Ledger, model: Model, model_digest: str, inputs: Sequence[str]) -> bool:
    """Whether a sorted folder was reviewed and then given to `fit`."""
    if any(copy.model == model_digest for copy in ledger.copies):
        return False
    homes = [ledger.folder / name for name in folder_names(model.classes).values()]
    images = list(chain.from_iterable(walk(str(home), []) for home in homes if home.is_dir()))

    def digest(item: Item) -> bytes:
        return digest_of(model.preparation.apply(model.preparation.read(item)))

    digests = []
    for item in images[:: len(images) // SAMPLED_IMAGES + 1]:
        try:
            digests.append(within_budget(partial(digest, item), item.name))
        except UnreadableImageError:
            continue
    if (
        not digests
        or model.trained_on(np.array([list(each) for each in digests], np.uint8)).mean() < TRAINED_SHARE
    ):
        return False
    # The training images may simply be the inputs, sorted once more to check their labels.
    sources = {copy.source for copy in ledger.copies}
    return any(path.parent != ledger.folder for path in ledger.theirs) or any(
        (item.path and path_from(ledger.folder, item.path)) not in sources for item in iter_items(inputs)
    )
