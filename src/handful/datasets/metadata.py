"""Labels a folder's images from a table that lies among them."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from handful.datasets.collection import Collection, Origin, Split
from handful.datasets.columns import ColumnNames
from handful.datasets.folders import IN_NO_CLASS
from handful.datasets.headers import label_rank
from handful.datasets.label_table import read_label_table
from handful.datasets.listing import entries
from handful.datasets.names import class_key
from handful.datasets.sheets import is_table
from handful.datasets.table import NoPathsError
from handful.errors import InputError
from handful.runtime.text import listed

_MOST_TABLES = 10  # with one extension; more are sidecar files, one for each image


def with_metadata(
    found: Collection, folder: str, split: Split, wanted: ColumnNames, known: set[str]
) -> Collection:
    """Let a table in `folder` label its images, unless its subfolders are their classes.

    `known` holds the keys of the other sources' classes.
    """
    paths = [item.path for item in found.items if item.path]
    if not paths:
        return found
    home = os.path.commonpath(paths) if len(paths) > 1 else str(paths[0].parent)
    is_known = not known.isdisjoint(map(class_key, found.classes))
    has_classes = (len(found.classes) > 1 or is_known) and wanted.label is None
    tables, problems = {}, []
    for name in _tables_from(folder, home):
        if has_classes and name.lower().endswith((".txt", ".json")):  # mostly notes, and slow to rule out
            continue
        try:
            table = read_label_table(name, split, wanted, [home])
        except NoPathsError:
            continue
        except InputError as error:
            problems.append(f"{name} lies among the images, but gives no labels: {error}.")
            continue
        if _labels_these_images(table, found) and (wanted.label or _may_join(table, known)):
            tables[name] = table
    if not tables:
        found.obstacles += problems
        return found

    name, table = next(iter(tables.items()))
    if _repeats_folders(table, found) and wanted == ColumnNames():
        return found
    is_metadata = Path(name).stem.lower() == "metadata" and table.tables[0].label == ["label"]
    if has_classes and not is_metadata and not _repeats_folders(table, found):
        found.notes.append(f"The classes are the folders. To use the labels in {name}, give that table.")
        return found
    if any(other.class_keys() != table.class_keys() for other in tables.values()):
        raise InputError(f"several tables in it label its images ({listed(tables)}); give the one to use")
    return _relabelled(found, table, name)


def _tables_from(folder: str, home: str) -> Iterator[str]:
    """The tables in `folder`, and in each folder on the way down to the images' `home`."""
    steps = Path(home).relative_to(folder).parts
    for depth in range(len(steps) + 1):
        paths = [Path(entry.path) for entry in entries(str(Path(folder, *steps[:depth])))]
        paths = [path for path in paths if is_table(path) and path.is_file()]
        counts = Counter(path.suffix for path in paths)
        yield from (str(path) for path in paths if counts[path.suffix] <= _MOST_TABLES)


def _labels_these_images(table: Collection, found: Collection) -> bool:
    """Results of `predict` do not count, nor a form that gives every image the same label."""
    labels = table.class_keys()
    here = {labels.get(item.identity) for item in found.items} - {None}
    return len(here) > 1 and set(table.origins) != {Origin.GUESS}


def _may_join(table: Collection, known: set[str]) -> bool:
    """Beside labelled sources, a pool's table of sites or dates must not add classes."""
    named = any(label_rank(title) is not None for title in table.tables[0].label)
    return named or not known or not known.isdisjoint(map(class_key, table.classes))


def _repeats_folders(table: Collection, found: Collection) -> bool:
    """Does the table use the folders' names, or a code for each?"""
    labels, folders = table.class_keys(), found.class_keys()
    pairs = {(labels[image], folders[image]) for image in labels.keys() & folders.keys()}
    named, coded = ({pair[side] for pair in pairs} for side in (0, 1))
    return len(coded) > 1 and (bool(named & coded) or len(pairs) == len(named) == len(coded))


def _relabelled(found: Collection, table: Collection, name: str) -> Collection:
    """The table's rows for this part of the folder, then the images that it does not list."""
    here = {item.identity for item in found.items}
    absent = {row for row, item in enumerate(table.items) if item.path and not os.path.lexists(item.path)}
    result = table.take(row for row, item in enumerate(table.items) if item.identity in here or row in absent)
    known = {item.identity for item in table.items} | table.held_out
    classes = table.classes
    for item, label in zip(found.items, found.labels, strict=True):
        if item.identity not in known:
            result.add(item, label if label in classes else None)
    result.notes.append(f"The labels are taken from {name}.")
    result.absorb(found)
    result.absorb(table)
    result.notes = [note for note in result.notes if not note.startswith(IN_NO_CLASS)]
    result.typed = True
    return result
