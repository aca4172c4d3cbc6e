"""Shortens file names for a page that may be passed on, so that it does not say where the files are kept."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile

_SEPARATORS = re.compile(r"[/\\]+")
# The folders of an absolute path. A space may be part of one, unless a new path starts after it.
_FOLDERS = re.compile(
    r"""(?<![^\s'"(])(?:[A-Za-z]:)?[/\\]+(?=\S)(?:(?:[^/\\\s]|\ (?!['"(]?(?:[A-Za-z]:)?[/\\]))+[/\\]+)*"""
)


class ShortNames:
    """Names each file by its folder and its own name, with more folders only where two would be the same.

    >>> ShortNames(["/data/birds/wren/1.jpg", "/data/birds/tit/1.jpg"])["/data/birds/tit/1.jpg"]
    'tit/1.jpg'
    """

    def __init__(self, names: Iterable[str]) -> None:
        parts = {name: _parts(name) for name in names}
        levels = zip(*(each[:-1] for each in parts.values()), strict=False)
        shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
        below = {name: each[shared:] for name, each in parts.items()}
        self._short: dict[str, str] = {}
        for depth in (2, 3, 4):
            tails = {name: "/".join(each[-depth:]) for name, each in below.items()}
            uses = Counter(tails.values())
            self._short |= tails
            below = {name: each for name, each in below.items() if uses[tails[name]] > 1}

    def __getitem__(self, name: str) -> str:
        return self._short.get(name) or _parts(name)[-1]


def without_folders(message: str) -> str:
    """Cut each absolute path in a message to its last part.

    >>> without_folders("Left out /data/all birds/1.jpg: it is not in /data/list.csv.")
    'Left out 1.jpg: it is not in list.csv.'
    """
    return _FOLDERS.sub("", message)


def _parts(name: str) -> list[str]:
    return _SEPARATORS.split(name.strip("/\\"))
