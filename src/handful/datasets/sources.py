"""Gathers the user's sources into one collection."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from handful.datasets.archives import is_archive, read_archive
from handful.datasets.collection import Collection, Origin, Split
from handful.datasets.columns import ColumnNames
from handful.datasets.folders import read_folder
from handful.datasets.label_table import joining_advice, read_label_table
from handful.datasets.metadata import with_metadata
from handful.datasets.names import bare, class_key
from handful.datasets.sheets import is_table
from handful.datasets.spellings import merge_spellings
from handful.errors import InputError, MissingPartError
from handful.images.formats import head_of, identify
from handful.images.items import item_of
from handful.runtime.text import listed

_Part = tuple[str, Collection]  # a source's name, and what it holds


def collect(
    sources: Sequence[str | Path],
    *,
    split: Split,
    label_column: str | None = None,
    group_column: str | None = None,
    classes: Iterable[str] = (),
) -> Collection:
    """Add up folders, label tables and IDX or NPZ files. `split` picks the part of a train/test layout.

    A model's `classes` tell a lone class folder from an archive's extra level.
    """
    names = [os.fspath(source) for source in ([sources] if isinstance(sources, str | Path) else sources)]
    wanted, folders = ColumnNames(label_column, group_column), folders_among(names)
    parts = []
    for name in names:
        try:
            with naming(name):
                parts.append((name, _read_source(name, split, wanted, folders)))
        except InputError as error:
            if advice := joining_advice([name for name in names if kind_of(name) == "table"]):
                raise InputError(advice) from error
            raise
    tables = [part for _, part in parts if part.tables]
    for place, (name, part) in enumerate(parts):
        if name in folders:
            others = [label for _, other in parts if other is not part for label in other.classes]
            with naming(name):
                parts[place] = name, _settle_folder(name, part, split, wanted, tables, [*others, *classes])
    found = add_up(parts)
    require_columns(found, wanted)
    return found


def add_up(parts: Sequence[_Part]) -> Collection:
    """An image that is listed twice counts once. A person's label beats a guess, and a guess no label."""
    found = Collection()
    for _, part in parts:
        found.absorb(part)
    rows = [(source, part, row) for source, part in parts for row in range(len(part.items))]
    labels, notes = merge_spellings(
        [part.labels[row] for _, part, row in rows], [part.typed for _, part, _ in rows]
    )
    places: dict[Hashable, int] = {}
    repeats = 0
    for (source, part, row), label in zip(rows, labels, strict=True):
        item, group, origin, columns = part.items[row], part.groups[row], part.origins[row], part.columns[row]
        identity = item.identity
        if identity in found.held_out and (label is None or not part.typed):
            continue
        place = places.setdefault(identity, len(found.items))
        if place == len(found.items):
            found.add(item, label, group, origin, columns)
            continue
        if label and found.origins[place] is Origin.GUESS and origin is not Origin.GUESS:
            found.labels[place] = found.origins[place] = None
        earlier = found.labels[place]
        if origin is Origin.GUESS and earlier and found.origins[place] is not Origin.GUESS:
            label = origin = None
        found.origins[place] = origin if origin is Origin.GUESS else found.origins[place] or origin
        if earlier and label and earlier != label:
            raise InputError(
                f"{found.items[place].name} is labelled {earlier!r}, but {source} also lists it"
                f"{'' if item.name == found.items[place].name else f', under the name {item.name},'} "
                f"as {label!r}. Keep one of the two labels."
            )
        repeats += bool(earlier and label)
        found.labels[place] = earlier or label
        found.groups[place] = found.groups[place] or group
        found.columns[place] = columns | found.columns[place]
    if repeats:
        found.notes.append(
            f"An image that is listed more than once counts once; repeats left out: {repeats}."
        )
    found.notes += notes
    return found


def require_columns(found: Collection, wanted: ColumnNames) -> None:
    """A column that the user named must be in one of the tables, though not in each."""
    available = list(dict.fromkeys(name for table in found.tables for name in table.available))
    for role, name in (("labels", wanted.label), ("groups", wanted.group)):
        if name is not None and bare(name) not in map(bare, available):
            there = f"The columns are {listed(available, 20, quoted=True)}" if available else "Give a table"
            raise InputError(f"There is no column {name!r} to take the {role} from. {there}.")


def folders_among(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    return [os.fspath(source) for source in sources if os.path.isdir(source)]  # noqa: PTH112


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Make a reader's "it holds ..." a whole message."""
    try:
        yield
    except InputError as error:
        kind = MissingPartError if isinstance(error, MissingPartError) else InputError
        raise kind(f"{source}: {error}.") from error


def _settle_folder(
    name: str,
    found: Collection,
    split: Split,
    wanted: ColumnNames,
    tables: list[Collection],
    other_classes: list[str],
) -> Collection:
    """Decide what labels a folder's images, now that the other sources are known."""
    known, own = set(map(class_key, other_classes)), set(map(class_key, found.classes))
    stated = {image: label for table in tables for image, label in table.class_keys().items()}
    held_out = set().union(*(table.held_out for table in tables))
    own_labels = [stated[item.identity] for item in found.items if stated and item.identity in stated]
    if own_labels:
        if own and not own & known and len(set(own_labels)) > 1:
            covered = len(own_labels) + sum(item.identity in held_out for item in found.items)
            if wanted.label is None and 2 * covered <= len(found.items):
                if any(image in stated for image in found.class_keys()):
                    raise InputError(
                        "a table gives some of its images other classes than their subfolders do; keep one "
                        "of the two, or if the subfolders are not classes, name the table's --label-column"
                    )
                return found
            found.labels = [None] * len(found.items)
            found.notes.append(f"A table labels the images in {name}, so its subfolders are not classes.")
            return found
    else:
        found = with_metadata(found, name, split, wanted, known)
    mostly_by_table = found.tables and 2 * found.labels.count(None) < len(found.items)
    if len(own) == 1 and not own & known and not mostly_by_table:
        inner = read_folder(name, split, unwrap=True)
        if known.intersection(map(class_key, inner.classes)) if known else len(inner.classes) > 1:
            return inner
    return found


def kind_of(name: str) -> str:
    path = Path(name)
    if os.path.isdir(name):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return "folder"
    head = head_of(path)
    if not head or identify(head):
        return "image" if head else "nothing"
    return "archive" if is_archive(path) else "table" if is_table(path) else "other"


def _read_source(name: str, split: Split, wanted: ColumnNames, folders: Sequence[str]) -> Collection:
    kind = kind_of(name)
    if kind == "folder":
        return read_folder(name, split)
    if kind == "archive":
        return read_archive(name, split)
    if kind == "table":
        return read_label_table(name, split, wanted, folders)
    if kind == "image":
        found = Collection()
        found.add(item_of(name, name), None)
        return found
    if not os.path.lexists(name):
        raise InputError("there is no such file or folder; check the path")
    if head_of(Path(name)).startswith(b"PK"):
        raise InputError("it is a zip archive; unpack it and give the folder")
    raise InputError(
        f"it {'is empty or cannot be read' if kind == 'nothing' else 'is of an unknown kind'}; give a folder "
        "of class folders, a CSV, xlsx or JSON table of paths and labels, an IDX images file or an NPZ file"
    )
