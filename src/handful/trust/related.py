"""Decides which images to leave out together, from evidence of several strengths.

Related images on both sides of a split flatter the error (Roberts et al., 2017).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from handful.heads.labels import groups_per_class

# "sure" evidence always counts. "likely" evidence counts unless it makes one group of most classes, as when a
# line camera takes a new part every second. "possible" evidence gives a second estimate.
Strength = Literal["sure", "likely", "possible"]
LEAST_GROUPS = 5  # fewer, such as two cameras or days, are more often conditions that new images share


class Evidence(NamedTuple):
    basis: str  # for users, as in "the column 'patient_id'"
    strength: Strength
    ids: np.ndarray  # (n,), equal for related images


@dataclass(frozen=True)
class Relations:
    groups: np.ndarray  # (n,)
    used: list[Evidence] = field(default_factory=list)  # what joined images that were not joined already
    lone_classes: list[int] = field(default_factory=list)  # each would be one group, and is kept apart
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


def _turn(evidence: Evidence) -> tuple[bool, int]:
    """What is only possible comes last, and its finest first: a coarse grouping would leave it no room."""
    possible = evidence.strength == "possible"
    return possible, -len(np.unique(evidence.ids)) if possible else 0


def relate(classes: np.ndarray, given: np.ndarray, evidence: Sequence[Evidence]) -> Relations:
    """Join the `given` groups, which are never split, by the `evidence` in its order.

    A class that would become one group keeps its finer groups, so that it can still be tested.
    """
    testable = groups_per_class(classes, given) > 1

    def lone(groups: np.ndarray) -> np.ndarray:
        return np.flatnonzero(testable & (groups_per_class(classes, groups) == 1))

    def are_most(some: np.ndarray) -> bool:
        return bool(2 * len(some) > testable.sum())

    groups = wider = joined(given)
    used, possible, confounded = [], [], []
    lone_classes: set[int] = set()
    for each in sorted(evidence, key=_turn):
        alone = lone(joined(wider, each.ids))
        if each.strength != "sure" and are_most(alone):
            own = lone(joined(given, each.ids))
            if are_most(own) and np.ptp(each.ids[np.isin(classes, own)]):
                confounded.append(each)
            continue
        candidate = joined(wider, np.where(np.isin(classes, alone), -1 - np.arange(len(classes)), each.ids))
        joins = candidate.max() < wider.max()
        if each.strength == "possible":
            possible += [each.basis] * bool(joins)
        else:
            groups = candidate
            used += [each] * bool(joins or len(alone))
            lone_classes.update(alone.tolist())
        wider = candidate
    broad = Evidence(" and ".join(dict.fromkeys(possible)), "possible", wider) if possible else None
    return Relations(groups, used, sorted(lone_classes), broad, confounded)
