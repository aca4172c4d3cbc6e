"""Decides which labels are one class, and points out likely slips."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from handful.datasets.names import class_key, tidy
from handful.runtime.text import listed

_RARE = 3  # a label is rare if it has at most this many images, and another has this many times more
_LEAST_LIKENESS = 0.75


def merge_spellings(
    labels: Sequence[str | None], typed: Sequence[bool]
) -> tuple[list[str | None], list[str]]:
    """Return each label's class (None if blank), with notes.

    Spacing and Unicode form never count. Case counts, except in labels that were `typed` into a table.
    """
    texts = [tidy(label or "") for label in labels]
    counts = Counter(filter(None, texts))
    exact = {text for text, is_typed in zip(texts, typed, strict=True) if not is_typed}
    alike = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        alike[class_key(text)].append(text)
    chosen: dict[str, str] = {}
    notes = []
    for spellings in alike.values():
        classes = [text for text in spellings if text in exact] or spellings[:1]
        if exact.isdisjoint(spellings) and _case_is_meant(spellings, counts, only_class=len(alike) == 1):
            classes = spellings
        chosen |= {text: text if text in classes else classes[0] for text in spellings}
        if len(classes) > 1:
            notes.append(f"{listed(classes, quoted=True)} differ only in case, and are separate classes.")

    merged = [chosen.get(text) for text in texts]
    written: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for label, name in zip(labels, merged, strict=True):
        if label and name:
            written[name][label] = None
    notes += [
        f"The labels {listed(forms, quoted=True)} differ only in case, spaces or Unicode form, "
        f"so they are one class, {name!r}."
        for name, forms in written.items()
        if len(forms) > 1
    ]
    return merged, [*notes, *_likely_slips(Counter(filter(None, merged)), exact)]


def _case_is_meant(spellings: list[str], counts: Counter[str], *, only_class: bool) -> bool:
    """Letters of an alphabet, or a table's only labels, with about as many images in each case."""
    least, most = counts[spellings[-1]], counts[spellings[0]]
    return (only_class or len(spellings[0]) == 1) and least > 1 and 2 * least >= most


def _likely_slips(counts: Counter[str], exact: set[str]) -> Iterator[str]:
    for name, count in counts.items():
        if name not in exact and count <= _RARE:
            common = (other for other, many in counts.items() if many >= _RARE * count)
            if meant := _nearest(name, common):
                yield (
                    f"Only {count} {'image is' if count == 1 else 'images are'} labelled {name!r}; "
                    f"did you mean {meant!r}? It is a class of its own until you correct the table."
                )


def _nearest(name: str, others: Iterable[str]) -> str | None:
    def likeness(other: str) -> float:
        first, second = class_key(name), class_key(other)
        if re.sub(r"\d", "", first) == re.sub(r"\d", "", second):  # "type 1" and "type 2"
            return 0
        return 1 if sorted(first) == sorted(second) else SequenceMatcher(None, first, second).ratio()

    nearest = max(others, key=likeness, default=None)
    return nearest if nearest and likeness(nearest) >= _LEAST_LIKENESS else None
