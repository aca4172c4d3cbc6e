"""Files that hold many images in one array: IDX and NPZ."""

import re
import threading
import zipfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from handful.datasets.collection import Collection, Split, parts_for, split_named
from handful.datasets.names import as_text, words_of
from handful.errors import InputError, MissingPartError, UnreadableImageError
from handful.images.formats import explained, head_of
from handful.images.formats.arrays import Layout, from_array, holds_many, read_layout
from handful.images.formats.idx import idx_axes, read_idx
from handful.images.items import Item
from handful.images.limits import DEFLATE_RATIO, check_archive
from handful.images.picture import Picture
from handful.runtime.text import listed

_IMAGE_WORDS = {"x", "images", "image", "imgs", "data"}
_LABEL_WORDS = {"y", "labels", "label", "targets", "target"}
_CLASS_NAME_KEYS = ("class_names", "classes", "label_names", "target_names")
_MEMBER = re.compile(r"(?P<file>.+)\[(?:(?P<key>[^\[\]]+):)?(?P<index>[0-9]{1,12})\]", re.DOTALL)
_loading = threading.Lock()


@dataclass(frozen=True, eq=False)
class StoredItem(Item):
    """One image of an archive. Each process loads the archive's array once."""

    archive: Path
    key: str | None  # the array's name in an NPZ file; None for IDX
    index: int

    @property
    def identity(self) -> Hashable:
        return self.archive, self.key, self.index

    def _decode(self, bands: str | None, at_least: int | None) -> Picture:
        return from_array(
            _load(self.archive, self.key)[self.index].copy(), "IDX" if self.key is None else "NPZ"
        )


def is_archive(path: Path) -> bool:
    if head_of(path).startswith(b"PK"):
        try:
            with zipfile.ZipFile(path) as archive:
                return any(name.endswith(".npy") for name in archive.namelist()[:1])
        except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
            return path.suffix.lower() == ".npz"
    return idx_axes(path) > 0


def holds_images(path: Path) -> bool:
    """Tell an archive of images from any other file, such as an NPZ of features."""
    try:
        return is_archive(path) and bool(_image_keys(path))
    except InputError:
        return idx_axes(path) > 0


def archive_items(name: str, *, training: bool = False) -> Iterator[Item]:
    """Yield every image of an archive; for `training`, none from an array such as x_test."""
    keys = _image_keys(Path(name))
    usable = [key for key in keys if not training or split_named(words_of(key or "")) in ("train", None)]
    if not usable:
        raise MissingPartError(
            f"it holds only images for testing ({listed(map(str, keys))}); "
            "to learn from them, save them under the name 'images'"
        )
    for key in usable:
        yield from _items(name, key, qualified=len(keys) > 1)


def member_named(name: str) -> tuple[str, str | None, int] | None:
    """Split the name of one image in an archive, such as "digits.npz[12]", into file, array and index."""
    match = _MEMBER.fullmatch(name)
    return (match["file"], match["key"], int(match["index"])) if match else None


def members(name: str, key: str | None) -> list[Item]:
    """List the images of an archive's array `key`, or of its first."""
    path = Path(name)
    return list(_items(name, key or _image_keys(path)[0], qualified=key is not None))


def read_archive(name: str, split: Split) -> Collection:
    """Read an archive's images with their labels, if it has any."""
    path = Path(name)
    found = Collection(files={path})
    keys = _image_keys(path)
    key = keys[0]
    if len(keys) > 1:
        parts = {split_named(words_of(str(key))): key for key in keys}
        key = next((parts[part] for part in parts_for(split) if part in parts), None)
        if key is None:
            raise InputError(f"it holds several arrays of images ({listed(list(map(str, keys)))}); keep one")
        found.notes.append(f"{name} holds several parts; its array {key!r} is used.")
    items = list(_items(name, key, qualified=len(keys) > 1))
    labels, groups = _idx_labels(path, found) if key is None else _npz_labels(path, key, len(items))
    for values, what in ((labels, "labels"), (groups, "groups")):
        if values is not None and len(values) != len(items):
            raise InputError(f"it has {len(items)} images but {len(values)} {what}; give one for each image")
    for index, item in enumerate(items):
        found.add(item, labels[index] if labels else None, groups[index] if groups else None)
    return found


def _items(name: str, key: str | None, *, qualified: bool) -> Iterator[Item]:
    path = Path(name).resolve()
    prefix = f"{key}:" if qualified else ""
    for index in range(len(_load(path, key))):
        yield StoredItem(f"{name}[{prefix}{index}]", None, path, key, index)


def _load(path: Path, key: str | None) -> np.ndarray:
    with explained("IDX file" if key is None else "NPZ file"), _loading:
        status = path.stat()
        return _load_version(path, key, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=8)
def _load_version(path: Path, key: str | None, modified: int, size: int) -> np.ndarray:
    return read_idx(path) if key is None else _npz_array(path, key)


@contextmanager
def _npz(path: Path) -> Iterator[zipfile.ZipFile]:
    with explained("NPZ file"), zipfile.ZipFile(path) as archive:
        yield archive


def _npz_layouts(path: Path) -> dict[str, Layout]:
    layouts = {}
    with _npz(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    layouts[member.removesuffix(".npy")] = read_layout(file)
    return layouts


def _npz_array(path: Path, key: str) -> np.ndarray:
    with _npz(path) as archive, archive.open(f"{key}.npy") as file:
        layout = read_layout(file)
        if layout.dtype.hasobject:
            raise UnreadableImageError(
                f"its array {key!r} holds pickled objects, and loading those could run code; "
                "save it as numbers or, with astype(str), as text"
            )
        member = archive.getinfo(f"{key}.npy")
        ratio = 1 if member.compress_type == zipfile.ZIP_STORED else DEFLATE_RATIO
        check_archive(layout.nbytes, min(member.file_size, ratio * path.stat().st_size))
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def _image_keys(path: Path) -> list[str | None]:
    if axes := idx_axes(path):
        if axes < 3:
            raise InputError("it is an IDX file of labels; give the images file beside it")
        return [None]
    layouts = _npz_layouts(path)
    stacks = [key for key, layout in layouts.items() if len(layout.shape) in (3, 4) and 0 not in layout.shape]
    named = [key for key in stacks if _IMAGE_WORDS.intersection(words_of(key))]
    keys = named or stacks
    if not keys:
        shapes = [
            f"{key} {'of pickled objects' if layout.dtype.hasobject else layout.shape}"
            for key, layout in layouts.items()
        ]
        raise InputError(
            f"it holds no array of images, only {listed(shapes)}; "
            "save numbers of shape (images, rows, columns[, bands]) under the name 'images'"
        )
    for key in keys:
        if not holds_many(layouts[key].shape) and layouts[key].shape[2] <= 4 < layouts[key].shape[1]:
            raise InputError(f"its array {key!r} of shape {layouts[key].shape} is one image; save it as .npy")
    return list(keys)


def _texts(array: np.ndarray) -> list[str | None]:
    if array.ndim == 2 and array.shape[1] > 1 and np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all():
        array = array.argmax(axis=1)
    if array.ndim == 0 or array.size != len(array) or array.itemsize == 0:
        raise InputError(f"its labels have the shape {array.shape}; give one label for each image")
    return [as_text(value) for value in array.ravel().tolist()]


_Texts = list[str | None] | None


def _npz_labels(path: Path, key: str, count: int) -> tuple[_Texts, _Texts]:
    layouts = _npz_layouts(path)
    part = split_named(words_of(key))
    fellows = [other for other in layouts if other != key and split_named(words_of(other)) == part]
    groups = [other for other in fellows if {"group", "groups"}.intersection(words_of(other))]
    labels = [
        other
        for other in fellows
        if _LABEL_WORDS.intersection(words_of(other)) and other not in _CLASS_NAME_KEYS
    ] or [
        other for other in fellows if other in ("arr_1", "classes") and layouts[other].shape[:1] == (count,)
    ]
    if len(labels) > 1:
        raise InputError(f"any of {listed(labels)} could be its labels; keep one")
    texts = _texts(_npz_array(path, labels[0])) if labels else None
    names_key = next((other for other in _CLASS_NAME_KEYS if other in layouts and other not in labels), None)
    if texts and names_key and layouts[labels[0]].dtype.kind in "iuf":
        names = {str(code): name for code, name in enumerate(_texts(_npz_array(path, names_key)))}
        if set(texts) <= {*names, None}:
            texts = [names.get(text or "") for text in texts]
    return texts, _texts(_npz_array(path, groups[0])) if groups else None


def _idx_labels(path: Path, found: Collection) -> tuple[_Texts, _Texts]:
    stem = re.sub(
        r"idx[34]", "idx1", re.sub(r"image(?=s?(?!.*image))", "label", path.name.removesuffix(".gz"))
    )
    for labels in (path.with_name(stem), path.with_name(f"{stem}.gz")):
        if labels.is_file() and labels != path:
            found.files.add(labels)
            try:
                return _texts(_load(labels, None)), None
            except InputError as error:
                raise InputError(f"its labels file {labels.name} cannot be used: {error}") from error
    found.notes.append(f"{path} has no labels file beside it (such as {stem}), so it is unlabelled.")
    return None, None
