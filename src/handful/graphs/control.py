"""What NumPy does not hand over to a tensor: branches, loops, and arrays made from a size or an index.

Each function takes arrays too, and then does the plain thing.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from handful.graphs.tensor import FUNCTIONS, Array, Size, Tensor, as_tensor, current, node

Arrays = Sequence[Array]


def arange(count: Size) -> Array:
    return node("Range", 0, count, 1, dims=(None,)) if isinstance(count, Tensor) else np.arange(count)


def take(table: Array, places: Array) -> Array:
    """`table[places]`."""
    return FUNCTIONS[np.take](table, places, 0) if isinstance(places, Tensor) else table[places]


def when(condition: Any, then: Callable[[], Arrays], otherwise: Callable[[], Arrays]) -> Arrays:
    """Only the branch that applies is run."""
    if isinstance(condition, Tensor):
        return current.get().branch(condition, then, otherwise)
    return then() if condition else otherwise()


def concatenated(
    count: Size,
    parts: Callable[[Size], Arrays],
    axis: int = 0,
    spread: Callable[[Callable[[Size], Arrays], range], Iterable[Arrays]] = map,
) -> Arrays:
    """For each array that `parts` gives, those of 0 to `count` - 1, joined along `axis`."""
    if isinstance(count, Tensor):
        return current.get().loop(count, parts, axis)
    return [np.concatenate(each, axis) for each in zip(*spread(parts, range(count)), strict=True)]


def replaced_rows(values: Array, chosen: Array, better: Callable[[np.ndarray], Array]) -> Array:
    """`values`, with `better(rows)` for the rows of the mask `chosen`. A tensor must have one row."""
    if isinstance(chosen, Tensor):
        return when(chosen.reshape(()), lambda: [better(np.zeros(1, int))], lambda: [values])[0]
    if len(rows := np.flatnonzero(chosen)):
        values = values.copy()
        values[rows] = better(rows)
    return values


def required(values: Array, condition: Tensor, message: str) -> Array:
    """`values`, or else a failure when the graph runs. The runtime's error shows the `message`."""
    checked = node("Gather", as_tensor(values)[None], (~condition).astype(np.int64))
    current.get().nodes[-1].name = message
    return checked
