"""`handful explain`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from handful.cli import options
from handful.cli.console import tell
from handful.cli.predict import Inputs, open_model, tracked
from handful.errors import InputError


def explain(
    model_file: options.ModelFile,
    inputs: Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    training: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DATA", help="The training images, if they have moved or were fitted elsewhere."
        ),
    ] = None,
    backbone: options.BackboneCopy = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
) -> None:
    """Show where a model looked: a heat map over each image, and pages to leaf through."""
    from handful.analysis.explanations import Example, Explanation, TrainingImages, explain_items
    from handful.analysis.training_files import recall_files
    from handful.datasets import collect, iter_items, passed_over_note
    from handful.features.extraction import nothing_readable
    from handful.images.items import item_of
    from handful.report.explanations import check_folder, write_explanations
    from handful.training.goals import with_normal_labels

    check_folder(output, inputs)
    model, machine = open_model(model_file, backbone, device, cache)
    next(iter_items(inputs), None)  # a wrong path is told before the long work
    if training:
        found = with_normal_labels(collect(training, split="train"), model.recipe.normal)
        given = [Example(item, label or "") for item, label in zip(found.items, found.labels, strict=True)]
    else:
        given = [Example(item_of(path, path), label) for path, label in recall_files(model, machine)]
    known = TrainingImages.among(given, model, machine)
    if training and not known.examples:
        raise InputError("The model learned from none of the images in --training.")
    readable: Counter[bool] = Counter()
    passed_over: list[str] = []

    def followed() -> Iterator[Explanation]:
        for each in tracked(
            explain_items(model, iter_items(inputs, passed_over), known, machine), "Explaining", inputs
        ):
            readable[each.heat is not None] += 1
            if each.heat is None:
                tell(f"Could not read {each.answer.path}: {each.answer.note}.")
            yield each
        if not readable[True]:
            raise nothing_readable()

    page = write_explanations(output, model_file.name, model, followed())
    if passed_over:
        tell(passed_over_note(passed_over))
    if not (known.examples or model.by_names):
        tell("The training images are not at hand. To show the most similar ones, give them with --training.")
    print(f"Wrote {page}, and an overlay for each image in {output / 'overlays'}: {readable[True]:,}.")
