"""Finds the files that a table's cells mean, though the table was made elsewhere."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import parse_qsl, unquote, urlsplit

from handful.datasets.archives import member_named, members
from handful.datasets.headers import is_file_name
from handful.datasets.listing import files_under
from handful.datasets.names import number_key
from handful.errors import InputError
from handful.images.items import BrokenItem, FileItem, Item

_FOREIGN = re.compile(r"[/~]|[A-Za-z][\w+]*:/")
_ADDRESS = re.compile(r"[A-Za-z][\w+]+://|/.*(\?|%[0-9A-F]{2})")


class Finder:
    """Takes a path as written, or else searches the `given` folders, and then the table's own."""

    def __init__(self, table_folder: str, given: Sequence[str] = ()) -> None:
        self.table_folder = table_folder
        self.given = tuple(given)
        self.archives: set[Path] = set()
        self._listing = cache(_listing)
        self._members = cache(members)
        self._index = cache(_index)

    def find(self, cells: Sequence[str]) -> list[list[Item]]:
        """For each cell of a column, the files that it may mean."""
        written = {cell: self.as_written(cell) for cell in dict.fromkeys(cells) if cell.strip()}
        found = {cell: [item] for cell, item in written.items() if item}
        if lost := _elsewhere(written):
            found |= self._search(lost, taken={items[0].identity for items in found.values()})
        return [found.get(cell, []) for cell in cells]

    def as_written(self, cell: str) -> Item | None:
        if path := self._existing(cell):
            return None if Path(path).is_dir() else FileItem(path, Path(path))
        member = member_named(cell.strip())
        if not (member and (archive := self._existing(member[0]))):
            return None
        self.archives.add(Path(archive))
        try:
            return self._members(archive, member[1])[member[2]]
        except IndexError:
            return BrokenItem(cell, None, "the file holds fewer images than that; check the number")
        except InputError as error:
            return BrokenItem(cell, None, str(error))

    def missing(self, cell: str) -> Item:
        """The item for a cell that means no file. Reading it says so."""
        path = cell.strip().replace("\\", "/")
        if "://" in path:
            return BrokenItem(cell, None, "it is an address; download the images, and give their folder too")
        return FileItem(self._beside_table(path), Path(self._beside_table(path)))

    def _search(self, cells: list[str], taken: set[object]) -> dict[str, list[Item]]:
        """A file goes to the cells that agree with most of its path."""
        matches = {cell: self._matches(cell, self.given) for cell in cells}
        matches |= {cell: self._matches(cell, (self.table_folder,)) for cell in _elsewhere(matches)}
        claims: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for cell, agreements in matches.items():
            for path, agreement in agreements.items():
                claims[path][cell] = agreement
        found: dict[str, list[Item]] = defaultdict(list)
        for path, claimants in claims.items():
            most = max(claimants.values())
            best = [cell for cell, agreement in claimants.items() if agreement == most]
            item = FileItem(path, Path(path))
            if item.identity not in taken and len({_portable(cell).parent for cell in best}) == 1:
                for cell in best:
                    found[cell].append(item)
        return found

    def _matches(self, cell: str, roots: tuple[str, ...]) -> dict[str, int]:
        """The files of the cell's name whose folders agree best with it, and in how many parts."""
        wanted = _portable(cell)
        index, name = self._index(roots), _loose(wanted.name)
        paths = index.get(name) or index.get(f"/{number_key(name)}", [])
        agreements = {path: _agreement(wanted, path) for path in paths}
        most = max(agreements.values(), default=0)
        return {path: agreement for path, agreement in agreements.items() if agreement == most > 0}

    def _beside_table(self, path: str) -> str:
        return path if PureWindowsPath(path).drive else os.path.join(self.table_folder, path)  # noqa: PTH118

    def _existing(self, cell: str) -> str | None:
        portable = cell.strip().replace("\\", "/")
        for path in (self._beside_table(cell), self._beside_table(portable)):
            if os.path.lexists(path):
                return path
        # A table of results holds paths as they were typed, so relative to the working folder.
        return self._respelled(Path(self._beside_table(portable))) or (
            portable if os.path.lexists(portable) else None
        )

    def _respelled(self, path: Path) -> str | None:
        """Match names as Windows and macOS do, whatever their case and Unicode form."""
        real = Path()
        for part in path.parts:
            if not os.path.lexists(real / part):
                matches = self._listing(real).get(_loose(part), [])
                if len(matches) != 1:
                    return None
                part = matches[0]
            real /= part
        return str(real)


def _elsewhere(found: Mapping[str, object]) -> list[str]:
    """The cells to search further for.

    Where most of a folder's files were found, the rest are gone, and a namesake is another image.
    """
    if all(found.values()):
        return []
    balance: Counter[PurePosixPath] = Counter()
    for cell, files in found.items():
        balance[_portable(cell).parent] += 1 if files else -1
    return [cell for cell, files in found.items() if not files and balance[_portable(cell).parent] <= 0]


def _portable(cell: str) -> PurePosixPath:
    """The path in a cell. A server's address holds it encoded, as its path or in its query."""
    text = cell.strip().replace("\\", "/")
    if _ADDRESS.match(text):
        address = urlsplit(re.sub(r"^[^/]*//[^/]*", "", text).lstrip("/"))
        in_query = [value for _, value in parse_qsl(address.query) if is_file_name(value)]
        path = unquote(address.path)
        text = "/" + (in_query[0] if in_query and not is_file_name(path) else path).replace("\\", "/")
    return PurePosixPath(text)


def _agreement(wanted: PurePosixPath, path: str) -> int:
    """How many parts, counted from the name, a file shares with a cell; 0 if it is another file."""
    folders = [part for part in reversed(wanted.parent.parts) if part != ".."]
    shared = 1
    for folder, real in zip(folders, Path(os.path.abspath(path)).parents, strict=False):  # noqa: PTH100
        if _loose(folder) != _loose(real.name):
            # dog/1.png is not the missing cat/1.png, if there is a folder cat.
            rival = folder != "/" and any(os.path.isdir(at / folder) for at in (real, real.parent))  # noqa: PTH112
            return 0 if rival or (shared == 1 and not _FOREIGN.match(str(wanted))) else shared
        shared += 1
    return shared


def _index(roots: tuple[str, ...]) -> dict[str, list[str]]:
    """Files by name; images also by their stem, and by its number, which follows a slash."""
    index: defaultdict[str, list[str]] = defaultdict(list)
    paths = (path for root in roots for path in files_under(root or os.curdir) if isinstance(path, str))
    for path in {os.path.realpath(path): os.path.normpath(path) for path in paths}.values():
        name = _loose(Path(path).name)
        index[name].append(path)
        if is_file_name(name):
            stem = name.rpartition(".")[0]
            index[stem].append(path)
            index[f"/{number_key(stem)}"].append(path)
    return index


def _loose(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def _listing(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    try:
        for child in folder.iterdir():
            names.setdefault(_loose(child.name), []).append(child.name)
    except (OSError, ValueError):
        pass
    return names
