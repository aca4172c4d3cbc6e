"""`handful predict`."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from handful import progress
from handful.cli import options
from handful.cli.console import tell
from handful.output import check_output

if TYPE_CHECKING:
    from handful.extraction import Machine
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
    scheduler: options.Scheduler = None,
) -> None:
    """Label new images: one row each of path, label, confidence, status and note."""
    from handful import sorting
    from handful.extraction import nothing_readable
    from handful.images import iter_items
    from handful.prediction import COLUMNS, assess_items
    from handful.tables import write_table

    if output is not None:
        check_output(output, inputs=[model_file, *map(Path, inputs)], suffixes=(".csv", ".xlsx"))
    if sort_into is not None:
        sorting.check_sort_folder(sort_into, inputs=map(Path, inputs))
    model, machine = open_model(model_file, backbone, device)
    statuses: Counter[str] = Counter()

    def rows() -> Iterator[tuple[str, str, str | float, str, str]]:
        items, answered = tee(iter_items(inputs))
        answers = assess_items(model, items, machine, scheduler)
        if output is not None or not sys.stdout.isatty():  # rows on the screen are their own progress
            answers = tracked(answers, "Predicting", inputs)
        copies: set[Path] = set()
        for answer, item in zip(answers, answered, strict=True):
            statuses[answer.status] += 1
            if answer.probabilities is None or answer.confidence is None:
                tell(f"Could not read {answer.path}: {answer.note}.")
                yield answer.path, "", "", answer.status, answer.note
                continue
            label = model.classes[int(answer.probabilities.argmax())]
            if sort_into is not None:
                sorting.sort_into(sort_into, item, label, made=copies)
            yield answer.path, label, round(answer.confidence, 4), answer.status, answer.note
        if statuses.total() == statuses["unreadable"]:
            raise nothing_readable()

    write_table(output, COLUMNS, rows())
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    tell(f"{counts}.{f' Wrote {output}.' if output else ''}")


def open_model(path: Path, backbone: Path | None, device: str) -> tuple["Model", "Machine"]:
    from handful.devices import resolve_device
    from handful.extraction import Machine
    from handful.features.backbone.weights import check_copy
    from handful.storage import load_model

    model = load_model(path)
    if backbone is not None:
        check_copy(backbone, model.extractor.backbones.values())
    resolve_device(device)
    return model, Machine(device, None if backbone is None else str(backbone))


def tracked(results: Iterator[T], description: str, inputs: list[str]) -> Iterator[T]:
    """Show progress through `inputs`. They are counted, not kept, since there may be millions."""
    from handful.images import iter_items

    return progress.track(
        results, description, sum(1 for _ in iter_items(inputs)) if sys.stderr.isatty() else None
    )
