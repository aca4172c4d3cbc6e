"""`handful predict`."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from handful.cli import options
from handful.cli.console import tell
from handful.outputs.guard import check_output
from handful.runtime import progress

if TYPE_CHECKING:
    from handful.features.machine import Machine
    from handful.model import Model

T = TypeVar("T")


def predict(
    model_file: options.ModelFile,
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Images, folders, tables or archives.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.csv", help="Default: standard output.")
    ] = None,
    sort_into: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also copy each image into a folder for its label.")
    ] = None,
    backbone: options.BackboneCopy = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
    scheduler: options.Scheduler = None,
) -> None:
    """Label new images: one row each of path, label, confidence, status and note."""
    from handful.datasets import iter_items
    from handful.features.extraction import nothing_readable
    from handful.model.prediction import COLUMNS, assess_items
    from handful.outputs import sorting
    from handful.runtime.tables import write_table

    if output is not None:
        check_output(output, inputs=[model_file, *map(Path, inputs)], suffixes=(".csv", ".xlsx"))
    if sort_into is not None:
        sorting.check_sort_folder(sort_into, inputs=map(Path, inputs))
    model, machine = open_model(model_file, backbone, device, cache)
    statuses: Counter[str] = Counter()

    def rows() -> Iterator[tuple[str, str, str | float, str, str]]:
        items, answered = tee(iter_items(inputs))
        answers = assess_items(model, items, machine, scheduler)
        if output is not None or not sys.stdout.isatty():  # rows on the screen are their own progress
            answers = tracked(answers, "Predicting", inputs)
        sorted_files: set[Path] = set()
        for answer, item in zip(answers, answered, strict=True):
            statuses[answer.status] += 1
            if answer.probabilities is None or answer.confidence is None:
                tell(f"Could not read {answer.path}: {answer.note}.")
                yield answer.path, "", "", answer.status, answer.note
                continue
            label = model.classes[int(answer.probabilities.argmax())]
            if sort_into is not None:
                sorting.sort_into(sort_into, item, label, made=sorted_files)
            yield answer.path, label, round(answer.confidence, 4), answer.status, answer.note
        if statuses.total() == statuses["unreadable"]:
            raise nothing_readable()

    write_table(output, COLUMNS, rows())
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    tell(f"{counts}.{f' Wrote {output}.' if output else ''}")


def open_model(path: Path, backbone: Path | None, device: str, cache: bool) -> tuple["Model", "Machine"]:
    from handful.features.backbone.weights import check_copy
    from handful.features.machine import Machine
    from handful.model.storage import load_model
    from handful.runtime.devices import resolve_device

    model = load_model(path)
    if backbone is not None:
        check_copy(backbone, model.extractor.backbones.values())
    resolve_device(device)
    return model, Machine.of(device, backbone, cache)


def tracked(results: Iterator[T], description: str, inputs: list[str]) -> Iterator[T]:
    """Show progress through `inputs`. They are counted, not kept, since there may be millions."""
    from handful.datasets import iter_items

    return progress.track(
        results, description, sum(1 for _ in iter_items(inputs)) if sys.stderr.isatty() else None
    )
