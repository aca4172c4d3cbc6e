"""Writes counts as a table, with a chart on a page beside it."""

from collections.abc import Sequence
from pathlib import Path

from handful.analysis.counts import CountRow
from handful.report.page import page_beside, write_page
from handful.runtime.tables import write_table

COLUMNS = ("sample", "class", "count", "share", "low", "high")
PAGE = "counts.html"


def write_counts(rows: Sequence[CountRow], path: Path) -> Path:
    """Write the table and the page, and return the page's path."""
    write_table(path, COLUMNS, ((r.sample, r.class_name, r.count, r.share, r.low, r.high) for r in rows))
    page = page_beside(PAGE, path)
    write_page(PAGE, page, table=path.name, rows=rows)
    return page
