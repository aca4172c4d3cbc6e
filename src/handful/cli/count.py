"""`handful count`."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handful.cli import options
from handful.cli.console import tell, tell_unreadable
from handful.cli.predict import SHOWN_TOTALS, Inputs, open_model
from handful.outputs.guard import check_output

if TYPE_CHECKING:
    from handful.analysis.counts import CountRow
    from handful.images import Item


class Division(StrEnum):
    FOLDER = "folder"


def count(
    model_file: options.ModelFile,
    inputs: Inputs,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.csv|FILE.xlsx", help="The table to write.")
    ],
    audit: Annotated[
        list[Path] | None,
        typer.Option(metavar="TABLE", help="Labels of images drawn from INPUT by suggest --random."),
    ] = None,
    by: Annotated[Division | None, typer.Option(metavar="folder", help="Count each folder apart.")] = None,
    backbone: options.BackboneCopy = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
    scheduler: options.Scheduler = None,
) -> None:
    """Count each class, with a 95% interval for its share, as a table and a chart."""
    from handful.analysis.audit import read_audit
    from handful.analysis.census import take_census
    from handful.datasets import iter_items, passed_over_note
    from handful.report.counts import PAGE, write_counts
    from handful.report.page import page_beside

    read = [model_file, *map(Path, inputs), *(audit or [])]
    check_output(output, inputs=read, suffixes=(".csv", ".xlsx"))
    check_output(page_beside(PAGE, output), inputs=read)
    model, machine = open_model(model_file, backbone, device, cache)
    labels = read_audit(audit or None, inputs)
    passed_over: list[str] = []

    def items() -> "Iterator[Item]":
        passed_over.clear()
        return iter_items(inputs, passed_over)

    census = take_census(model, items, labels, machine, by_folder=by is not None, scheduler=scheduler)
    remarks = list(filter(None, [*census.notes, census.shift]))
    page = write_counts(census.rows, output, [census.basis, *remarks])

    tell_unreadable(census.unreadable)
    if passed_over:
        tell(passed_over_note(passed_over))
    for line in remarks:
        tell(line)
    _print_summary(census.rows)
    print(census.basis)
    print(f"Wrote {output}, and its chart {page}.")


def _print_summary(rows: "list[CountRow]") -> None:
    images, samples = sum(row.count for row in rows), {row.sample for row in rows}
    print(f"Images counted: {images:,}{f', in {len(samples):,} folders' if len(samples) > 1 else ''}.")
    if len(samples) > 1:
        return
    *classes, unfamiliar = rows
    for row in [*sorted(classes, key=lambda row: -row.count)[:SHOWN_TOTALS], unfamiliar]:
        print(f"  {row.count:9,}  {row.share:6.1%}  ({row.low:5.1%} to {row.high:6.1%})  {row.class_name}")
    if len(classes) > SHOWN_TOTALS:
        print(f"Rarer classes, in the table only: {len(classes) - SHOWN_TOTALS:,}.")
