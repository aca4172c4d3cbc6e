"""Finds an audit's images among those that are counted, and says which of them can test the model."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from handful.analysis.audit import Audit
from handful.analysis.counts import Folders, rows_by_sample
from handful.datasets.names import match_classes, means_no_label
from handful.errors import InputError
from handful.features.extraction import extract
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.images import Item
from handful.model import Model
from handful.trust.counting import uneven_sample

DRAW = "`handful suggest --random`"
NO_ANSWER = re.compile(r"[-?\u2013\u2014]+|#?n/?a|unsure|not sure|skip(ped)?", re.IGNORECASE)


class Listing:
    """Passes each image on once, and finds those of the audit among them."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self.found: dict[Hashable, tuple[int, Item]] = {}  # by the audit's key
        self.folders = Folders()
        self.repeats = 0

    def follow(self, items: Iterable[Item]) -> Iterator[Item]:
        seen: set[Hashable] = set()
        for place, item in enumerate(items):
            # A link to a file is an image of its own, as a copy would be.
            entry = os.path.abspath(item.path) if item.path else item.identity  # noqa: PTH100
            if entry in seen:
                self.repeats += 1
                continue
            for key in (place, item.identity) if self._audit.drawn else ():
                if key in self._audit:
                    self.found.setdefault(key, (len(seen), item))
            seen.add(entry)
            self.folders.add(item)
            yield item


def check_draw(audit: Audit, listing: Listing, folders: Sequence[str]) -> None:
    """A count over all `folders` needs a draw from all of them."""
    if not audit.drawn:
        return
    drawn = [row for key, (row, _) in listing.found.items() if key in audit.drawn or key in audit.skipped]
    if audit.drawn.keys().isdisjoint(listing.found):
        raise InputError(
            "None of the audit's random images is among the images to count. "
            f"Give the folder that they were drawn from, or draw from this one with {DRAW}."
        )
    if not folders:
        return
    audited, samples = np.isin(np.arange(len(folders)), drawn), _rows_under(folders)
    if (place := uneven_sample(audited, list(samples.values()))) is not None:
        name, rows = list(samples.items())[place]
        raise InputError(
            f"The audit is no random sample of these images: {name} holds {len(rows) / len(folders):.0%} of "
            f"them, but {audited[rows].sum():,} of the {len(drawn):,} audited. Draw from all of them with "
            f"{DRAW}, or count each folder apart (--by folder)."
        )


def _rows_under(folders: Sequence[str]) -> dict[str, np.ndarray]:
    """Each folder's rows, and all below each parent: small folders show an uneven draw only together."""
    own, below = rows_by_sample(folders), defaultdict(list)
    for name, rows in own.items():
        for parent in PurePosixPath(name).parents[:-1]:
            below[f"{parent}/"].append(rows)
    return own | {name: np.concatenate(parts) for name, parts in below.items()}


def unknown_labels(model: Model, labels: Iterable[str]) -> list[str]:
    given = sorted(set(labels))
    return [name for name, place in zip(given, match_classes(given, model.classes), strict=True) if place < 0]


@dataclass
class AuditRows:
    """The audit, by row."""

    drawn: dict[int, str]
    known: dict[int, str]
    skipped: list[int]
    absent: int  # labelled images that are not among those counted
    learned: list[int]  # drawn images that test nothing, since the model knows them by heart

    @classmethod
    def of(cls, model: Model, audit: Audit, found: dict[Hashable, tuple[int, Item]]) -> "AuditRows":
        drawn, known = (
            {found[key][0]: label for key, label in labels.items() if key in found}
            for labels in (audit.drawn, audit.chosen)
        )
        absent = len(audit.drawn) + len(audit.chosen) - len(drawn) - len(known)
        unknown = unknown_labels(model, [*drawn.values(), *known.values()])
        shrugs = {label for label in unknown if NO_ANSWER.fullmatch(label) or means_no_label(label)}
        skipped = [found[key][0] for key in audit.skipped & found.keys()]
        skipped += [row for row, label in drawn.items() if label in shrugs]
        drawn, known = (
            {row: label for row, label in labels.items() if label not in shrugs} for labels in (drawn, known)
        )
        return cls(drawn, known, skipped, absent, [])


def hold_out(
    model: Model, machine: Machine, labels: AuditRows, items: dict[int, Item], probabilities: np.ndarray
) -> None:
    """An audited image that the model trained on gets its held-out answer, or else leaves the sample."""
    if not (rows := list(labels.drawn)):
        return
    read = extract([items[row] for row in rows], model.preparation, Extractor(), machine, needed=False)
    held_out = model.held_out.by_digest() if model.held_out else {}
    for at in np.flatnonzero(model.trained_on(read.digests)):
        row, answer = rows[read.rows[at]], held_out.get(bytes(read.digests[at]))
        if answer is None:
            labels.known[row] = labels.drawn.pop(row)
            labels.learned.append(row)
        else:
            probabilities[row] = answer
