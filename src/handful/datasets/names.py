"""Names of classes, columns and files: the forms under which two of them are the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u200e\u200f\u2060\ufeff"))
_NUMBER = re.compile(r"-?[0-9]{1,40}([.,][0-9]+)?(e[+-][0-9]{2})?")
_NO_LABEL = re.compile(r"nolabels?|(un|not)(labell?ed|tagged|annotated|sorted)|tolabel")
# Where `predict --sort-into` puts the images that a person has yet to look at, by their status.
REVIEW_FOLDERS = {"unsure": "_unsure", "unfamiliar": "_unfamiliar"}


def tidy(name: str) -> str:
    """Return `name` in composed Unicode form, without stray spaces."""
    with suppress(UnicodeError):  # an ASCII locale leaves a folder's UTF-8 name undecoded
        name = name.encode(errors="surrogateescape").decode()
    text = name.encode(errors="backslashreplace").decode()  # a folder's name need not be valid UTF-8
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def class_key(name: str) -> str:
    """Return the form under which two typed labels are the same: case, spacing and Unicode form aside.

    >>> class_key(" Snow  Leopard") == class_key("snow leopard")
    True
    """
    return tidy(unicodedata.normalize("NFD", name).casefold())


def match_classes(names: Iterable[str], classes: Sequence[str]) -> list[int]:
    """Each name's place among `classes`, or -1.

    Another case, or 7.0 for 7, matches too, unless either side tells the two spellings apart.

    >>> match_classes(["a", "A", "B", "7"], ["a", "b", "7.0"])
    [0, -1, 1, 2]
    """
    wanted = list(names)
    places = {name: place for place, name in enumerate(classes)}
    for key in (tidy, class_key, lambda name: number_key(class_key(name))):
        ours, theirs = Counter(map(key, classes)), Counter(map(key, set(wanted)))
        sure = {key(name): at for at, name in enumerate(classes) if ours[key(name)] == theirs[key(name)] == 1}
        places = {name: sure[key(name)] for name in wanted if key(name) in sure} | places
    return [places.get(name, -1) for name in wanted]


def words_of(name: str) -> list[str]:
    """The words of a file's, an array's or a column's name.

    >>> words_of("mediaID"), words_of("x_train (2)")
    (['media', 'id'], ['x', 'train', '2'])
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def bare(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(words_of(name))


def means_no_label(name: str) -> bool:
    """Is this what tools and people call the images that are still to be labelled?"""
    return name in REVIEW_FOLDERS.values() or bool(_NO_LABEL.fullmatch(bare(name)))


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text.strip()))


def number_key(text: str) -> str:
    """Write a whole number in plain digits, and leave any other text as it is.

    >>> [number_key(text) for text in ("007", "7.0", "1e+05", "1.50")]
    ['7', '7', '100000', '1.50']
    """
    if not is_number(text):
        return text
    number = Decimal(text.strip().replace(",", "."))
    return str(int(number)) if number == int(number) else text


def as_text(label: object) -> str | None:
    """Write a label as a user would: 3.0 is "3", and None, NaN and pandas' NA are no label."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if isinstance(label, float | np.floating):
        return None if np.isnan(label) else str(int(label)) if label.is_integer() else str(label)
    return None if label is None or type(label).__name__ in ("NAType", "NaTType") else str(label)
