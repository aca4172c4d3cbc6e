"""Labels a folder's images from a table that lies among them."""

import os
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from pathlib import Path

from handful.datasets.collection import Collection, Origin, Split
from handful.datasets.columns import ColumnNames
from handful.datasets.folders import IN_NO_CLASS
from handful.datasets.headers import label_rank
from handful.datasets.label_table import read_label_table
from handful.datasets.listing import entries, subfolders
from handful.datasets.names import class_key
from handful.datasets.sheets import is_table
from handful.datasets.table import NoPathsError
from handful.errors import InputError
from handful.runtime.ownership import is_untouched, matches_receipt
from handful.runtime.text import listed

_METADATA_NAMES = ("metadata.csv", "metadata.jsonl")
_MOST_TABLES = 10  # with one extension; more are sidecar files, one for each image


def with_metadata(
    found: Collection, folder: str, split: Split, wanted: ColumnNames, known: set[str]
) -> Collection:
    """Let a table in `folder` label its images, unless its subfolders are their classes.

    `known` holds the keys of the other sources' classes.
    """
    is_known = not known.isdisjoint(map(class_key, found.classes))
    has_classes = (len(found.classes) > 1 or is_known) and wanted.label is None
    tables, problems = _read_tables(found, folder, split, wanted, only_sheets=has_classes)
    labelling = {
        name: table
        for name, table in tables.items()
        if _labels_these_images(table, found) and (wanted.label or _may_join(table, known))
    }
    if not labelling:
        found.obstacles += problems
    else:
        name, table = next(iter(labelling.items()))
        is_metadata = Path(name).stem.lower() == "metadata" and table.tables[0].label == ["label"]
        if wanted.label or not _repeats_folders(table, found):
            if is_metadata or not has_classes:
                if any(other.class_keys() != table.class_keys() for other in labelling.values()):
                    raise InputError(
                        f"several tables in it label its images ({listed(labelling)}); give those to use"
                    )
                return _relabelled(found, table, name)
            found.notes.append(f"The classes are the folders. To use the labels in {name}, give that table.")
    if problems:  # a table without labels may still mark a test part
        found.held_out |= held_out_by_metadata(found, folder, split)
    for name, table in tables.items():
        if not all(table.origins):  # handful's own results and suggestions say nothing new
            _take_groups_and_split(found, table, name, named=wanted.group is not None)
    return found


def held_out_by_metadata(found: Collection, folder: str, split: Split) -> set[Hashable]:
    """The identities of the images that tables in `folder` put in another part than `split`."""
    tables, _ = _read_tables(found, folder, split, None, only_sheets=False)
    return set().union(*(table.held_out for table in tables.values()))


def _read_tables(
    found: Collection, folder: str, split: Split, wanted: ColumnNames | None, *, only_sheets: bool
) -> tuple[dict[str, Collection], list[str]]:
    """The tables among the images of `found`, and why others cannot be used."""
    paths = [item.path for item in found.items if item.path]
    if not paths:
        return {}, []
    home = os.path.commonpath(paths) if len(paths) > 1 else str(paths[0].parent)
    tables, problems = {}, []
    for name in _tables_from(folder, home):
        if only_sheets and name.lower().endswith((".txt", ".json")):  # mostly notes, and slow to rule out
            continue
        try:
            tables[name] = read_label_table(name, split, wanted, [home])
        except NoPathsError:
            continue
        except InputError as error:
            problems.append(f"{name} lies among the images, but gives no labels: {error}.")
    return tables, problems


def _take_groups_and_split(found: Collection, table: Collection, name: str, *, named: bool) -> None:
    """What a table says of the images still holds where their classes come from the folders."""
    rows = {item.identity: row for row, item in enumerate(table.items)}
    # Unasked, a "group" with no more values than there are classes is rather treated against control.
    grouped = len(set(table.groups) - {None}) > (0 if named else len(found.classes))
    for place, item in enumerate(found.items):
        if (row := rows.get(item.identity)) is not None:
            found.groups[place] = found.groups[place] or (table.groups[row] if grouped else None)
            found.columns[place] = table.columns[row] | found.columns[place]
    found.files.add(Path(name))
    found.obstacles += table.obstacles
    if grouped:
        found.tables.append(replace(table.tables[0], label=[]))
    if table.held_out:
        found.held_out |= table.held_out
        found.notes.append(f"The images that {name} puts in another part are left out.")


def _tables_from(folder: str, home: str) -> Iterator[str]:
    """The tables in `folder`, in each folder on the way down to the images' `home`, and just below that."""
    steps = Path(home).relative_to(folder).parts
    for depth in range(len(steps) + 1):
        paths = [Path(entry.path) for entry in entries(str(Path(folder, *steps[:depth])))]
        paths = [path for path in paths if is_table(path) and path.is_file()]
        counts = Counter(path.suffix for path in paths)
        paths = [path for path in paths if counts[path.suffix] <= _MOST_TABLES]
        # Our own untouched output, such as features, only repeats the labels of an earlier day.
        yield from (str(path) for path in paths if not is_untouched(path, matches_receipt))
    for entry in subfolders(home or os.curdir):
        yield from (str(path) for name in _METADATA_NAMES if os.path.isfile(path := Path(entry, name)))  # noqa: PTH113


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
    """Does the table make the same classes as the folders, by their names or by a code for each?"""
    labels, folders = table.class_keys(), found.class_keys()
    pairs = {(labels[image], folders[image]) for image in labels.keys() & folders.keys()}
    named, coded = ({pair[side] for pair in pairs} for side in (0, 1))
    return len(coded) > 1 and len(pairs) == len(named) == len(coded)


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
