"""`handful predict`."""

import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from handful.cli import options
from handful.cli.console import tell
from handful.errors import HandfulError, InputError
from handful.outputs.guard import check_output
from handful.runtime import progress
from handful.runtime.text import listed

if TYPE_CHECKING:
    from handful.features.machine import Machine
    from handful.model import Model
    from handful.model.prediction import Assessment
    from handful.outputs.journal import Answered

T = TypeVar("T")
SHOWN_TOTALS = 12

Inputs = Annotated[list[str], typer.Argument(metavar="INPUT...", help="Images, folders, tables or archives.")]


def predict(
    model_file: options.ModelFile,
    inputs: Inputs,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.csv", help="Default: standard output.")
    ] = None,
    sort_into: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also copy each image into a folder for its label.")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column p(CLASS) for each class.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep the rows that a stopped run to the same -o had finished.")
    ] = False,
    backbone: options.BackboneCopy = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
    scheduler: options.Scheduler = None,
) -> None:
    """Label new images: one row each of path, label, confidence, status and note."""
    from handful.datasets import iter_items, passed_over_note
    from handful.features.extraction import nothing_readable
    from handful.model.prediction import assess_items
    from handful.model.shift_watch import ShiftWatch
    from handful.outputs import results
    from handful.outputs.sorting import open_sorter
    from handful.runtime.files import file_digest

    if output is not None:
        check_output(output, inputs=[model_file, *map(Path, inputs)], suffixes=(".csv", ".xlsx"))
    elif resume:
        raise InputError("--resume continues a results file. Name it with -o.")
    model, machine = open_model(model_file, backbone, device, cache)
    digest = file_digest(model_file)
    sorter = None if sort_into is None else open_sorter(sort_into, model, digest, inputs)
    assess = partial(assess_items, model, machine=machine, scheduler=scheduler)
    layout = results.Layout(model.classes, probabilities, anomaly=model.alarm is not None)
    statuses: Counter[str] = Counter()
    labels: Counter[str] = Counter()
    passed_over: list[str] = []
    watch = ShiftWatch(model)

    def followed(answered: Iterator["Answered"]) -> Iterator["Assessment"]:
        """Every image of the run passes here, whether its answer is new or resumed."""
        if output is not None or not sys.stdout.isatty():  # rows on the screen are their own progress
            answered = tracked(answered, "Predicting", inputs)
        for item, answer in answered:
            statuses[answer.status] += 1
            watch.add(answer)
            yield answer
            if (label := answer.class_name) is None:
                tell(f"Could not read {answer.path}: {answer.note}.")
                continue
            labels[label] += 1
            if sorter is not None:
                sorter.add(item, label, answer.status)
        if passed_over:
            tell(passed_over_note(passed_over))
        if statuses.total() == statuses["unreadable"]:
            raise nothing_readable()

    if output is None:
        items, asked = tee(iter_items(inputs, passed_over))
        results.write_results(None, followed(zip(items, assess(asked), strict=True)), layout)
    else:
        with results.journalled_results(output, layout, digest) as journal:
            results.check_start(journal, output, iter_items(inputs), resume)
            items = iter_items(inputs, passed_over)
            for _ in followed(journal.answer(items, assess, machine.batch_size, resume)):
                pass
        if resume:
            tell(f"Rows taken from the earlier run: {journal.reused:,}.")
    if shift := watch.message():
        tell(shift)
    tell(_totals(labels))
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    tell(f"{counts}.{f' Wrote {output}.' if output else ''}")

    if sorter is not None:
        sorter.finish()
        if sorter.failures:
            raise HandfulError(
                f"The rows are complete, but {sorter.folder} is not; failed copies: {sorter.failures:,}. "
                f"Remove the cause, then repeat the command{' with --resume' if output else ''}."
            )
    if output is not None:
        results.clear_unfinished(journal, output)


def _totals(labels: Counter[str]) -> str:
    totals = listed((f"{name}: {count:,}" for name, count in labels.most_common()), SHOWN_TOTALS)
    return (
        f"Labelled as {totals}.\n"
        "Mistakes bias these totals; `handful count` corrects them and gives intervals."
    )


def open_model(path: Path, backbone: Path | None, device: str, cache: bool) -> tuple["Model", "Machine"]:
    from handful.features.backbone.weights import check_copy
    from handful.features.machine import Machine
    from handful.model.storage import load_model
    from handful.runtime.devices import resolve_device

    model = load_model(path)
    if backbone is not None:
        check_copy(backbone, model.extractor.backbones.values())
    if device != "auto":
        resolve_device(device)
    return model, Machine.of(device, backbone, cache)


def tracked(results: Iterator[T], description: str, inputs: list[str]) -> Iterator[T]:
    """Show progress through `inputs`. They are counted, not kept, since there may be millions."""
    from handful.datasets import iter_items

    return progress.track(
        results, description, sum(1 for _ in iter_items(inputs)) if sys.stderr.isatty() else None
    )
