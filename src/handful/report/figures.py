"""The pictures of a report: thumbnails that open large, and heat maps."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from handful.analysis.heat_maps import find_heat, focus_heat
from handful.analysis.results import Results
from handful.errors import UnreadableImageError
from handful.features.machine import Machine
from handful.model import Model
from handful.report.overlays import overlay
from handful.report.pictures import data_uri, enlarged, reduced, thumbnail, whole_image
from handful.runtime.threads import map_in_threads

THUMBNAIL_SIDE = 112
HEAT_MAP_SIDE = 224
LARGE_SIDE = 480
DETAIL_SIDE = 1100


class HeatMap(NamedTuple):
    row: int
    plain: str
    glowing: str
    large: str


class Pictures:
    """The thumbnails of a page. Those that can be opened have a larger form, which the page holds once."""

    def __init__(self, results: Results) -> None:
        self._items, self._model = results.examples.items, results.model
        self._opening: dict[int, None] = {}
        self.small = cache(lambda row: thumbnail(self._items[row], self._model.preparation, THUMBNAIL_SIDE))

    def opens(self, row: int) -> str:
        self._opening[int(row)] = None
        return f"large{row}"

    def large(self) -> Iterator[tuple[str, str]]:
        def encoded(row: int) -> tuple[str, str]:
            try:
                image = whole_image(self._items[row], self._model.preparation, _large_side(self._model))
            except UnreadableImageError:
                return self.opens(row), self.small(row)
            return self.opens(row), data_uri(image)

        return map_in_threads(encoded, list(self._opening))


def drawn_heat_maps(results: Results, rows: Sequence[int], machine: Machine) -> list[HeatMap]:
    model, maps = results.model, []
    for row in rows:
        item = results.examples.items[row]
        with suppress(
            UnreadableImageError
        ):  # it has gone since it was read, which is no reason to lose a page
            if results.look:
                heat = focus_heat(model, results.look(row), tuple(results.examples.extracted.sizes[row]))
            else:
                heat = find_heat(model, item, machine, int(results.truth[row]))
            image = whole_image(item, model.preparation, _large_side(model))
            image = enlarged(image, HEAT_MAP_SIDE)
            glowing = overlay(image, heat.at(*image.shape[:2]))
            plain, small = (data_uri(reduced(each, HEAT_MAP_SIDE)) for each in (image, glowing))
            maps.append(HeatMap(row, plain, small, data_uri(glowing)))
    return maps


def _large_side(model: Model) -> int:
    return DETAIL_SIDE if model.extractor.detail else LARGE_SIDE
