"""Finds the images that the journal speaks of, though their files may have moved or been renamed."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from itertools import takewhile

from handful.app.pool import Pool, size_of, stamp_of
from handful.datasets.paths import Finder
from handful.images import Item


def key_for(item: Item, pool: Pool) -> str:
    """An image's name in the journal. The stamp keeps a label from another image that takes its place."""
    return f"{stamp_of(item)} {pool.place_of(item.name)}"


def is_in_place(key: str, pool: Pool) -> bool:
    """Whether an image from outside the pool is still where its key says."""
    stamp, place = key.split(" ", 1)
    item = Finder(str(pool.home)).as_written(place)
    return item is not None and stamp_of(item) == stamp


def locate(keys: Iterable[str], pool: Pool, taken: Iterable[int] = ()) -> dict[str, int]:
    """The rows of those `keys` whose images are in the pool. The first key has the first claim."""
    waiting = {key: key.split(" ", 1) for key in keys}
    found: dict[str, int] = {}
    stamp = cache(lambda row: stamp_of(pool.items[row]))

    def match(of_row: Callable[[int], Hashable], of_key: Callable[[str, str], Hashable]) -> None:
        if not waiting:
            return
        wanted, claimed = {of_key(*parts) for parts in waiting.values()}, {*taken, *found.values()}
        free = defaultdict(list)
        for row in range(len(pool)):
            if row not in claimed and (sign := of_row(row)) in wanted:
                free[sign, stamp(row)].append(row)
        for key, (known_stamp, place) in list(waiting.items()):
            if rows := free.get((of_key(known_stamp, place), known_stamp)):
                found[key] = max(rows, key=lambda row: _shared_ending(place, pool.place(row)))
                rows.remove(found[key])
                del waiting[key]

    match(pool.place, lambda _, place: place)
    match(lambda row: posixpath.basename(pool.place(row)), lambda _, place: posixpath.basename(place))
    match(lambda row: size_of(pool.items[row]), lambda known_stamp, _: int(known_stamp.partition("-")[0]))
    return found


def _shared_ending(first: str, second: str) -> int:
    pairs = zip(reversed(first.split("/")), reversed(second.split("/")), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
