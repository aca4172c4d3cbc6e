"""Decides which images to leave out together, from evidence of several strengths.

Related images on both sides of a split flatter the error (Roberts et al., 2017).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

# "sure" evidence always joins. "likely" evidence joins unless it leaves most classes untestable, as when a
# line camera takes a new part every second. "possible" evidence gives a second estimate.
Strength = Literal["sure", "likely", "possible"]


class Evidence(NamedTuple):
    basis: str  # for users, as in "the column 'patient_id'"
    strength: Strength
    ids: np.ndarray  # (n,), equal for related images


@dataclass(frozen=True)
class Relations:
    groups: np.ndarray  # (n,)
    used: list[Evidence] = field(default_factory=list)  # what joined images that were not joined already
    lone_classes: list[int] = field(default_factory=list)  # each is one group, and was split to be tested
    wider: Evidence | None = None  # `groups`, joined by all that is only possible
    confounded: list[Evidence] = field(default_factory=list)  # it follows the classes, so it cannot be tested


def linked(count: int, pairs: Iterable[Sequence[int]] | np.ndarray) -> np.ndarray:
    """(count,) The group of each row, if each of `pairs` belongs together."""
    first, second = np.array([pair[:2] for pair in pairs], int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def joined(*groupings: np.ndarray) -> np.ndarray:
    """The finest groups that keep together what any of `groupings` does.

    >>> joined(np.array([5, 5, 6, 7]), np.array([0, 1, 1, 2])).tolist()
    [0, 0, 0, 1]
    """
    rows, pairs = np.arange(len(groupings[0])), []
    for ids in groupings:
        _, firsts, kinds = np.unique(ids, return_index=True, return_inverse=True)
        pairs.append(np.column_stack([rows, firsts[kinds]]))
    return linked(len(rows), np.concatenate(pairs))


def members_of(groups: np.ndarray) -> list[list[int]]:
    """The rows of each group of more than one, the largest first."""
    order = np.argsort(groups, kind="stable")
    sets = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return sorted((rows.tolist() for rows in sets if len(rows) > 1), key=len, reverse=True)


def groups_per_class(classes: np.ndarray, groups: np.ndarray, class_count: int = 0) -> np.ndarray:
    return np.bincount(np.unique(np.column_stack([classes, groups]), axis=0)[:, 0], minlength=class_count)


def relate(classes: np.ndarray, given: np.ndarray, evidence: Sequence[Evidence]) -> Relations:
    """Join the `given` groups, which are never split, by the `evidence` in its order."""
    testable = groups_per_class(classes, given) > 1

    def lone(groups: np.ndarray) -> np.ndarray:
        return np.flatnonzero(testable & (groups_per_class(classes, groups) == 1))

    def collapses(groups: np.ndarray) -> bool:
        return bool(2 * len(lone(groups)) > testable.sum())

    groups = joined(given)
    used, possible, confounded = [], [], []
    wider = groups
    for each in sorted(evidence, key=lambda each: each.strength == "possible"):
        candidate = joined(wider, each.ids)
        if candidate.max() == wider.max():
            continue
        if each.strength != "sure" and collapses(candidate):
            follows_classes = len(np.unique(each.ids)) > 1 and collapses(joined(given, each.ids))
            confounded += [each] * follows_classes
        elif each.strength == "possible":
            wider = candidate
            possible.append(each.basis)
        else:
            groups = wider = candidate
            used.append(each)

    # A few lone classes must not cost the whole estimate. The interval makes up for them.
    split = lone(groups)[:0] if collapses(groups) else lone(groups)
    groups = joined(given, np.where(np.isin(classes, split), -1 - np.arange(len(classes)), groups))
    broad = Evidence(" and ".join(possible), "possible", wider) if possible else None
    return Relations(groups, used, split.tolist(), broad, confounded)
