"""Class names: when two are the same, and which spelling stands for both."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from handful.runtime.text import listed

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u2060\ufeff"))


def tidy(name: str) -> str:
    """Return `name` in composed Unicode form, without stray spaces."""
    text = name.encode(errors="backslashreplace").decode()  # a folder's name need not be valid UTF-8
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def class_key(name: str) -> str:
    """Return the form under which two class names are the same: case, spacing and Unicode form aside.

    >>> class_key(" Snow  Leopard") == class_key("snow leopard")
    True
    """
    return tidy(unicodedata.normalize("NFD", name).casefold())


def match_classes(names: Iterable[str], classes: Sequence[str]) -> list[int]:
    """Each name's place among `classes`, by its spelling or else its `class_key`; -1 if it is absent."""
    exact = {name: place for place, name in enumerate(classes)}
    loose = {class_key(name): place for name, place in exact.items()}
    return [exact.get(name, loose.get(class_key(name), -1)) for name in names]


def merge_spellings(labels: Sequence[str | None]) -> tuple[list[str | None], list[str]]:
    """Give each class its commonest spelling; return the labels (None if blank) and a note per merger."""
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in Counter(labels).items():
        if label is not None and (key := class_key(label)):
            spellings[key][label] = count
    chosen: dict[str | None, str] = {}
    notes = []
    for counts in spellings.values():
        name = tidy(min(counts, key=lambda label: (-counts[label], tidy(label))))
        chosen |= dict.fromkeys(counts, name)
        if len(counts) > 1:
            notes.append(
                f"The labels {listed(counts, quoted=True)} differ only in case, spaces or "
                f"Unicode form, so they are one class, {name!r}."
            )
    return [chosen.get(label) for label in labels], notes


def as_text(label: object) -> str | None:
    """Write a label as a user would: 3.0 is "3", and None, NaN and pandas' NA are no label."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if isinstance(label, float | np.floating):
        return None if np.isnan(label) else str(int(label)) if label.is_integer() else str(label)
    return None if label is None or type(label).__name__ in ("NAType", "NaTType") else str(label)
