"""Writes counts as a table, with a chart on a page beside it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from handful.analysis.counts import CountRow
from handful.report.page import page_beside, write_page
from handful.runtime.tables import Cell, write_table

COLUMNS = ("sample", "class", "count", "share", "low", "high")
PAGE = "counts.html"
DIGITS = 6
MOST_PANELS = 40
MOST_BARS = 3000
OPEN_BARS = 25
_AXIS_ENDS = (0.002, 0.004, 0.01, 0.02, 0.04, 0.06, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0)


class Bar(NamedTuple):
    name: str
    row: CountRow
    unfamiliar: bool


class Panel(NamedTuple):
    title: str
    images: int
    bars: list[Bar]
    folded: list[Bar]  # shown on a click
    end: float  # of its axis


def write_counts(rows: Sequence[CountRow], path: Path, remarks: Sequence[str] = ()) -> Path:
    """Write the table and the page, which also shows `remarks`, and return the page's path."""
    write_table(path, COLUMNS, map(_cells, rows))
    page, samples = page_beside(PAGE, path), len({row.sample for row in rows})
    by_class = samples**2 > len(rows)  # whichever gives fewer panels
    panels = _panels(rows, by_class)
    write_page(
        PAGE,
        page,
        table=path.name,
        images=sum(row.count for row in rows),
        samples=samples,
        by_class=by_class,
        panels=panels,
        left_out=len(rows) - sum(len(panel.bars) + len(panel.folded) for panel in panels),
        remarks=[remark.replace("`", "") for remark in remarks],
    )
    return page


def _cells(row: CountRow) -> list[Cell]:
    """The bounds are rounded outward."""
    unit = 10**DIGITS
    low, high = math.floor(round(row.low * unit, 3)) / unit, math.ceil(round(row.high * unit, 3)) / unit
    return [row.sample, row.class_name, row.count, round(row.share, DIGITS), low, high]


def _panels(rows: Sequence[CountRow], by_class: bool) -> list[Panel]:
    """The commonest classes come first and the unfamiliar last. Samples keep their order and one scale."""
    totals: Counter[str] = Counter()
    for row in rows:
        totals[row.class_name] += row.count
    last = {row.class_name for row in rows[-1:]}
    grouped = defaultdict(list)
    for row in sorted(
        rows, key=lambda row: (row.class_name in last, -totals[row.class_name], row.class_name)
    ):
        title, name = (row.class_name, row.sample) if by_class else (row.sample, row.class_name)
        grouped[title].append(Bar(name, row, row.class_name in last))
    shown = list(grouped.items())[:MOST_PANELS]
    panels = [_panel(title, bars, MOST_BARS // len(shown)) for title, bars in shown]
    widest = max((panel.end for panel in panels), default=1.0)
    return panels if by_class else [panel._replace(end=widest) for panel in panels]


def _panel(title: str, bars: list[Bar], most: int) -> Panel:
    images = sum(bar.row.count for bar in bars)
    if bars[-1].unfamiliar and not bars[0].unfamiliar:  # that row is never out of sight
        bars.insert(OPEN_BARS - 1, bars.pop())
    highest = max(bar.row.high for bar in bars[:most])
    end = next((end for end in _AXIS_ENDS if end >= highest), 1.0)
    return Panel(title, images, bars[:OPEN_BARS], bars[OPEN_BARS:most], end)
