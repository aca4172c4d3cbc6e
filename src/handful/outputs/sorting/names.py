"""Names the folders of a sorted folder, in a way that suits every disk."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

from handful.datasets.names import REVIEW_FOLDERS
from handful.runtime.files import shortened

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def folder_names(classes: Iterable[str]) -> dict[str, str]:
    """Each class's own name if that is safe and distinct on a case-blind disk, or else one with a hash.

    >>> folder_names(["A", "a", "../x"])
    {'a': 'a', 'A': 'A-559aead0', '../x': '___x-d6b96a97'}
    """
    taken = set(REVIEW_FOLDERS.values())
    names = {}
    for label in sorted(classes, reverse=True):  # lower case first
        blind = unicodedata.normalize("NFD", label).casefold()
        names[label] = label if _is_safe(label) and blind not in taken else _with_hash(label)
        taken.add(blind)
    return names


def _is_safe(label: str) -> bool:
    return bool(label) and not (
        _UNSAFE.search(label) or _WINDOWS_DEVICE.match(label) or label != shortened(label)
    )


def _with_hash(label: str) -> str:
    digest = hashlib.sha256(label.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{shortened(_UNSAFE.sub('_', label).replace('.', '_'))}-{digest}"
